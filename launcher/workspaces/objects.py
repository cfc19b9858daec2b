"""Copies history between repositories without `git fetch`, which fails where a partial clone lacks an object."""

import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO

from launcher.workspaces.checkout import Checkout
from launcher.workspaces.git import Git, config_text

# git accepts missing objects only if some remote promises them. This one leads nowhere, so nothing is ever fetched.
_PROMISE = (
    ("remote.absent.promisor", "true"),
    ("remote.absent.url", "/dev/null"),
    ("remote.absent.skipFetchAll", "true"),
)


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


async def copy_partial_refs(source: Git, mirror: Git, *patterns: str) -> None:
    """Make the mirror's refs under the patterns the same as those of its source, which is a partial clone."""
    wanted, held = await list_refs(source, *patterns), await list_refs(mirror, *patterns)
    if wanted != held:
        await copy_objects(source, mirror, [*wanted.values(), *(f"^{had}" for had in held.values())], partial=True)
        await mirror(
            "update-ref", "--stdin", stdin="".join(f"delete {name}\n" for name in held.keys() - wanted).encode()
        )
        await set_refs(mirror, wanted)
