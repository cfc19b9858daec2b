"""Runs a program on the host, so that neither it nor its children can outlive a cancellation or the supervisor."""

import fcntl
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO, TypeVar

import trio

from sandbox import syscalls

TERMINATE_SECONDS = 1
"""How long a program has between SIGTERM and SIGKILL. git uses the time to remove its lock files."""

Sink = Callable[[bytes], None]
T = TypeVar("T")


async def run_program(
    argv: Sequence[str | Path],
    environment: Mapping[str, str],
    *,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run it to its end and capture its output. Raises `OSError` if it cannot be started."""
    with ExitStack() as cleanup:
        lifeline, our_end = os.pipe()
        cleanup.callback(os.close, lifeline)
        cleanup.callback(os.close, our_end)
        process = cleanup.enter_context(
            subprocess.Popen(  # noqa: ASYNC220 - under a millisecond, and cannot be cancelled halfway
                argv,
                stdin=subprocess.PIPE if isinstance(stdin, bytes) else stdin,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                pass_fds=[lifeline],
                start_new_session=True,  # It gets a process group of its own, and no terminal to ask for a password on.
            )
        )
        _signal_group_when_closed(lifeline, process.pid)
        cleanup.callback(fcntl.fcntl, lifeline, fcntl.F_SETFL, 0)  # Only our death is to send that signal.
        exited = syscalls.pidfd_open(process.pid)
        cleanup.callback(os.close, exited)
        output, errors = bytearray(), bytearray()
        pipes = ((process.stdout, output.extend), (process.stderr, errors.extend))
        sinks: dict[int, Sink] = {pipe.fileno(): sink for pipe, sink in pipes if pipe}
        try:
            async with trio.open_nursery() as nursery:
                if process.stdin and isinstance(stdin, bytes):
                    nursery.start_soon(_feed, process.stdin, stdin)
                await read_until(partial(trio.lowlevel.wait_readable, exited), sinks)
                nursery.cancel_scope.cancel()
        except BaseException:
            with trio.CancelScope(shield=True):
                await _end_group(process.pid, exited, sinks)
            raise
        return subprocess.CompletedProcess(argv, process.wait(), bytes(output), bytes(errors))


async def read_until(ended: Callable[[], Awaitable[T]], sinks: Mapping[int, Sink]) -> T:
    """Pass each pipe's data to its sink until the program has ended. A background child may keep a pipe open."""
    async with trio.open_nursery() as nursery:
        for pipe, sink in sinks.items():
            os.set_blocking(pipe, False)
            nursery.start_soon(_drain, pipe, sink)
        result = await ended()
        nursery.cancel_scope.cancel()
    for pipe, sink in sinks.items():
        _read_once(pipe, sink)  # One read empties a pipe of what the program wrote last.
    return result


def _signal_group_when_closed(lifeline: int, group: int) -> None:
    """Have the kernel send SIGTERM to the group when the pipe's other end closes, as it does if we are killed."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGTERM)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


async def _end_group(group: int, exited: int, sinks: Mapping[int, Sink]) -> None:
    """The group's leader is not reaped yet, so its number cannot have been given to another process."""
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGTERM)
    with trio.move_on_after(TERMINATE_SECONDS):
        for pipe in sinks:  # The pipes close when the children have ended too.
            os.set_blocking(pipe, False)
            await _drain(pipe, lambda _: None)
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)
    await trio.lowlevel.wait_readable(exited)


async def _feed(pipe: IO[bytes], data: bytes) -> None:
    with pipe, suppress(trio.BrokenResourceError):
        async with trio.lowlevel.FdStream(os.dup(pipe.fileno())) as stream:
            await stream.send_all(data)


async def _drain(pipe: int, sink: Sink) -> None:
    while True:
        await trio.lowlevel.wait_readable(pipe)
        if not _read_once(pipe, sink):
            return


def _read_once(pipe: int, sink: Sink) -> bool:
    """Returns whether the pipe may give more."""
    try:
        data = os.read(pipe, 1 << 20)
    except BlockingIOError:
        return True
    if data:
        sink(data)
    return bool(data)
