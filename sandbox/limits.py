"""Holds a sandbox to its memory and its processes: by a cgroup, or else by rlimits and a watchdog."""

import resource
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count

import psutil
import trio

from sandbox.cgroups import Cgroup, delegated_cgroup

_SCAN_SECONDS = 0.2
"""One scan of the host's processes serves every sandbox that asks within this time."""


class Breach(Enum):
    MEMORY = auto()
    PROCESSES = auto()


@dataclass(frozen=True)
class Limits:
    memory_bytes: int
    pids: int
    """Threads count too."""
    cgroups: bool = True


class Enforcer:
    def __init__(self, name: str) -> None:
        """`name` sets this enforcer's cgroups apart from those of others."""
        self._name = name
        self._numbers = count()
        self._parent = delegated_cgroup(f"{name}-probe")
        self._children: dict[int, list[psutil.Process]] = {}
        self._scanned = float("-inf")
        self._scanning = trio.Lock()

    def mechanism(self, limits: Limits) -> str:
        return f"cgroup v{self._parent.version}" if self._parent and limits.cgroups else "rlimits and a watchdog"

    def rlimits(self, limits: Limits) -> dict[int, int]:
        """To be set inside, where the user's other processes do not count. They only bound how far a sandbox gets
        between two looks of the watchdog, and runtimes reserve far more memory than they use."""
        if self._parent and limits.cgroups:
            return {}
        return {resource.RLIMIT_DATA: 2 * limits.memory_bytes + (8 << 30), resource.RLIMIT_NPROC: 2 * limits.pids}

    def remove_leftovers(self) -> None:
        if self._parent:
            self._parent.remove_empty(f"{self._name}-*")

    @contextmanager
    def guard(self, limits: Limits) -> Iterator["Guard"]:
        """Leave the block only once the sandbox is empty."""
        if self._parent and limits.cgroups:
            with self._parent.child(f"{self._name}-{next(self._numbers)}", limits.memory_bytes, limits.pids) as cgroup:
                yield Guard(self, limits, cgroup)
        else:
            yield Guard(self, limits, None)

    async def descendants(self, pid: int) -> list[psutil.Process]:
        async with self._scanning:
            if trio.current_time() - self._scanned > _SCAN_SECONDS:
                self._children = await trio.to_thread.run_sync(_children_by_parent)
                self._scanned = trio.current_time()
        found = list(self._children.get(pid, ()))
        for process in found:
            found += self._children.get(process.pid, ())
        return found


class Guard:
    def __init__(self, enforcer: Enforcer, limits: Limits, cgroup: Cgroup | None) -> None:
        self.limits = limits
        self._enforcer = enforcer
        self._cgroup = cgroup
        self._pid: int | None = None

    async def admit(self, pid: int) -> None:
        """Call it before pid 1 has started anything."""
        self._pid = pid
        if self._cgroup:
            with suppress(ProcessLookupError):  # In a thread, because the kernel may pause for some milliseconds.
                await trio.to_thread.run_sync(self._cgroup.add, pid)

    def recorded_breach(self) -> Breach | None:
        """One that the kernel has already acted on."""
        if self._cgroup and self._cgroup.killed_for_memory():
            return Breach.MEMORY
        return Breach.PROCESSES if self._cgroup and self._cgroup.refused_a_fork() else None

    async def breach(self) -> Breach | None:
        if self._cgroup or self._pid is None:
            return self.recorded_breach()
        return await trio.to_thread.run_sync(_measure, await self._enforcer.descendants(self._pid), self.limits)


def _children_by_parent() -> dict[int, list[psutil.Process]]:
    children = defaultdict(list)
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            children[process.ppid()].append(process)
    return children


def _measure(processes: list[psutil.Process], limits: Limits) -> Breach | None:
    threads, sizes = 0, {}
    for process in processes:
        with suppress(psutil.Error):
            threads += process.num_threads()
            sizes[process] = process.memory_info().rss
    if threads > limits.pids:
        return Breach.PROCESSES
    if sum(sizes.values()) <= limits.memory_bytes:
        return None
    for process in sizes:  # That sum counts shared pages many times. This one does not, and costs more.
        with suppress(psutil.Error):
            sizes[process] = process.memory_full_info().pss
    return Breach.MEMORY if sum(sizes.values()) > limits.memory_bytes else None
