"""Removes the lock files that git leaves behind when it is killed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def unlock_mirror(mirror: Path) -> None:
    """Only Mosaic works in a mirror, so while none of its jobs does, every lock there is stale."""
    for pattern in ("*.lock", "refs/**/*.lock", "logs/**/*.lock", "packed-refs.new"):
        for path in [*mirror.glob(pattern)]:
            path.unlink()


def unlock_clone(workspace: Path) -> None:
    """Remove the locks of its index, its config and its refs. No sandbox may be up, so that all of them are stale."""
    _unlock(workspace, "*.lock", [["refs"], ["logs"], ["reftable"]])


def unlock_remote_branches(workspace: Path) -> None:
    """Remove only the locks that `sync` takes, because the agent's own git may be at work."""
    _unlock(workspace, "packed-refs.lock", [["refs", "remotes"]])


def _unlock(workspace: Path, at_the_top: str, ways: Sequence[list[str]]) -> None:
    """An agent writes the clone, so no symlink is followed, and whatever is not as git would have it is left alone."""
    with suppress(OSError):
        folder = os.open(workspace / ".git", _FOLDER)
        try:
            for name in os.listdir(folder):
                if name == "packed-refs.new" or fnmatchcase(name, at_the_top):
                    with suppress(OSError):
                        os.unlink(name, dir_fd=folder)
            for way in ways:
                with suppress(OSError, RecursionError):
                    _unlock_below(folder, way)
        finally:
            os.close(folder)


def _unlock_below(parent: int, way: list[str]) -> None:
    """Follow `way` down from the folder, and remove every lock at the end of that."""
    if not way:
        for _, _, names, inner in os.fwalk(dir_fd=parent):
            for lock in (each for each in names if each.endswith(".lock")):
                os.unlink(lock, dir_fd=inner)
        return
    folder = os.open(way[0], _FOLDER, dir_fd=parent)
    try:
        _unlock_below(folder, way[1:])
    finally:
        os.close(folder)
