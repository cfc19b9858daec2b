"""Starts processes and reaps them. The only reaper: a second one would steal exit statuses from it."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from adapters.runner.loop import Loop


class Child(NamedTuple):
    pid: int
    stdin: int
    stdout: int
    stderr: int


class Children:
    def __init__(self, loop: Loop) -> None:
        self._watchers: dict[int, Callable[[int], None]] = {}
        self._wakeup, notify = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        loop.readers[self._wakeup] = self._reap

    def spawn(self, argv: Sequence[str], environment: Mapping[str, str], ended: Callable[[int], None]) -> Child:
        """Start a process in a session of its own, on new pipes. `ended` gets its status."""
        (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
        theirs, ours = (stdin, stdout, stderr), (feed, output, errors)
        try:
            pid = os.posix_spawnp(
                argv[0],
                list(argv),
                {**os.environ, **environment},
                file_actions=[(os.POSIX_SPAWN_DUP2, pipe, number) for number, pipe in enumerate(theirs)],
                setsid=True,
                setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores them, and that is inherited.
            )
        except (OSError, ValueError):
            close_all(ours)
            raise
        finally:
            close_all(theirs)
        self._watchers[pid] = ended
        return Child(pid, *ours)

    def signal(self, pid: int, number: int, *, group: bool = False) -> None:
        if pid in self._watchers:  # Not reaped yet, so the number is still its own.
            with suppress(ProcessLookupError):
                os.kill(-pid if group else pid, number)

    def _reap(self) -> None:
        os.read(self._wakeup, 4096)
        with suppress(ChildProcessError):
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if ended := self._watchers.pop(reaped[0], None):
                    ended(os.waitstatus_to_exitcode(reaped[1]))


def close_all(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
