"""Limits a sandbox's memory, processes and processor time with a cgroup, or else with rlimits, a watchdog and nice."""

import resource
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count

import psutil
import trio

from sandbox import priority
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
    """The most processes that the sandbox may have. Each thread counts as one."""
    cgroups: bool = True
    cpus: float | None = None
    """How many processors' time it may use. With None, it competes like any other program."""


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

    def can_cap_cpus(self, limits: Limits) -> bool:
        return bool(self._parent and self._parent.cpu and limits.cgroups)

    def rlimits(self, limits: Limits) -> dict[int, int]:
        """Return the rlimits to set inside the sandbox, where the user's other processes do not count.

        They are loose, because runtimes reserve far more memory than they use. The watchdog enforces the real
        limits, and these only bound how far a sandbox can overshoot between two of its checks.
        """
        if self._parent and limits.cgroups:
            return {}
        return {resource.RLIMIT_DATA: 2 * limits.memory_bytes + (8 << 30), resource.RLIMIT_NPROC: 2 * limits.pids}

    def remove_leftovers(self) -> None:
        if self._parent:
            self._parent.remove_empty(f"{self._name}-*")

    @contextmanager
    def guard(self, limits: Limits) -> Iterator["Guard"]:
        """Provide one sandbox's guard. Leave the block only once the sandbox is empty, as that removes its cgroup."""
        if self._parent and limits.cgroups:
            name = f"{self._name}-{next(self._numbers)}"
            with self._parent.child(name, limits.memory_bytes, limits.pids, limits.cpus) as cgroup:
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
    """Applies the limits to one sandbox, and tells whether it has exceeded them."""

    def __init__(self, enforcer: Enforcer, limits: Limits, cgroup: Cgroup | None) -> None:
        self.limits = limits
        self._enforcer = enforcer
        self._cgroup = cgroup
        self._pid: int | None = None
        self._yields = bool(limits.cpus) and not enforcer.can_cap_cpus(limits)

    async def admit(self, pid: int) -> None:
        """Put the sandbox's pid 1 under the limits. Call this before it starts any child, or the child escapes them."""
        self._pid = pid
        if self._yields:
            priority.lower_process(pid)
        if self._cgroup:
            with suppress(ProcessLookupError):  # A thread does this, because the kernel may take milliseconds.
                await trio.to_thread.run_sync(self._cgroup.add, pid)

    def recorded_breach(self) -> Breach | None:
        """Return the limit that the kernel has already enforced, by killing a process or refusing a fork."""
        if self._cgroup and self._cgroup.killed_for_memory():
            return Breach.MEMORY
        return Breach.PROCESSES if self._cgroup and self._cgroup.refused_a_fork() else None

    async def breach(self) -> Breach | None:
        if self._yields and self._pid:
            pids = [process.pid for process in await self._enforcer.descendants(self._pid)]
            await trio.to_thread.run_sync(priority.lower_sessions, pids)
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
    # RSS counts a shared page once for each process. PSS does not, but it is slower to read, so it comes second.
    for process in sizes:
        with suppress(psutil.Error):
            sizes[process] = process.memory_full_info().pss
    return Breach.MEMORY if sum(sizes.values()) > limits.memory_bytes else None
