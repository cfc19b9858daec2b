"""Whether the data root's disk has room for new work."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from launcher.contract.refusal import Refusal, StorageFailed

MAKE_ROOM = "Make room there, for example with `mosaic rm THREAD`."
_USUAL_FLOOR = 512 << 20


@dataclass(frozen=True)
class FreeSpace:
    free: int
    floor: int
    """The config's `minFreeMiB`, in bytes. Below it, no work starts."""

    @property
    def spare(self) -> int:
        return self.free - self.floor

    @property
    def margin(self) -> int:
        """With less than this to spare, Mosaic stops a writer and drops old checkpoints, so that others have room."""
        return min(self.floor, _USUAL_FLOOR) // 2

    @property
    def floor_text(self) -> str:
        return f"{round(self.floor / (1 << 20), 1):.10g}"


def free_space(root: Path, min_free_mib: int | None) -> FreeSpace:
    total, _, free = shutil.disk_usage(root)
    return FreeSpace(free, min(_USUAL_FLOOR, total // 10) if min_free_mib is None else min_free_mib << 20)


def shortage(root: Path, min_free_mib: int | None) -> str | None:
    """Says how little is free, if that is less than the config's `minFreeMiB`."""
    space = free_space(root, min_free_mib)
    return f"the disk of {root} has less than {space.floor_text} MiB free (minFreeMiB)" if space.spare < 0 else None


def check_free_space(root: Path, min_free_mib: int | None, what: str) -> None:
    if why := shortage(root, min_free_mib):
        raise no_room(what, why)


def no_room(what: str, why: str) -> Refusal:
    return StorageFailed(f"No {what} can start, because {why}. {MAKE_ROOM}")
