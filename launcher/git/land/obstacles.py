"""Finds what keeps a branch from moving in the person's repository. Nothing here changes anything there."""

import hashlib
import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import trio

from launcher.git import lfs
from launcher.git.changes import ABSENT, EXECUTABLE, SUBMODULE, SYMLINK, Change, folders_above, tree_of
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git

_UNDER_WAY = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase or `git am`",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_START": "bisect",
}
# A rebase or a bisect detaches HEAD, and keeps the name of the branch that it will go back to in one of these.
_RETURNS_TO = ("rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name", "BISECT_START")


class InTheWay(Exception):
    """The branch cannot move for now. The message says why, and what the person can do."""

    def __init__(self, message: str, files: Iterable[str] = ()) -> None:
        super().__init__(os.fsencode(message).decode(errors="replace"))
        self.files = list(files)
        """The paths that are in the way. Without any, no other commit could land either."""


def lock_in_the_way(lock: Path) -> InTheWay:
    return InTheWay(f"git holds the lock {lock}. If no git command is running there, delete that file.")


def check_no_lock(lock: Path) -> None:
    if os.path.lexists(lock):
        raise lock_in_the_way(lock)


def check_nothing_under_way(folder: Checkout) -> None:
    for name, operation in _UNDER_WAY.items():
        if (folder.git_dir / name).exists():
            raise InTheWay(f"A {operation} is under way in {folder.files}. Finish it or abort it.")
    check_no_lock(folder.git_dir / "HEAD.lock")


async def folder_on(source: Checkout, branch: str) -> Checkout | None:
    """The worktree that has the branch checked out."""
    ref = f"refs/heads/{branch}"
    for git_dir in source.git_dirs():
        for name in _RETURNS_TO:
            if {ref, branch} & set(os.fsdecode(source.content(git_dir / name)).split()):
                operation = _UNDER_WAY[name.partition("/")[0]]
                raise InTheWay(f"A {operation} of {branch} is under way in {git_dir}. Finish it or abort it.")
    listing = os.fsdecode(await source.git.output("worktree", "list", "--porcelain", "-z"))
    places = [
        Path(lines[0].removeprefix("worktree "))
        for lines in (entry.split("\0") for entry in listing.split("\0\0"))
        if f"branch {ref}" in lines and not any(line.startswith("prunable") for line in lines)
    ]
    if not places:
        return None
    if len(places) > 1:
        raise InTheWay(f"{branch} is checked out in both {places[0]} and {places[1]}. Switch one to another branch.")
    # git lists the wrong folder for a repository whose `.git` is elsewhere, such as a submodule.
    if source.files and await source.git.maybe("symbolic-ref", "--quiet", "HEAD") == ref:
        return source
    if os.path.lexists(places[0] / ".git"):
        folder = await Checkout.read(source.git.at(places[0]))
        if folder.files and folder.common_dir == source.common_dir:
            return folder
    raise InTheWay(
        f"{branch} is checked out in {places[0]}, which is not there. Bring it back, or remove the worktree."
    )


def look_at(top: Path, path: str) -> os.stat_result | None:
    """What is at that path. No symlink is followed on the way to it."""
    with suppress(FileNotFoundError):
        if all(stat.S_ISDIR(os.lstat(top / folder).st_mode) for folder in folders_above(path)):
            return os.lstat(top / path)
    return None


async def staged_paths(git: Git, base: str | None) -> set[str]:
    options = ("--cached", "-z", "--name-only", "--no-renames", "--ignore-submodules=none")
    return set(await git.names("diff-index", *options, await tree_of(git, base), "--"))


def touching(paths: Iterable[str], others: Iterable[str]) -> set[str]:
    """Those of the paths that are among the others, or above or below one of them."""
    others = set(others)
    around = others | {folder for other in others for folder in folders_above(other)}
    return {path for path in paths if path in around or not others.isdisjoint(folders_above(path))}


async def own_work(folder: Checkout, git: Git, base: str | None, changes: Mapping[str, Change]) -> list[str]:
    """The person's staged, changed, untracked and ignored files that the changes would overwrite.

    The files themselves are read, because the index may be told to take a changed one for unchanged.
    """
    return sorted(touching(await staged_paths(git, base), changes) or await edited_files(folder, git, changes))


async def edited_files(folder: Checkout, git: Git, changes: Mapping[str, Change]) -> set[str]:
    """The files in the way of the changes that are not as they were before them."""
    strangers, tracked = await trio.to_thread.run_sync(_survey, git.folder, changes)
    return strangers | await _changed(folder, git, {path: changes[path] for path in tracked})


def _survey(top: Path, changes: Mapping[str, Change]) -> tuple[set[str], list[str]]:
    """Returns the files that git does not know and that are in the way, and the known ones that are to be replaced."""
    strangers, tracked = set(), []
    for path, change in changes.items():
        if not (found := look_at(top, path)):
            for above in folders_above(path):
                if above not in changes and (there := look_at(top, above)) and not stat.S_ISDIR(there.st_mode):
                    strangers.add(above)
        elif not stat.S_ISDIR(found.st_mode):
            if change.old_mode in (ABSENT, SUBMODULE):
                strangers.add(path)
            else:
                tracked.append(path)
        elif change.new_mode not in (ABSENT, SUBMODULE):  # A file is to take a folder's place.
            strangers.update(filter(None, [_stranger_within(top, path, changes)]))
    return strangers, tracked


def _stranger_within(top: Path, folder: str, changes: Mapping[str, Change]) -> str | None:
    for entry in list(os.scandir(top / folder)):
        path = f"{folder}/{entry.name}"
        if entry.is_dir(follow_symlinks=False):
            if found := _stranger_within(top, path, changes):
                return found
        elif path not in changes:
            return path
    return None


async def _changed(folder: Checkout, git: Git, files: Mapping[str, Change]) -> set[str]:
    """Those of the files that are not as they were committed."""
    changed: set[str] = set()
    unlike: list[str] = []
    has_modes = folder.get("core.filemode") is None or folder.is_on("core.filemode")
    has_symlinks = folder.get("core.symlinks") is None or folder.is_on("core.symlinks")
    for path, change in files.items():
        mode = os.lstat(git.folder / path).st_mode
        if change.old_mode == SYMLINK and has_symlinks:
            is_same_kind = stat.S_ISLNK(mode)
        else:
            is_executable = bool(mode & stat.S_IXUSR)
            is_same_kind = stat.S_ISREG(mode) and (not has_modes or is_executable == (change.old_mode == EXECUTABLE))
        if not is_same_kind:
            changed.add(path)
        elif await trio.to_thread.run_sync(_blob_name, git.folder / path, folder.object_format) != change.old:
            (changed.add if stat.S_ISLNK(mode) else unlike.append)(path)
    for path in unlike:  # It may be what git makes of the committed file: with other line ends, or from Git LFS.
        old = files[path].old
        if await git("hash-object", "--", path) != old and not await _is_filled_in(git, old, git.folder / path):
            changed.add(path)
    return changed


def _blob_name(file: Path, algorithm: str) -> str:
    if file.is_symlink():
        target = os.readlink(bytes(file))
        return hashlib.new(algorithm, b"blob %d\0%s" % (len(target), target)).hexdigest()
    with file.open("rb") as content:
        header = b"blob %d\0" % os.fstat(content.fileno()).st_size
        return hashlib.file_digest(content, lambda: hashlib.new(algorithm, header)).hexdigest()


async def _is_filled_in(git: Git, blob: str, file: Path) -> bool:
    if int(await git("cat-file", "-s", blob)) >= lfs.POINTER_BYTES:
        return False
    pointer = lfs.Pointer.parse(await git.output("cat-file", "blob", blob))
    return bool(pointer and await trio.to_thread.run_sync(pointer.stands_for, file))
