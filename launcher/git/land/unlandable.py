"""Finds changes that merge cleanly, and yet would leave a branch that is broken or unsafe."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from launcher.contract.phrases import some_of
from launcher.git.changes import ABSENT, SUBMODULE, SYMLINK, Change
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import GitExited, is_local
from launcher.git.mirror.mirror import Mirror

# git also refuses the names that Windows would take for `.git`.
_RESERVED = re.compile(r"(^|/)\.{0,2}(/|$)|(^|[/\\])(\.git|git~1)[. ]*([/\\:]|$)", re.IGNORECASE)
_NAME_BYTES, _PATH_BYTES = 255, 3000


async def find_unlandable(mirror: Mirror, commit: str, changes: Mapping[str, Change]) -> tuple[str, list[str]] | None:
    """The problem, in words for the author, and the paths that have it."""
    if paths := [path for path, change in changes.items() if _is_refused(path, change.new_mode)]:
        return f"git cannot check out these paths: {some_of(paths)}. Take them out of the commits.", paths
    if ".lfsconfig" in changes and not is_local(mirror.source):
        return (
            "A change to .lfsconfig cannot land, because it chooses the server that the host sends Git LFS files to. "
            "Take it out of the commits, and leave it to a person."
        ), [".lfsconfig"]
    known = {change.old for change in changes.values()}  # A submodule that only moves keeps its commit.
    links = {path: each.new for path, each in changes.items() if each.new_mode == SUBMODULE and each.new not in known}
    if paths := [path for path, linked in links.items() if not await _source_has(mirror, commit, path, linked)]:
        return (
            f"These submodules point to commits that the source's own copies lack: {some_of(paths)}. Landing does not "
            "deliver a submodule's commits. Take those changes out of the commits, and leave them to a person."
        ), paths
    return None


def _is_refused(path: str, mode: str) -> bool:
    if mode == ABSENT:
        return False
    names = os.fsencode(path).split(b"/")
    is_too_long = max(map(len, names)) > _NAME_BYTES or len(os.fsencode(path)) > _PATH_BYTES
    return is_too_long or bool(_RESERVED.search(path)) or (mode == SYMLINK and names[-1].lower() == b".gitmodules")


async def _source_has(mirror: Mirror, commit: str, path: str, linked: str) -> bool:
    if not is_local(mirror.source):
        return False
    source = await Checkout.read(mirror.git.at(Path(mirror.source)))
    places = [source.files / path / ".git"] if source.files else []
    with suppress(GitExited):  # There is no .gitmodules, or it cannot be read.
        for entry in await mirror.git.names("config", "-z", "--list", "--blob", f"{commit}:.gitmodules"):
            if named := re.fullmatch(rf"submodule\.(.+)\.path\n{re.escape(path)}", entry):
                places.append(source.git_dir / f"modules/{named[1]}")
    for place in places:
        # An agent chose these names, so neither `..` nor a symlink may lead to some other repository on the host.
        if os.path.isdir(place) and Path(os.path.realpath(place)) == place:
            with suppress(GitExited):
                asked = ("rev-list", "--no-walk", "--missing=allow-any", "--ignore-missing", linked)
                if await source.git(f"--git-dir={place}", f"--work-tree={place}", *asked):
                    return True
    return False
