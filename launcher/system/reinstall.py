"""Tells a process that runs for long when Mosaic has been installed again under it."""

from contextlib import suppress
from pathlib import Path

import launcher


def _stamp() -> list[tuple[int, int]]:
    """An installer may link the same files from its cache again. It cannot link a folder, such as that of the metadata.

    A checkout has no such folder, so the package's first file counts too.
    """
    first = Path(launcher.__file__)
    with suppress(OSError):
        found = [path.stat() for path in (first, *first.parents[1].glob("mosaic_launcher-*.dist-info"))]
        return [(each.st_ino, each.st_mtime_ns) for each in found]
    return []


_STARTED_FROM = _stamp()


def were_replaced() -> bool:
    return _stamp() != _STARTED_FROM
