"""Makes a sandbox yield the processors to other work, where no cgroup can cap it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

NICE = 10
"""Against an ordinary process, this gets about a tenth of a processor that both want."""


def lower_process(pid: int) -> None:
    """Its children inherit this, and cannot undo it."""
    with suppress(ProcessLookupError):
        os.setpriority(os.PRIO_PROCESS, pid, max(NICE, os.getpriority(os.PRIO_PROCESS, pid)))


def lower_sessions(pids: Iterable[int]) -> None:
    """With autogroups, a process's niceness counts only within its session, and each session has one of its own.

    A new session does not inherit that, and harnesses start one for each command. So this has to be repeated, which
    also makes up for the kernel's accepting only ten such changes a second.
    """
    for pid in pids:
        with suppress(OSError):
            autogroup = Path(f"/proc/{pid}/autogroup")
            if (words := autogroup.read_text().split()) and int(words[-1]) < NICE:
                autogroup.write_text(str(NICE))
