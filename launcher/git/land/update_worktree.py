"""Takes some of the person's files, and their entries in the index, from one commit to another. No filter runs.

The caller holds git's lock on the index.
"""

import os
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from launcher.git import lfs
from launcher.git.changes import ABSENT, SUBMODULE, Change, folders_above, tree_of
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git
from launcher.git.land import obstacles
from launcher.git.land.obstacles import look_at

OURS = "mosaic-landing"
"""In a worktree's git folder, while a move is not settled. It holds the plan and the new files."""
_FULL_INDEX = ("-c", "index.sparse=false")
"""A sparse index has one entry for a whole folder, and `update-index` does not keep that one up to date."""
PLAIN_INDEX = (*_FULL_INDEX, "-c", "core.splitIndex=false")


@dataclass(frozen=True)
class Update:
    folder: Checkout
    old: str | None
    changes: dict[str, Change]
    stage: Path
    """The folder with the new files."""
    seen: dict[str, str | None]
    """How each path looked before it was searched for the person's work. A file that looks different is kept."""

    @classmethod
    async def prepare(cls, folder: Checkout, old: str | None, new: str, changes: dict[str, Change]) -> "Update":
        stage = await _stage(folder, old, new, changes)
        return cls(folder, old, changes, stage, {path: looks(folder.git.folder, path) for path in changes})

    def keeping(self, paths: Iterable[str]) -> "Update":
        return replace(self, seen=self.seen | dict.fromkeys(paths))

    async def apply(self) -> list[str]:
        """Returns the files that it has not replaced. An entry that the person has staged stays as it is."""
        changed = (path for path, change in self.changes.items() if change.new_mode != ABSENT)
        outside_sparse = {path for path in changed if not look_at(self.stage, path)}
        kept = await trio.to_thread.run_sync(self._move_files, outside_sparse)
        await self._update_index(outside_sparse)
        return kept

    def _move_files(self, outside_sparse: set[str]) -> list[str]:
        top, stage, changes = self.folder.git.folder, self.stage, self.changes
        kept = []
        for path in outside_sparse | {path for path, each in changes.items() if each.new_mode in (ABSENT, SUBMODULE)}:
            if present := looks(top, path):
                if present == self.seen[path]:
                    (top / path).unlink()
                else:
                    kept.append(path)
            if changes[path].new_mode != SUBMODULE:
                for emptied in (path, *reversed(folders_above(path))):
                    if look_at(top, emptied):
                        with suppress(OSError):
                            (top / emptied).rmdir()
        for path, change in changes.items():
            if change.new_mode == ABSENT or path in outside_sparse:
                continue
            if change.new_mode == SUBMODULE:
                _make_folders(top, [*folders_above(path), path])
            elif _make_folders(top, folders_above(path)) and self._make_way(path):
                (stage / path).rename(top / path)
            else:
                kept.append(path)
        return kept

    def _make_way(self, path: str) -> bool:
        """Returns whether the path is free, or holds a file that may be replaced."""
        top = self.folder.git.folder
        if (found := look_at(top, path)) and stat.S_ISDIR(found.st_mode):
            for inner, _, _ in os.walk(top / path, topdown=False):
                with suppress(OSError):
                    os.rmdir(inner)
        return not look_at(top, path) or bool(self.seen[path] and looks(top, path) == self.seen[path])

    async def _update_index(self, outside_sparse: set[str]) -> None:
        folder = await Checkout.read(self.folder.git)  # Again, because the person's config may include a new file.
        git = without_filters(folder)
        staged = obstacles.touching(self.changes, await obstacles.staged_paths(git, self.old))
        changes = {path: change for path, change in self.changes.items() if path not in staged}
        index, copy = folder.git_dir / "index", folder.git_dir / OURS / "index"
        for stale in (copy, copy.with_suffix(".lock")):
            stale.unlink(missing_ok=True)
        if index.exists():
            shutil.copy2(index, copy)  # git compares the time of the index with that of each file.
        git = with_variables(git, GIT_INDEX_FILE=str(copy))
        removed_first = sorted(changes.items(), key=lambda item: item[1].new_mode != ABSENT)
        entries = (f"{change.new_mode} {change.new}\t{path}" for path, change in removed_first)
        await git(*_FULL_INDEX, "update-index", "-z", "--index-info", stdin=_joined(entries))
        if skipped := outside_sparse - staged:
            await git(*_FULL_INDEX, "update-index", "-z", "--skip-worktree", "--stdin", stdin=_joined(skipped))
        await git.maybe("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
        if copy.exists():
            copy.rename(index)


def remove_stage(git_dir: Path) -> None:
    ours = git_dir / OURS
    if (ours / "files").is_symlink():
        shutil.rmtree((ours / "files").readlink(), ignore_errors=True)
        (ours / "files").unlink()
    shutil.rmtree(ours / "files", ignore_errors=True)
    for scratch in ours.glob("scratch*"):
        scratch.unlink()


async def _stage(folder: Checkout, old: str | None, new: str, changes: dict[str, Change]) -> Path:
    """Have git check out the changed files into an empty folder, with the person's line ends and sparse patterns."""
    ours, top = folder.git_dir / OURS, folder.git.folder
    remove_stage(folder.git_dir)
    stage = ours / "files"
    if ours.stat().st_dev != top.stat().st_dev:  # A file cannot be renamed from one file system to another.
        stage.symlink_to(top / f".{OURS}-{os.urandom(8).hex()}")
        stage = stage.readlink()
    stage.mkdir()
    places = {"GIT_DIR": str(folder.git_dir), "GIT_WORK_TREE": str(stage), "GIT_INDEX_FILE": str(ours / "scratch")}
    git = with_variables(without_filters(folder).at(stage), **places)
    old = await tree_of(git, old)
    await git(*PLAIN_INDEX, "read-tree", "--no-recurse-submodules", old)
    await git(*PLAIN_INDEX, "read-tree", "--no-recurse-submodules", "-m", "-u", old, new)
    smudge = folder.get("filter.lfs.process") or folder.get("filter.lfs.smudge")
    if smudge and "--skip" not in smudge:
        for path, name in await chosen_filters(git, changes, "--cached"):
            found = look_at(stage, path)
            if name == "lfs" and found and stat.S_ISREG(found.st_mode) and found.st_size < lfs.POINTER_BYTES:
                pointer = lfs.Pointer.parse((stage / path).read_bytes().replace(b"\r\n", b"\n"))
                if pointer and (content := pointer.within(folder.lfs_store)).is_file():
                    await trio.to_thread.run_sync(shutil.copyfile, content, stage / path)
    return stage


def _make_folders(top: Path, folders: list[str]) -> bool:
    """Returns False if something else is in the place of one."""
    for folder in folders:
        with suppress(FileExistsError):
            (top / folder).mkdir()
        if not stat.S_ISDIR(os.lstat(top / folder).st_mode):
            return False
    return True


def looks(top: Path, path: str) -> str | None:
    """Any edit of the file changes this. None for a folder, or if nothing is there."""
    if not (found := look_at(top, path)) or stat.S_ISDIR(found.st_mode):
        return None
    return f"{found.st_mode} {found.st_ino} {found.st_size} {found.st_mtime_ns}"


def filters_of(folder: Checkout) -> set[str]:
    keys = (setting.key.removeprefix("filter.") for setting in folder.settings if setting.key.startswith("filter."))
    return {key.rpartition(".")[0] for key in keys if "." in key}


def without_filters(folder: Checkout) -> Git:
    """An agent's `.gitattributes` could choose a filter whose program lies among the files that it has written."""
    keys = [f"filter.{name}.{key}" for name in filters_of(folder) for key in ("clean", "smudge", "process", "required")]
    first = int(folder.git.environment.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(keys)), "GIT_CONFIG_PARAMETERS": ""}
    for number, key in enumerate(keys, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return with_variables(folder.git, **variables)


async def chosen_filters(git: Git, paths: Iterable[str], *options: str) -> list[tuple[str, str]]:
    """Each path with the value of its `filter` attribute."""
    answer = await git.output("check-attr", *options, "-z", "--stdin", "filter", stdin=_joined(paths))
    words = os.fsdecode(answer).split("\0")[:-1]
    return list(zip(words[::3], words[2::3], strict=True))


def with_variables(git: Git, **variables: str) -> Git:
    return replace(git, extra={**git.extra, **variables})


def _joined(entries: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{entry}\0" for entry in entries))
