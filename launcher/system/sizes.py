"""Measures folders that an agent has written. It writes nothing."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from launcher.system.processes import run_program

# coreutils copes with any depth and with folders that change under it, and a process of its own can be cancelled.
_DU = ("du", "--null", "--block-size=1", "--no-dereference", "--files0-from=-")
_READING_ALL = ("--unshare-user", "--cap-add", "CAP_DAC_READ_SEARCH", "--ro-bind", "/", "/", "--chdir", "/")
"""In a user namespace, this capability opens the user's own folders whatever their modes, and nobody else's."""
_ENVIRONMENT = {"PATH": "/usr/bin:/bin"}


@dataclass(frozen=True)
class Sizes:
    of: dict[Path, int]
    """The bytes on disk under each path, without what an earlier path has counted. One that is missing has 0."""
    is_complete: bool
    """False if some folder could not be read."""
    large: dict[Path, int]
    """The large files and folders below those paths, if they were asked for."""


async def measure(paths: Iterable[Path], bwrap: str | None, large_from: int | None = None) -> Sizes:
    """Follows no symlink, and counts a file with several hard links once. `bwrap` gets into unreadable folders.

    With `large_from`, all that has fewer bytes is left out, and a path that has fewer in all counts as empty.
    """
    sizes, large = dict.fromkeys(paths, 0), dict[Path, int]()
    du = [*_DU, *(("--all", f"--threshold={large_from}") if large_from else ("--summarize",))]
    listing = b"".join(bytes(path) + b"\0" for path in sizes if os.path.lexists(path))
    done = await run_program(du, _ENVIRONMENT, stdin=listing)
    if bwrap and _was_denied(done.stderr):
        again = await run_program([bwrap, *_READING_ALL, *du], _ENVIRONMENT, stdin=listing)
        done = again if again.stdout else done
    for line in done.stdout.split(b"\0")[:-1]:
        size, _, name = line.partition(b"\t")
        path = Path(os.fsdecode(name))
        (sizes if path in sizes else large)[path] = int(size)
    return Sizes(sizes, is_complete=done.returncode in (0, 1) and not _was_denied(done.stderr), large=large)


def _was_denied(said: bytes) -> bool:
    return b": Permission denied\n" in said
