"""Removes the lock files that one of Mosaic's own git commands leaves behind when it is killed."""

import os
from contextlib import suppress
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_PACKED_REFS_LOCKS = ("packed-refs.lock", "packed-refs.new")


def unlock_mirror(mirror: Path) -> None:
    """Only Mosaic works in a mirror, so while none of its jobs does, every lock there is stale."""
    for pattern in ("*.lock", "refs/**/*.lock", "logs/**/*.lock", "packed-refs.new"):
        for path in [*mirror.glob(pattern)]:
            path.unlink()


def unlock_clone(workspace: Path) -> None:
    """Remove the locks that `sync` takes: those of the remote branches, and of the file of packed refs.

    An agent writes the clone, so no symlink is followed, and whatever is not as git would have it is left alone.
    """
    with suppress(OSError, RecursionError):
        _unlock_below(os.fspath(workspace / ".git"), None, ["refs", "remotes"], _PACKED_REFS_LOCKS)


def _unlock_below(name: str, parent: int | None, way: list[str], files: tuple[str, ...] = ()) -> None:
    """Remove `files` from the folder, follow `way` down from it, and remove every lock at the end of that."""
    folder = os.open(name, _FOLDER, dir_fd=parent)
    try:
        for file in files:
            with suppress(FileNotFoundError):
                os.unlink(file, dir_fd=folder)
        if way:
            _unlock_below(way[0], folder, way[1:])
            return
        for _, _, names, inner in os.fwalk(dir_fd=folder):
            for lock in (each for each in names if each.endswith(".lock")):
                os.unlink(lock, dir_fd=inner)
    finally:
        os.close(folder)
