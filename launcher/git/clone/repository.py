"""Makes the repository of a thread's clone, or of a check, from a mirror. It has no files yet."""

import os
from collections.abc import Iterable
from pathlib import Path

from launcher.git.clone.history import lend
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git
from launcher.git.objects import configure, copy_objects, make_empty_copy
from launcher.system.paths import ThreadFolder

_HEADS, _ORIGIN = "refs/heads/", "refs/remotes/origin/"


async def copy_repository(mirror: Checkout, folder: ThreadFolder, commits: Iterable[str]) -> Git:
    """As `git clone` would, with the commits added. It gets no object that they or a branch or a tag do not lead to."""
    git = mirror.git.unconfigured()
    clone = git.at(folder.workspace)
    await make_empty_copy(git, mirror, clone.folder)
    listing = await git.output("for-each-ref", "--format=%(HEAD)%(refname) %(objectname)", "refs/heads", "refs/tags")
    lines = os.fsdecode(listing).split("\n")[:-1]
    refs = dict(line[1:].split(" ") for line in lines)
    held = lend(ThreadFolder(git.folder.parent).history, folder)
    if lacking := {*commits, *refs.values()} - held:
        await copy_objects(git, clone, [*lacking, *(f"^{tip}" for tip in held)], partial=mirror.is_partial)
    _write_refs(clone.folder / ".git", refs, next((line[1:].split(" ")[0] for line in lines if line[0] == "*"), None))
    return clone


def _write_refs(git_dir: Path, refs: dict[str, str], head: str | None) -> None:
    """They go into one file. git would make a file and a log for each, which takes long with many branches."""
    copied = {_as_remote(name): commit for name, commit in refs.items()}
    settings = [("remote.origin.fetch", f"+{_HEADS}*:{_ORIGIN}*")]
    if head:
        copied[head], branch = refs[head], head.removeprefix(_HEADS)
        settings += [(f"branch.{branch}.remote", "origin"), (f"branch.{branch}.merge", head)]
        (git_dir / _ORIGIN).mkdir(parents=True)
        (git_dir / _ORIGIN / "HEAD").write_bytes(os.fsencode(f"ref: {_as_remote(head)}\n"))
    (git_dir / "packed-refs").write_bytes(os.fsencode("".join(f"{copied[name]} {name}\n" for name in sorted(copied))))
    configure(git_dir, settings)


def _as_remote(name: str) -> str:
    return _ORIGIN + name.removeprefix(_HEADS) if name.startswith(_HEADS) else name
