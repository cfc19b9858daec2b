"""Names a process so that it can be found again after a restart, and never mistaken for another."""

import errno
import functools
import os
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import trio

from sandbox import syscalls


@dataclass(frozen=True)
class Identity:
    pid: int
    started: str
    """The boot's id and the seconds since that boot. Setting the clock changes neither."""


def identify(pid: int) -> Identity | None:
    try:
        since_boot = psutil.Process(pid).create_time() - psutil.boot_time()
    except psutil.NoSuchProcess:
        return None
    return Identity(pid, f"{_boot_id()}+{since_boot:.2f}")


async def end_process(identity: Identity, grace: float) -> None:
    """Give the process `grace` seconds to end by itself, then kill it. Returns once it is gone."""
    try:
        pidfd = syscalls.pidfd_open(identity.pid)
    except OSError as error:
        # The process is gone (ESRCH), or its pid now belongs to a thread (ENOENT or EINVAL, by kernel version).
        if error.errno not in (errno.ESRCH, errno.ENOENT, errno.EINVAL):
            raise
        return
    try:
        # Compare only after opening the pidfd. It keeps referring to the same process even if the pid is reused.
        if identify(identity.pid) != identity:
            return
        with trio.move_on_after(grace):
            await trio.lowlevel.wait_readable(pidfd)
        with suppress(ProcessLookupError):
            syscalls.pidfd_send_signal(pidfd, signal.SIGKILL)
        await trio.lowlevel.wait_readable(pidfd)
    finally:
        os.close(pidfd)


@functools.cache
def _boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
