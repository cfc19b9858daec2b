"""The host's side of `export.sh`, which reads a clone in a sandbox. All that it prints is untrusted."""

import io
import re
import tempfile
import zlib
from functools import partial
from pathlib import Path
from typing import IO, Literal

import trio

from launcher.contract.refusal import GitFailed, Refusal
from launcher.git.git import Git
from launcher.git.lfs import InSandbox
from launcher.git.mirror import packs
from launcher.git.objects import is_partial
from launcher.system.waiting import side_by_side

_PARTS = ("files.sh", "export_changes.sh", "export_submodules.sh", "export.sh")
_SCRIPT = "".join(Path(__file__).with_name(name).read_text() for name in _PARTS)
_INDEX = "export-index.zlib"
"""In the mirror: what one export leaves for the next. The host only stores it, and can do without it."""
_BYTE_FOR_BYTE_INDEX = "checkpoint-index.zlib"
"""The same from a checkpoint. That cannot use the other, in which a file with other line ends passes for unchanged."""
_INDEX_BYTES = 256 << 20
"""Enough for two million files."""


async def take_export(mirror: Git, in_sandbox: InSandbox, wanted: Literal["commits", "files", "whole"]) -> str | None:
    """Returns the commit that leads to all the work, or None if the clone has no repository any more."""
    ours_first = ("--sort=-refname", "--count=2000", "refs/mosaic", "refs/heads")
    known = {*(await mirror("for-each-ref", "--format=%(objectname)", *ours_first)).split()}
    own_index = mirror.folder / (_BYTE_FOR_BYTE_INDEX if wanted == "whole" else _INDEX)
    usable = [] if wanted == "commits" else [own_index, mirror.folder / _BYTE_FOR_BYTE_INDEX]
    last_index = await trio.to_thread.run_sync(_read_newest, usable)
    with tempfile.TemporaryFile(dir=mirror.folder, buffering=0) as export:
        try:
            await in_sandbox(["/bin/sh", "-c", _SCRIPT, "export", wanted, *known], export, stdin=io.BytesIO(last_index))
        except Refusal as refusal:
            raise GitFailed(f"Could not read the clone: {refusal}") from None
        export.seek(0)
        if (line := export.readline(100)) == b"no repository\n":
            return None
        if not (named := re.fullmatch(rb"([0-9a-f]{40}|[0-9a-f]{64}) (\d{1,12})\n", line)):
            raise GitFailed("The workspace's export named no commit.")
        commit, size = named[1].decode(), int(named[2])
        index = export.read(size) if size <= _INDEX_BYTES else b""
        export.seek(len(line) + size)
        await side_by_side([partial(_check_and_keep, mirror, export, commit), partial(_keep_index, own_index, index)])
    return commit


async def _check_and_keep(mirror: Git, pack: IO[bytes], commit: str) -> None:
    """A bare pack stands in for a bundle, whose objects git checks only from 2.46 on."""
    index_pack = ("-c", "core.fsync=none", "index-pack", "--stdin")  # The quarantine syncs what it keeps.
    async with packs.quarantine(mirror) as git:
        if is_partial(git.folder):  # --strict would also ask for the objects that the source never had.
            await git(*index_pack, "--fsck-objects", stdin=pack)
            await git("rev-list", "--quiet", "--objects", "--missing=allow-promisor", commit, "--not", "--all")
        else:
            await git(*index_pack, "--strict", stdin=pack)


async def _keep_index(file: Path, index: bytes) -> None:
    if index:
        packed = await trio.to_thread.run_sync(zlib.compress, index, zlib.Z_BEST_SPEED)
        file.write_bytes(packed)


def _read_newest(indexes: list[Path]) -> bytes:
    newest = max(filter(Path.exists, indexes), key=lambda file: file.stat().st_mtime_ns, default=None)
    try:
        return zlib.decompress(newest.read_bytes()) if newest else b""
    except zlib.error:  # A kill or a full disk may have cut it short.
        return b""
