"""Copies history between repositories without `git fetch`, which fails where a partial clone lacks an object."""

import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import IO

from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git, config_text

# git accepts missing objects only if some remote promises them. This one leads nowhere, so nothing is ever fetched.
_PROMISE = (
    ("remote.absent.promisor", "true"),
    ("remote.absent.url", "/dev/null"),
    ("remote.absent.skipFetchAll", "true"),
)
_KEPT_FOR = "mosaic gives "


def configure(git_dir: Path, settings: Iterable[tuple[str, str]]) -> None:
    with (git_dir / "config").open("ab") as file:
        file.write(config_text(settings))


def is_partial(git_dir: Path) -> bool:
    """For a repository that `make_empty_copy` may have made."""
    return config_text(_PROMISE) in (git_dir / "config").read_bytes()


async def make_empty_copy(git: Git, original: Checkout, folder: Path, *, bare: bool = False) -> None:
    """A repository that can take the original's objects, with the same gaps in its history."""
    kind = ("--bare", "--template=") if bare else ()
    await git("init", "--quiet", *kind, f"--object-format={original.object_format}", "--", folder)
    git_dir = folder if bare else folder / ".git"
    if (original.common_dir / "shallow").exists():
        shutil.copyfile(original.common_dir / "shallow", git_dir / "shallow")
    if original.is_partial:
        configure(git_dir, _PROMISE)


async def list_refs(git: Git, *patterns: str) -> dict[str, str]:
    lines = await git("for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    return dict(line.split(" ") for line in lines.split("\n") if line)


async def set_refs(git: Git, refs: Mapping[str, str]) -> None:
    await git("update-ref", "--stdin", stdin="".join(f"update {name} {to}\n" for name, to in refs.items()).encode())


async def write_pack(git: Git, revisions: Iterable[str], pack: IO[bytes]) -> None:
    """Pack the objects that the revisions lead to and that are there. `^` marks a commit that the receiver has."""
    wanted = "".join(f"{revision}\n" for revision in revisions).encode()
    with tempfile.TemporaryFile() as listing:
        options = ("--objects", "--missing=allow-any", "--ignore-missing", "--stdin")
        await git.output("rev-list", *options, stdin=wanted, stdout=listing)
        listing.seek(0)
        await git.output("pack-objects", "--quiet", "--stdout", stdin=listing, stdout=pack)
    pack.seek(0)


async def copy_objects(giver: Git, taker: Git, revisions: Iterable[str], *, partial: bool) -> None:
    with tempfile.TemporaryFile(dir=taker.folder, buffering=0) as pack:
        await write_pack(giver, revisions, pack)
        await taker("index-pack", "--stdin", *["--promisor"] * partial, stdin=pack)


@asynccontextmanager
async def giving(mirror: Git, taker: Checkout, commit: str, held: Iterable[str | None]) -> AsyncIterator[None]:
    """Give a repository of the person's the commit's objects, for the block to point a ref at.

    They come in a pack that is marked to be kept. Otherwise a `git gc --prune=now` that has begun before the ref was
    set would delete them, even afterwards.
    """
    try:
        with tempfile.TemporaryFile(dir=mirror.folder, buffering=0) as pack:
            await write_pack(mirror, [commit, *(f"^{each}" for each in held if each)], pack)
            await taker.git("index-pack", "--stdin", f"--keep={_KEPT_FOR}{commit}", stdin=pack)
        if (mirror.folder / "shallow").exists():  # The taker may lack what is under the mirror's history too.
            await taker.git("rev-list", "--quiet", commit, "--not", "--all")
        yield
    finally:
        release(taker, commit)


def release(taker: Checkout, commit: str) -> None:
    """Take the mark off the pack in which the commit was given."""
    for mark in (taker.common_dir / "objects/pack").glob("*.keep"):
        with suppress(FileNotFoundError):
            if mark.read_bytes().strip() == f"{_KEPT_FOR}{commit}".encode():
                mark.unlink()


async def fetch_missing_files(source: Git, mirror: Git, commit: str) -> None:
    """Have a source that is a partial clone fetch the commit's files that the mirror lacks, and copy them."""
    listing = await mirror("rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=print", commit)
    if missing := "".join(f"{line[1:]}\n" for line in listing.split("\n") if line.startswith("?")):
        with tempfile.TemporaryFile(dir=mirror.folder, buffering=0) as pack:
            await source.output("pack-objects", "--quiet", "--stdout", stdin=missing.encode(), stdout=pack)
            pack.seek(0)
            await mirror("index-pack", "--stdin", "--promisor", stdin=pack)


async def copy_partial_refs(source: Git, mirror: Git, *patterns: str) -> None:
    """Make the mirror's refs under the patterns the same as those of its source, which is a partial clone."""
    wanted, held = await list_refs(source, *patterns), await list_refs(mirror, *patterns)
    if wanted != held:
        await copy_objects(source, mirror, [*wanted.values(), *(f"^{had}" for had in held.values())], partial=True)
        await mirror(
            "update-ref", "--stdin", stdin="".join(f"delete {name}\n" for name in held.keys() - wanted).encode()
        )
        await set_refs(mirror, wanted)
