"""Runs one command of Mosaic's own in a sandbox made for it."""

import os
from collections.abc import Callable, Sequence
from typing import IO

import trio

from launcher.bus.rpc import as_refusal
from launcher.refusal import Code, Refusal
from launcher.runs.link import Box, Link, start_runner

ERRAND_SECONDS = 600
MAX_OUTPUT_BYTES = 4 << 30


async def run_errand(box: Box, argv: Sequence[str], output: IO[bytes]) -> None:
    """Its stdout goes to `output`. Refuses with the end of its stderr if it fails."""
    complaint = bytearray()

    def keep(data: bytes) -> None:
        if output.tell() > MAX_OUTPUT_BYTES:
            raise Refusal(Code.TOO_LARGE, "The workspace holds over 4 GiB of new work. Ignore or remove some.")
        output.write(data)

    def note(data: bytes) -> None:
        complaint[:] = (complaint + data)[-1000:]

    problem = f"it took over {ERRAND_SECONDS} s"
    try:
        with trio.move_on_after(ERRAND_SECONDS):
            async with start_runner(box) as link, trio.open_nursery() as nursery:
                nursery.start_soon(link.listen, lambda _: None)
                status = await run_command(link, argv, keep, note)
                nursery.cancel_scope.cancel()
            if status == 0:
                return
            problem = " ".join(complaint.decode(errors="replace").split()) or f"status {status}"
    except ExceptionGroup as group:
        raise as_refusal(group) from None
    raise Refusal(Code.GIT_FAILED, f"Could not read the workspace: {problem}")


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
