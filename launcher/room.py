"""Whether the data root's disk has room for new work."""

import shutil
from pathlib import Path

from launcher.contract.refusal import Code, Refusal

MAKE_ROOM = "Make room there, for example with `mosaic rm THREAD`."
_USUAL_MINIMUM = 512 << 20


def shortage(root: Path, min_free_mib: int | None) -> str | None:
    """Says how little is free, if that is less than the config's `minFreeMiB`."""
    total, _, free = shutil.disk_usage(root)
    minimum = min(_USUAL_MINIMUM, total // 10) if min_free_mib is None else min_free_mib << 20
    if free >= minimum:
        return None
    return f"the disk of {root} has less than {round(minimum / (1 << 20), 1):.10g} MiB free (minFreeMiB)"


def check_room(root: Path, min_free_mib: int | None, what: str) -> None:
    if why := shortage(root, min_free_mib):
        raise no_room(what, why)


def no_room(what: str, why: str) -> Refusal:
    return Refusal(Code.STORAGE_FAILED, f"No {what} can start, because {why}. {MAKE_ROOM}")
