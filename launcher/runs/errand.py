"""Runs one command of Mosaic's own in a sandbox made for it."""

import os
from collections.abc import Callable, Sequence
from typing import IO

import trio

from launcher.bus.rpc import as_refusal
from launcher.refusal import Code, Refusal
from launcher.runs.link import Box, Link, start_runner


async def run_errand(
    box: Box, argv: Sequence[str], output: IO[bytes], seconds: float = 600, limit: int = 4 << 30
) -> None:
    """Its stdout goes to `output`. Refuses with the end of its stderr if it fails."""
    complaint = bytearray()

    def keep(data: bytes) -> None:
        if output.tell() > limit:
            raise Refusal(Code.TOO_LARGE, f"It gave over {limit:,} bytes.")
        output.write(data)

    def note(data: bytes) -> None:
        complaint[:] = (complaint + data)[-1000:]

    problem = f"it took over {seconds} s"
    try:
        with trio.move_on_after(seconds):
            async with start_runner(box) as link, trio.open_nursery() as nursery:
                nursery.start_soon(link.listen, _ignore)
                status = await run_command(link, argv, keep, note)
                nursery.cancel_scope.cancel()
            if status == 0:
                return
            problem = " ".join(complaint.decode(errors="replace").split()) or f"status {status}"
    except ExceptionGroup as group:
        raise as_refusal(group) from None
    raise Refusal(Code.SANDBOX_FAILED, problem)


async def run_command(
    link: Link, argv: Sequence[str], stdout: Callable[[bytes], None], stderr: Callable[[bytes], None]
) -> int:
    async def drain(pipe: int, consume: Callable[[bytes], None]) -> None:
        async with trio.lowlevel.FdStream(os.dup(pipe)) as stream:
            async for data in stream:
                consume(bytes(data))

    async with link.execute(argv) as command:
        async with trio.open_nursery() as nursery:
            os.close(command.pipes.pop(0))
            for pipe, consume in zip(command.pipes, (stdout, stderr), strict=True):
                nursery.start_soon(drain, pipe, consume)
        return await link.status_of(command)


async def _ignore(_: object) -> None:
    pass
