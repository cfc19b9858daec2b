"""Keeps the person's files and index in agreement with their branch while a landing moves it.

The steps are those of git's own fast-forward:

1. Take git's lock on the index, and write down which commits the move is between.
2. Replace the files, and then the index.
3. Move the branch. This one step decides whether the commit has landed.

The files go first, because a commit from an old index on top of the moved branch would undo the landing. Whatever
ended the steps, and whatever the person has done since, `settle` makes the files follow the HEAD that it finds.
"""

import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import trio

from launcher.contract.phrases import some_of
from launcher.contract.refusal import GitFailed
from launcher.git.changes import Change, changes_between, folders_above, tree_of
from launcher.git.clone.source_checkout import Checkout
from launcher.git.land import obstacles
from launcher.git.land.obstacles import InTheWay
from launcher.git.land.taken_back import read_changes
from launcher.git.land.update_worktree import (
    OURS,
    PLAIN_INDEX,
    Update,
    chosen_filters,
    filters_of,
    remove_stage,
    with_variables,
    without_filters,
)
from launcher.git.mirror.mirror import Mirror

_LOCK_TEXT = b"Mosaic is landing a commit here. If it was stopped, it finishes when it starts again.\n"


@asynccontextmanager
async def one_at_a_time(source: Checkout) -> AsyncIterator[None]:
    """Two projects may share a repository, and neither must settle a move that the other is still making."""
    descriptor = os.open(source.common_dir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for _ in range(200):  # Ten seconds. The queue tries again later.
            with suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await trio.sleep(0.05)
        else:
            raise InTheWay(f"Another landing is under way in {source.git.folder}. This one goes on after it.")
        try:
            yield
        except OSError as error:
            problem = f"Could not update the files of {source.git.folder}: {error}."
            raise GitFailed(f"{problem} Put that right, and land again.") from None
    finally:
        os.close(descriptor)


async def check(folder: Checkout, mirror: Mirror, base: str | None, commit: str) -> None:
    """Raises `InTheWay` unless the files can follow. It changes nothing, and the source need not have the commit."""
    obstacles.check_no_lock(folder.git_dir / "index.lock")
    changes = await changes_between(mirror.git, base, commit)
    if others := filters_of(folder) - {"lfs"}:
        git = without_filters(folder)
        with tempfile.TemporaryDirectory(dir=mirror.git.folder) as scratch:
            objects = str(mirror.git.folder / "objects").replace("\\", "\\\\").replace('"', '\\"')
            ahead = with_variables(
                git, GIT_INDEX_FILE=f"{scratch}/index", GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{objects}"'
            )
            await ahead(*PLAIN_INDEX, "read-tree", "--no-recurse-submodules", commit)
            chosen = [*await chosen_filters(git, changes), *await chosen_filters(ahead, changes, "--cached")]
        if needed := {path: name for path, name in chosen if name in others}:
            raise InTheWay(
                f"These files in {folder.files} need your git filter {some_of(sorted({*needed.values()}))}, and Mosaic "
                f"runs no filter on an agent's work: {some_of([*needed])}. Switch that folder to another branch.",
                needed,
            )
    await _check_files(folder, base, changes)


async def follow(
    folder: Checkout, mirror: Mirror, branch: str, base: str | None, commit: str, move: Callable[[], Awaitable[None]]
) -> None:
    """`move` moves the branch. The source has the commit's objects by now."""
    plan = folder.git_dir / OURS / "plan"
    try:
        if not _lock_index(folder.git_dir):
            raise obstacles.lock_in_the_way(folder.git_dir / "index.lock")
        if await folder.git.maybe("symbolic-ref", "--quiet", "HEAD") != f"refs/heads/{branch}":
            raise InTheWay(f"{folder.files} has just been switched to another branch. Nothing needs to be done.")
        changes = await changes_between(mirror.git, base, commit)
        update = await Update.prepare(folder, base, commit, changes)  # Before the check, so that no edit is missed.
        await _check_files(folder, base, changes)
        plan.with_suffix(".new").write_text(json.dumps({"top": str(folder.git.folder), "base": base, "commit": commit}))
        plan.with_suffix(".new").rename(plan)
        if edited := await update.apply():
            raise _not_committed(folder, edited)
        await move()
        if await folder.git.commit("HEAD") == commit:
            plan.unlink()
    finally:
        with trio.CancelScope(shield=True):
            await _settle_one(folder, folder.git_dir)


async def settle(source: Checkout) -> None:
    """Tidy up after any move that was begun in one of the repository's worktrees."""
    for git_dir in source.git_dirs():
        if (git_dir / OURS).exists():
            await _settle_one(source, git_dir)


async def catch_up(folder: Checkout, base: str | None, commit: str) -> list[str]:
    """For a folder that was switched to the branch as that moved, and may have the files of `base`.

    Returns the files that could not follow, because the person has edited them.
    """
    obstacles.check_nothing_under_way(folder)
    git = without_filters(folder)
    moved = await read_changes(git, base, commit) or {}
    if not moved.keys() & await obstacles.staged_paths(git, "HEAD"):
        return []
    try:
        if not _lock_index(folder.git_dir):
            raise obstacles.lock_in_the_way(folder.git_dir / "index.lock")
        as_before = moved.keys() - obstacles.touching(moved, await obstacles.staged_paths(git, base))
        return await _follow_head(folder, base, as_before)
    finally:
        with trio.CancelScope(shield=True):
            await _settle_one(folder, folder.git_dir)


async def _settle_one(source: Checkout, git_dir: Path) -> None:
    ours = git_dir / OURS
    try:
        if (ours / "plan").exists():
            plan = json.loads((ours / "plan").read_text())
            if os.path.isdir(plan["top"]):
                git = source.git.at(Path(plan["top"]))
                if not _lock_index(git_dir):
                    raise obstacles.lock_in_the_way(git_dir / "index.lock")
                if moved := await read_changes(git, plan["base"], plan["commit"]):
                    for side in (plan["base"], plan["commit"]):
                        await _follow_head(await Checkout.read(git), side, moved.keys())
            (ours / "plan").unlink()
    finally:
        if _is_our_lock(git_dir):
            (git_dir / "index.lock").unlink()
    remove_stage(git_dir)
    shutil.rmtree(ours, ignore_errors=True)


async def _follow_head(folder: Checkout, old: str | None, paths: Collection[str]) -> list[str]:
    """Each of the paths that is as in the commit `old` becomes what HEAD has, which loses nothing."""
    git = without_filters(folder)
    head = await tree_of(git, await git.commit("HEAD"))
    if not (changes := {path: each for path, each in (await changes_between(git, old, head)).items() if path in paths}):
        return []
    update = await Update.prepare(folder, old, head, changes)
    edited = obstacles.touching(changes, await obstacles.edited_files(folder, git, changes))
    return await update.keeping(edited).apply()


def _lock_index(git_dir: Path) -> bool:
    """The lock comes into being with its text, so that even after a kill it can be told from one of git's."""
    if _is_our_lock(git_dir):
        return True
    (git_dir / OURS).mkdir(exist_ok=True)
    (git_dir / OURS / "lock").write_bytes(_LOCK_TEXT)
    try:
        os.link(git_dir / OURS / "lock", git_dir / "index.lock")
    except FileExistsError:
        return False
    return True


def _is_our_lock(git_dir: Path) -> bool:
    with suppress(FileNotFoundError), (git_dir / "index.lock").open("rb") as lock:
        return lock.read(len(_LOCK_TEXT)) == _LOCK_TEXT
    return False


async def _check_files(folder: Checkout, base: str | None, changes: dict[str, Change]) -> None:
    obstacles.check_nothing_under_way(folder)
    if files := await obstacles.own_work(folder, without_filters(folder), base, changes):
        raise _not_committed(folder, files)
    top = folder.git.folder
    for above in {"", *(above for path in changes for above in folders_above(path))}:
        if os.path.isdir(top / above) and not os.access(top / above, os.W_OK | os.X_OK):
            raise InTheWay(f"{top / above} cannot be written. Change its permissions.", [above] if above else [])


def _not_committed(folder: Checkout, files: list[str]) -> InTheWay:
    return InTheWay(
        f"Landing would overwrite files of yours in {folder.files} that are not committed: {some_of(files)}. "
        "Commit them, stash them or move them away, or switch that folder to another branch.",
        files,
    )
