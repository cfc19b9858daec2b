"""Limits memory, processes and processor time with cgroups of version 1 or 2, if this process may create them."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
_PERIOD_MICROSECONDS = 100_000


@dataclass(frozen=True)
class Cgroup:
    """A cgroup's folders for the memory, pids and cpu controllers. In version 2 they are the same folder."""

    memory: Path
    pids: Path
    cpu: Path | None = None
    """None if that controller is not ours to use, or not needed."""

    @property
    def _folders(self) -> set[Path]:
        return {folder for folder in (self.memory, self.pids, self.cpu) if folder}

    @property
    def version(self) -> int:
        return 2 if self.memory == self.pids else 1

    @contextmanager
    def child(self, name: str, memory_bytes: int, pids: int, cpus: float | None = None) -> Iterator["Cgroup"]:
        child = Cgroup(self.memory / name, self.pids / name, self.cpu / name if self.cpu and cpus else None)
        memory = {"memory.max": memory_bytes, "memory.swap.max": 0}
        if self.version == 1:
            memory = {"memory.limit_in_bytes": memory_bytes, "memory.memsw.limit_in_bytes": memory_bytes}
        try:
            for folder in child._folders:
                folder.mkdir(exist_ok=True)
            for file, value in memory.items():
                if "sw" not in file or (child.memory / file).exists():  # Swap may not be accounted.
                    (child.memory / file).write_text(str(value))
            (child.pids / "pids.max").write_text(str(min(pids, 1 << 22)))
            if child.cpu and cpus:
                self._cap(child.cpu, round(cpus * _PERIOD_MICROSECONDS))
            yield child
        finally:
            self.remove_empty(name)

    def _cap(self, child: Path, quota: int) -> None:
        if self.version == 2:  # The controller changes how all runs are scheduled, so it is off until one needs it.
            (child.parent / "cgroup.subtree_control").write_text("+cpu")
            (child / "cpu.max").write_text(f"{quota} {_PERIOD_MICROSECONDS}")
            return
        (child / "cpu.cfs_period_us").write_text(str(_PERIOD_MICROSECONDS))
        try:
            (child / "cpu.cfs_quota_us").write_text(str(quota))
        except OSError as error:
            if error.errno != errno.EINVAL:  # Version 1 says this if a cgroup further up has a tighter cap.
                raise

    def remove_empty(self, pattern: str) -> None:
        for folder in [child for parent in self._folders for child in parent.glob(pattern)]:
            with suppress(OSError):
                folder.rmdir()

    def add(self, pid: int) -> None:
        for folder in self._folders:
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
        parent = (
            Cgroup(own["memory"], own["pids"], _cpu_folder(own)) if "memory" in own else _enable_controllers(own[""])
        )
        if parent:
            with parent.child(probe, 1 << 30, 16):
                return parent
    return None


def _cpu_folder(own: dict[str, Path]) -> Path | None:
    """In version 1, the controller is often mounted together with another, as `cpu,cpuacct`."""
    folder = next((folder for names, folder in own.items() if "cpu" in names.split(",")), None)
    return folder if folder and os.access(folder, os.W_OK) and (folder / "cpu.cfs_quota_us").exists() else None


def _enable_controllers(folder: Path) -> Cgroup | None:
    # A version 2 cgroup cannot both hold processes and give controllers to its children, so we move into a child.
    # We leave a cgroup alone if it also holds other processes, as a terminal's does.
    alone = (folder / "cgroup.procs").read_text().split() == [str(os.getpid())]
    controllers = set((folder / "cgroup.controllers").read_text().split())
    if not alone or not {"memory", "pids"} <= controllers:
        return None
    if folder.name == "supervisor":  # This process moved here before a restart.
        unit = folder.parent
        return Cgroup(unit, unit, unit if "cpu" in (unit / "cgroup.controllers").read_text().split() else None)
    (folder / "supervisor").mkdir(exist_ok=True)
    (folder / "supervisor/cgroup.procs").write_text(str(os.getpid()))
    (folder / "cgroup.subtree_control").write_text("+memory +pids")
    return Cgroup(folder, folder, folder if "cpu" in controllers else None)


def _counted(file: Path, event: str) -> bool:
    return any(line.startswith(f"{event} ") and line != f"{event} 0" for line in file.read_text().splitlines())
