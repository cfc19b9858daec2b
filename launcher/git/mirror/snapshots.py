"""The snapshots that a mirror keeps for checkpoints. Each is a commit of the files, on top of the clone's HEAD."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from launcher.git.clone.create import START
from launcher.git.git import Git
from launcher.system.processes import run_program

RESTORE = "".join(Path(__file__).with_name(name).read_text() for name in ("files.sh", "restore.sh"))
INCOMPLETE = "uncommitted files that could not be read"
"""How `export.sh` begins to say that a snapshot lacks some files."""

_NOT_IN_A_SNAPSHOT = ("objects", "lfs", "logs", "index")
"""What `.git` holds that changes without a change of HEAD or of the files."""


def ref_of(snapshot: str) -> str:
    return f"refs/mosaic/checkpoints/{snapshot}"


async def drop(mirror: Git, snapshots: Iterable[str]) -> None:
    if orders := "".join(f"delete {ref_of(snapshot)}\n" for snapshot in snapshots):
        await mirror("update-ref", "--stdin", stdin=orders.encode())


async def bytes_of_all(mirror: Git) -> int:
    """What the snapshots take on the disk, beyond what the source has too."""
    sources = ("--branches", *filter(None, [await mirror.commit(START)]))
    options = ("--disk-usage", "--objects", "--missing=allow-any")
    return int(await mirror("rev-list", *options, f"--glob={ref_of('*')}", "--not", *sources))


async def fingerprint(workspace: Path) -> bytes | None:
    """Stays the same while no file changes, since no agent can set a ctime. None if that cannot be told.

    `find` opens no file and follows no symlink, and takes a third of the time that a walk in Python would.
    """
    top = re.sub(r"[][*?\\]", r"\\\g<0>", str(workspace))
    pruned = [word for name in _NOT_IN_A_SNAPSHOT for word in ("-path", f"{top}/.git/{name}", "-prune", "-o")]
    listed = ["-name", ".git", "-printf", r"%P %i\0", "-o", "-printf", r"%P %i %s %C@\0"]
    done = await run_program(["find", workspace, *pruned, *listed], {"PATH": "/usr/bin:/bin"})
    return None if done.returncode else hashlib.sha256(done.stdout).digest()
