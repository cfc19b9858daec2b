"""Limits memory and processes with cgroups of version 1 or 2, if this process is allowed to create them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Cgroup:
    """A cgroup's folders for the memory and pids controllers. In version 2 they are the same folder."""

    memory: Path
    pids: Path

    @property
    def version(self) -> int:
        return 2 if self.memory == self.pids else 1

    @contextmanager
    def child(self, name: str, memory_bytes: int, pids: int) -> Iterator["Cgroup"]:
        child = Cgroup(self.memory / name, self.pids / name)
        memory = {"memory.max": memory_bytes, "memory.swap.max": 0}
        if self.version == 1:
            memory = {"memory.limit_in_bytes": memory_bytes, "memory.memsw.limit_in_bytes": memory_bytes}
        try:
            for folder in {child.memory, child.pids}:
                folder.mkdir(exist_ok=True)
            for file, value in memory.items():
                if "sw" not in file or (child.memory / file).exists():  # Swap may not be accounted.
                    (child.memory / file).write_text(str(value))
            (child.pids / "pids.max").write_text(str(min(pids, 1 << 22)))
            yield child
        finally:
            self.remove_empty(name)

    def remove_empty(self, pattern: str) -> None:
        for folder in (*self.memory.glob(pattern), *self.pids.glob(pattern)):
            with suppress(OSError):
                folder.rmdir()

    def add(self, pid: int) -> None:
        for folder in {self.memory, self.pids}:
            (folder / "cgroup.procs").write_text(str(pid))

    def killed_for_memory(self) -> bool:
        if self.version == 1:
            return _counted(self.memory / "memory.oom_control", "oom_kill")
        # `oom_kill` also counts kills when the whole host ran out of memory. `oom` shows that our limit was hit.
        return all(_counted(self.memory / "memory.events", event) for event in ("oom", "oom_kill"))

    def refused_a_fork(self) -> bool:
        return _counted(self.pids / "pids.events", "max")


def delegated_cgroup(probe: str) -> Cgroup | None:
    """Return this process's cgroup if it may create children there. In version 2, this moves it into a child."""
    with suppress(OSError, KeyError):
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        own = {controller: ROOT / controller / path.lstrip("/") for _, controller, path in lines}
        parent = Cgroup(own["memory"], own["pids"]) if "memory" in own else _enable_controllers(own[""])
        if parent:
            with parent.child(probe, 1 << 30, 16):
                return parent
    return None


def _enable_controllers(folder: Path) -> Cgroup | None:
    # A version 2 cgroup cannot both hold processes and give controllers to its children, so we move into a child.
    # We leave a cgroup alone if it also holds other processes, as a terminal's does.
    alone = (folder / "cgroup.procs").read_text().split() == [str(os.getpid())]
    if not alone or not {"memory", "pids"} <= set((folder / "cgroup.controllers").read_text().split()):
        return None
    if folder.name == "supervisor":  # This process moved here before a restart.
        return Cgroup(folder.parent, folder.parent)
    (folder / "supervisor").mkdir(exist_ok=True)
    (folder / "supervisor/cgroup.procs").write_text(str(os.getpid()))
    (folder / "cgroup.subtree_control").write_text("+memory +pids")
    return Cgroup(folder, folder)


def _counted(file: Path, event: str) -> bool:
    return any(line.startswith(f"{event} ") and line != f"{event} 0" for line in file.read_text().splitlines())
