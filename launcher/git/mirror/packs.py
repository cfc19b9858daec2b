"""Keeps a mirror small: it stores no object twice, and frees those that nothing refers to."""

import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import trio

from launcher.git.git import Git

_INCOMING = "objects/incoming"
_CLEANED = "cleaned-packs"
"""A file in the mirror that names the packs which the last clean-up left."""
_DUE_BYTES = 8 << 20
_DUE_PACKS = 100
_FORMER_TIPS_KEPT = "25.hours.ago"
"""A check may wait a day for its place, while the agent rewrites the commit that is to be checked."""


@asynccontextmanager
async def quarantine(mirror: Git) -> AsyncIterator[Git]:
    """Gives a git that stores objects apart. If the block succeeds, the mirror keeps those that it lacks.

    A sandbox cannot leave out the uncommitted files that the mirror has, because its clone has no earlier snapshot.
    The caller has the mirror to itself.
    """
    folder = mirror.folder / _INCOMING
    apart = replace(mirror, extra={"GIT_OBJECT_DIRECTORY": _INCOMING})
    both = replace(mirror, extra={**apart.extra, "GIT_ALTERNATE_OBJECT_DIRECTORIES": "objects"})
    shutil.rmtree(folder, ignore_errors=True)  # A supervisor that was killed leaves it behind.
    (folder / "pack").mkdir(parents=True)
    try:
        yield both
        with tempfile.TemporaryFile(dir=folder) as listing:
            await apart.output("cat-file", "--batch-all-objects", "--batch-check=%(objectname)", stdout=listing)
            listing.seek(0)
            options = ("--quiet", "--local", "--non-empty", "--delta-base-offset")
            await both("pack-objects", *options, "objects/pack/pack", stdin=listing)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def is_clean_up_due(mirror: Path) -> bool:
    """A clean-up rewrites all packs, so it waits until they have grown by a quarter, and for room to do it in."""
    own, new = _own(mirror, "pack/*.pack"), _new_packs(mirror)
    total, added = sum(own.values()), sum(new.values())
    has_grown = added > max(_DUE_BYTES, (total - added) // 4) or len(new) > _DUE_PACKS
    return has_grown and shutil.disk_usage(mirror).free > 2 * total


async def clean_up(mirror: Git) -> None:
    """Delete the objects that no ref leads to, and store the versions of a file as their differences.

    Nothing else may store objects meanwhile, or rely on one that has no ref.
    """
    packs = mirror.folder / "objects/pack"
    # A pack that is a hard link into the source costs nothing, whereas a rewritten one would.
    shared = {*packs.glob("*.pack")} - _own(mirror.folder, "pack/*.pack").keys()
    await mirror("reflog", "expire", "--all", *(f"--expire{kind}={_FORMER_TIPS_KEPT}" for kind in ("", "-unreachable")))
    try:
        kept = (f"--keep-pack={pack.name}" for pack in shared)
        await mirror("repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index", *kept)
    finally:
        for unfinished in (*packs.glob("tmp_*"), *packs.glob(".tmp-*")):
            unfinished.unlink(missing_ok=True)
    await mirror("prune", "--expire=now")
    (mirror.folder / _CLEANED).write_text("\n".join(pack.name for pack in packs.glob("*.pack")))


async def unreferenced_bytes(mirror: Git) -> int:
    """About how much `clean_up` would free. This writes nothing."""

    def measure() -> tuple[int, int]:
        stored = sum(size for pattern in ("pack/*.pack", "??/*") for size, _ in _files(mirror.folder, pattern).values())
        return stored, sum((_new_packs(mirror.folder) | _own(mirror.folder, "??/*")).values())

    stored, uncleaned = await trio.to_thread.run_sync(measure)
    if not uncleaned:
        return 0
    needed = await mirror("rev-list", "--disk-usage", "--objects", "--missing=allow-any", "--all", "--reflog")
    return max(0, min(stored - int(needed), uncleaned))


def _new_packs(mirror: Path) -> dict[Path, int]:
    """The packs that came after the last clean-up, or else after the one that the mirror was cloned with."""
    own = _own(mirror, "pack/*.pack")
    try:
        old = (mirror / _CLEANED).read_text().split()
    except FileNotFoundError:
        old = [pack.name for pack in sorted(mirror.glob("objects/pack/*.pack"), key=lambda p: p.stat().st_mtime)[:1]]
    return {pack: size for pack, size in own.items() if pack.name not in old}


def _own(mirror: Path, pattern: str) -> dict[Path, int]:
    """The sizes of the files that are not shared with the source."""
    return {path: size for path, (size, links) in _files(mirror, pattern).items() if links == 1}


def _files(mirror: Path, pattern: str) -> dict[Path, tuple[int, int]]:
    found = {}
    for path in (mirror / "objects").glob(pattern):
        with suppress(FileNotFoundError):
            status = path.stat()
            found[path] = status.st_size, status.st_nlink
    return found
