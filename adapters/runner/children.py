"""Starts processes and reaps them. Nothing else in the runner may reap, or it would steal their exit statuses."""

import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from adapters.protocol.lines import Json
from adapters.protocol.orders import STOP_SECONDS
from adapters.runner.loop import Loop

_SIGNALS = set(range(1, 32)) - {signal.SIGKILL, signal.SIGSTOP}
"""These get their default action in a child. Python ignores some signals, and a child would inherit that."""


class Child(NamedTuple):
    pid: int
    stdin: int
    stdout: int
    stderr: int


class Children:
    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._watchers: dict[int, Callable[[int], None]] = {}
        self._wakeup, notify = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        loop.readers[self._wakeup] = self._reap

    def spawn(self, argv: Sequence[str], environment: Mapping[str, str], ended: Callable[[int], None]) -> Child:
        """Start a process in a process group of its own, on new pipes. `ended` gets its status."""
        (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
        theirs, ours = (stdin, stdout, stderr), (feed, output, errors)
        try:
            actions = [(os.POSIX_SPAWN_DUP2, pipe, number) for number, pipe in enumerate(theirs)]
            variables = {**os.environ, **environment}
            pid = os.posix_spawnp(argv[0], list(argv), variables, file_actions=actions, setpgroup=0, setsigdef=_SIGNALS)
        except (OSError, ValueError):
            close_all(ours)
            raise
        finally:
            close_all(theirs)
        self._watchers[pid] = ended
        return Child(pid, *ours)

    def spawn_on_terminal(
        self, argv: Sequence[str], environment: Mapping[str, str], terminal: Json, ended: Callable[[int], None]
    ) -> tuple[int, int]:
        """Start a process in a session of its own, on a new terminal. Return its pid and the terminal's master."""
        # In some builds of Python `posix_spawn` cannot make a session. `subprocess` can, but is slow to import.
        import subprocess
        import termios

        def prepare_child() -> None:
            os.login_tty(slave)
            for number in _SIGNALS:
                signal.signal(number, signal.SIG_DFL)

        master, slave = os.openpty()
        try:
            termios.tcsetwinsize(master, (terminal["rows"], terminal["columns"]))
            variables = {**os.environ, **environment, "TERM": terminal["term"]}
            process = subprocess.Popen(argv, env=variables, preexec_fn=prepare_child)
        except OSError:
            os.close(master)
            raise
        finally:
            os.close(slave)
        process.returncode = 0  # Otherwise `subprocess` would try to reap it.
        self._watchers[process.pid] = ended
        return process.pid, master

    def stop(self, pid: int) -> None:
        """Send SIGTERM, and SIGKILL only later. A kill can leave a transcript line half written or unwritten."""
        self.signal(pid, signal.SIGTERM)
        self._loop.after(STOP_SECONDS, lambda: self.signal(pid, signal.SIGKILL))

    def signal(self, pid: int, number: int, *, group: bool = False) -> None:
        if pid in self._watchers:  # The process is not reaped yet, so its pid cannot have been reused.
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
