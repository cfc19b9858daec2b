"""The snapshots that a mirror keeps for checkpoints. Each is a commit of the files, on top of the clone's HEAD."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import trio

from launcher.workspaces.git import Git

RESTORE = Path(__file__).with_name("restore.sh").read_text()
INCOMPLETE = "uncommitted files that could not be read"
"""How `export.sh` begins to say that a snapshot lacks some files."""

_NOT_IN_A_SNAPSHOT = ("objects", "lfs", "logs", "index")
"""What `.git` holds that changes without a change of HEAD or of the files."""


def ref_of(snapshot: str) -> str:
    return f"refs/mosaic/checkpoints/{snapshot}"


async def drop(mirror: Git, snapshots: Iterable[str]) -> None:
    if orders := "".join(f"delete {ref_of(snapshot)}\n" for snapshot in snapshots):
        await mirror("update-ref", "--stdin", stdin=orders.encode())


def fingerprint(workspace: Path) -> bytes | None:
    """Stays the same while no file changes, since no agent can set a ctime. None if that cannot be told.

    Runs in a worker thread. It opens no file and follows no symlink.
    """
    digest, git_dir = hashlib.sha256(), os.fspath(workspace / ".git")
    with suppress(OSError, RecursionError):
        for path, folders, files, descriptor in os.fwalk(workspace):
            trio.from_thread.check_cancelled()
            if path == git_dir:
                for names in (folders, files):
                    names[:] = [name for name in names if name not in _NOT_IN_A_SNAPSHOT]
            for name in (*folders, *files):
                status = os.lstat(name, dir_fd=descriptor)
                changed = 0 if name == ".git" else status.st_ctime_ns
                digest.update(os.fsencode(f"{path}/{name}\0{status.st_ino} {status.st_size} {changed}\0"))
        return digest.digest()
    return None
