"""Runs a command of Mosaic's own in a thread's sandbox, or in a new sandbox made for that command."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import IO

import trio

from launcher.contract.failures import as_refusal
from launcher.contract.refusal import SandboxFailed, TooLarge
from launcher.engine.runs.link import Link, SandboxSpec, start_runner
from launcher.system.processes import Sink, read_until


class Tail:
    """A sink that keeps only the last `size` bytes of a command's output."""

    def __init__(self, size: int = 1000) -> None:
        self._size = size
        self._kept = b""

    def __call__(self, data: bytes) -> None:
        self._kept = (self._kept + data)[-self._size :]

    def __str__(self) -> str:
        return self._kept.decode(errors="replace").strip()


async def run_in_new_sandbox(
    spec: SandboxSpec,
    argv: Sequence[str],
    output: IO[bytes],
    seconds: float = 600,
    limit: int = 4 << 30,
    stdin: IO[bytes] | None = None,
    hold: Sequence[int] = (),
) -> None:
    """Run a command and write its stdout to `output`. If it fails, refuse with the end of its stderr."""

    def keep(data: bytes) -> None:
        if output.tell() + len(data) > limit:
            raise TooLarge(f"It gave over {limit:,} bytes.")
        output.write(data)

    async def ignore(_: object) -> None:
        pass

    problem, complaint = f"it took over {seconds} s", Tail()
    try:
        with trio.move_on_after(seconds):
            async with start_runner(spec, hold) as link, trio.open_nursery() as nursery:
                nursery.start_soon(link.listen, ignore)
                status = await run_command(link, argv, keep, complaint, stdin)
                nursery.cancel_scope.cancel()
            if status == 0:
                return
            problem = " ".join(str(complaint).split()) or f"status {status}"
    except ExceptionGroup as group:
        raise as_refusal(group) from None
    raise SandboxFailed(problem)


async def run_command(
    link: Link, argv: Sequence[str], stdout: Sink, stderr: Sink, stdin: IO[bytes] | None = None
) -> int:
    """Run a command and return its status as soon as it ends, even if a background child keeps its pipes open."""

    async def feed(pipe: int) -> None:
        with suppress(trio.BrokenResourceError):
            async with trio.lowlevel.FdStream(pipe) as stream:
                while stdin and (data := stdin.read(1 << 18)):
                    await stream.send_all(data)

    async with link.execute(argv) as command, trio.open_nursery() as nursery:
        nursery.start_soon(feed, command.pipes.pop(0))
        sinks = dict(zip(command.pipes, (stdout, stderr), strict=True))
        status = await read_until(partial(link.status_of, command), sinks)
        nursery.cancel_scope.cancel()
    return status
