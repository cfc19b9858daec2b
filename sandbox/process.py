"""A running sandbox: how it starts, and the guarantee that nothing of it outlives its `async with`."""

import json
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress

import trio

from sandbox import syscalls
from sandbox.bwrap import Bwrap, options
from sandbox.plan import BadMount, Bind, Plan

_COMPLAINT_BYTES = 16 << 10


class Sandbox:
    def __init__(self, outer: subprocess.Popen[bytes], stderr: int, closing: ExitStack) -> None:
        self._outer = outer
        self._stderr = stderr
        self._closing = closing
        self._outer_fd = self._pidfd(outer.pid)
        self._inner_fd: int | None = None
        self.pid: int | None = None
        """The pid that the sandbox's pid 1 has on the host. It is None if bwrap failed before creating it."""
        self.status: int | None = None
        """How bwrap ended, as `Popen.returncode`."""
        self.complaint = ""
        """What bwrap and pid 1 wrote to stderr, such as a traceback. Like `status`, it is set after the block."""

    async def bwrap_exited(self) -> None:
        await trio.lowlevel.wait_readable(self._outer_fd)

    def kill(self) -> None:
        """End pid 1 at once, and with it all that runs in the sandbox."""
        if self._inner_fd is not None:
            with suppress(ProcessLookupError):
                syscalls.pidfd_send_signal(self._inner_fd, signal.SIGKILL)

    def _pidfd(self, pid: int) -> int:
        descriptor = syscalls.pidfd_open(pid)
        self._closing.callback(os.close, descriptor)
        return descriptor

    async def _learn_pid(self, status: int) -> None:
        # bwrap writes this line before it lets its child go on, so without it nothing has run.
        line = b""
        while b"\n" not in line:
            await trio.lowlevel.wait_readable(status)
            if not (more := os.read(status, 4096)):
                return
            line += more
        pid = json.loads(line.partition(b"\n")[0])["child-pid"]
        with suppress(ProcessLookupError):
            self._inner_fd, self.pid = self._pidfd(pid), pid

    async def _end(self, grace: float) -> None:
        if self._inner_fd is not None:
            with trio.move_on_after(grace):
                await trio.lowlevel.wait_readable(self._inner_fd)
                await self.bwrap_exited()
        # The process group holds bwrap and pid 1, so this also kills a pid 1 that hangs before its exec because
        # bwrap was killed. bwrap is not reaped yet, so the group's id cannot have been reused.
        with suppress(ProcessLookupError):
            os.killpg(self._outer.pid, signal.SIGKILL)
        await self.bwrap_exited()
        # Processes outlive bwrap by some milliseconds. Pid 1 ends only once its namespace is empty.
        if self._inner_fd is not None:
            await trio.lowlevel.wait_readable(self._inner_fd)
        self.status = self._outer.wait()
        self.complaint = _read_shortened(self._stderr).decode(errors="replace").strip()


@asynccontextmanager
async def spawn(
    bwrap: Bwrap, plan: Plan, command: Sequence[str], inherit: Sequence[int], grace: float
) -> AsyncIterator[Sandbox]:
    """Run `command` as pid 1 of a new sandbox, with an empty environment and the `inherit` descriptors.

    Leaving the block gives it `grace` seconds to end by itself, kills it, and waits until it is empty.
    Pid 1 must end by itself when the caller dies: `--die-with-parent` leaves orphans when the parent
    is killed during the spawn.
    """
    with ExitStack() as closing:
        stderr = _memory_file(b"", closing)
        status_read, status_write = os.pipe()
        closing.callback(os.close, status_read)
        with ExitStack() as handed_over:
            handed_over.callback(os.close, status_write)
            # With the read end of its own status pipe, bwrap cannot die of SIGPIPE when we are killed.
            kept = [*inherit, status_read, status_write]

            def descriptor_of(content: bytes) -> int:
                kept.append(_memory_file(content, handed_over))
                return kept[-1]

            opened = {bind: _open_source(bind, handed_over) for bind in plan.binds if bind.resolved}
            if "--ro-bind-fd" in bwrap.options:  # bwrap closes only the descriptors that it uses.
                kept += opened.values()
            words = ["--json-status-fd", str(status_write), *options(bwrap, plan, descriptor_of, opened)]
            arguments = descriptor_of(b"".join(os.fsencode(word) + b"\0" for word in words))
            outer = subprocess.Popen(  # noqa: ASYNC220 - under a millisecond, and cannot be cancelled halfway
                [bwrap.path, "--args", str(arguments), "--", *command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=stderr,
                pass_fds=kept,
                env={},
                start_new_session=True,
            )
        sandbox = Sandbox(outer, stderr, closing)
        try:
            with trio.CancelScope(shield=True, relative_deadline=grace):
                await sandbox._learn_pid(status_read)
            yield sandbox
        finally:
            with trio.CancelScope(shield=True):
                await sandbox._end(grace)


def _open_source(bind: Bind, closing: ExitStack) -> int:
    """Open a source, so that another sandbox cannot swap it for a symlink before bwrap mounts it."""
    try:
        descriptor = os.open(bind.source, os.O_PATH)
    except OSError as error:
        raise BadMount(f"{bind.source} cannot be opened: {error.strerror}") from None
    closing.callback(os.close, descriptor)
    if (real := os.readlink(f"/proc/self/fd/{descriptor}")) != str(bind.source):
        raise BadMount(f"{bind.source} leads through a symlink to {real}")
    return descriptor


def _read_shortened(descriptor: int) -> bytes:
    """Read a file, without its middle if it is long. A traceback with a huge message thus keeps its frames."""
    size, half = os.fstat(descriptor).st_size, _COMPLAINT_BYTES // 2
    if size <= _COMPLAINT_BYTES:
        return os.pread(descriptor, size, 0)
    return os.pread(descriptor, half, 0) + b" [...] " + os.pread(descriptor, half, size - half)


def _memory_file(content: bytes, closing: ExitStack) -> int:
    descriptor = syscalls.memfd_create("mosaic")
    closing.callback(os.close, descriptor)
    os.pwrite(descriptor, content, 0)
    return descriptor
