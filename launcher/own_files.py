"""Tells a process that runs for long when Mosaic has been installed again under it."""

import os
from contextlib import suppress

import launcher


def _stamp() -> tuple[int, int] | None:
    """An installer writes every file anew, so one file tells one installation from the next."""
    with suppress(OSError):
        found = os.stat(launcher.__file__)
        return found.st_ino, found.st_mtime_ns
    return None


_STARTED_FROM = _stamp()


def were_replaced() -> bool:
    return _stamp() != _STARTED_FROM
