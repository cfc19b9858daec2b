"""Makes the person's files and index follow their branch, as in a fast-forward, but without running any filter.

The steps come in an order that never has to be undone:

1. Take git's lock on the index, so that nobody can commit from the old index onto the new tip.
2. Write the new files to a folder of our own, and then a plan that names them.
3. Move the branch. This one step decides whether the commit has landed.
4. Rename each file into its place, replace the index, and give the lock back.

Whatever ended the steps, `settle` does the last one if the branch has moved, and otherwise only tidies up.
"""

import fcntl
import json
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import trio

from launcher.contract.refusal import Code, Refusal
from launcher.workspaces import lfs, obstacles
from launcher.workspaces.changes import ABSENT, SUBMODULE, Change, changes_between, folders_above, tree_of
from launcher.workspaces.checkout import Checkout
from launcher.workspaces.furnishing import some_of
from launcher.workspaces.git import Git
from launcher.workspaces.mirror import Mirror
from launcher.workspaces.obstacles import InTheWay, look_at

_OURS = "mosaic-landing"
"""In a worktree's git folder, while a move is not settled. It holds the plan and the new files."""
_LOCK_TEXT = b"Mosaic is landing a commit here. If it was stopped, it finishes when it starts again.\n"
_FULL_INDEX = ("-c", "index.sparse=false")
"""A sparse index has one entry for a whole folder, and `update-index` does not keep that one up to date."""
_PLAIN_INDEX = (*_FULL_INDEX, "-c", "core.splitIndex=false")


@dataclass(frozen=True)
class _Plan:
    top: str
    stage: str
    """The folder with the new files. Those that are gone from it are in their places."""
    base: str | None
    commit: str
    seen: dict[str, str | None]
    """How each changed path looked when it was found to hold no work of the person's."""
    left_out: list[str]
    """The changed files that are outside a sparse checkout."""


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
            raise Refusal(Code.GIT_FAILED, f"{problem} Put that right, and land again.") from None
    finally:
        os.close(descriptor)


async def check(folder: Checkout, mirror: Mirror, base: str | None, commit: str) -> None:
    """Raises `InTheWay` unless the files can follow. It changes nothing, and the source need not have the commit."""
    obstacles.check_no_lock(folder.git_dir / "index.lock")
    changes = await changes_between(mirror.git, base, commit)
    if others := _filters(folder) - {"lfs"}:
        git = _without_filters(folder)
        with tempfile.TemporaryDirectory(dir=mirror.git.folder) as scratch:
            objects = str(mirror.git.folder / "objects").replace("\\", "\\\\").replace('"', '\\"')
            ahead = _with(git, GIT_INDEX_FILE=f"{scratch}/index", GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{objects}"')
            await ahead(*_PLAIN_INDEX, "read-tree", "--no-recurse-submodules", commit)
            chosen = [*await _chosen_filters(git, changes), *await _chosen_filters(ahead, changes, "--cached")]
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
    try:
        if not _lock_index(folder.git_dir):
            raise obstacles.lock_in_the_way(folder.git_dir / "index.lock")
        if await folder.git.maybe("symbolic-ref", "--quiet", "HEAD") != f"refs/heads/{branch}":
            raise InTheWay(f"{folder.files} has just been switched to another branch. Nothing needs to be done.")
        changes = await changes_between(mirror.git, base, commit)
        top, stage = folder.git.folder, await _stage(folder, base, commit, changes)
        seen = {path: _looks(top, path) for path in changes}  # Before the check, so that no later edit is missed.
        await _check_files(folder, base, changes)
        left_out = [path for path, change in changes.items() if change.new_mode != ABSENT and not look_at(stage, path)]
        plan = _Plan(str(top), str(stage), base, commit, seen, left_out)
        (folder.git_dir / _OURS / "plan.new").write_text(json.dumps(asdict(plan)))
        (folder.git_dir / _OURS / "plan.new").rename(folder.git_dir / _OURS / "plan")
        await move()
    finally:
        with trio.CancelScope(shield=True):
            await _settle_one(folder.git, folder.git_dir)


async def settle(source: Checkout) -> None:
    """Finish or drop any move that was begun in one of the repository's worktrees."""
    for git_dir in source.git_dirs():
        if (git_dir / _OURS).exists():
            await _settle_one(source.git, git_dir)


async def _settle_one(git: Git, git_dir: Path) -> None:
    ours = git_dir / _OURS
    try:
        if (ours / "plan").exists():
            plan = _Plan(**json.loads((ours / "plan").read_text()))
            # At any other commit, either the branch never moved or the person has gone on from the files as they are.
            if os.path.isdir(plan.top) and await git.at(Path(plan.top)).commit("HEAD") == plan.commit:
                if not _lock_index(git_dir):
                    raise obstacles.lock_in_the_way(git_dir / "index.lock")
                await _finish(git.at(Path(plan.top)), plan)
            (ours / "plan").unlink()
    finally:
        if _is_our_lock(git_dir):
            (git_dir / "index.lock").unlink()
    if (ours / "files").is_symlink():
        shutil.rmtree((ours / "files").readlink(), ignore_errors=True)
    shutil.rmtree(ours, ignore_errors=True)


def _lock_index(git_dir: Path) -> bool:
    """The lock comes into being with its text, so that even after a kill it can be told from one of git's."""
    if _is_our_lock(git_dir):
        return True
    (git_dir / _OURS).mkdir(exist_ok=True)
    (git_dir / _OURS / "lock").write_bytes(_LOCK_TEXT)
    try:
        os.link(git_dir / _OURS / "lock", git_dir / "index.lock")
    except FileExistsError:
        return False
    return True


def _is_our_lock(git_dir: Path) -> bool:
    with suppress(FileNotFoundError), (git_dir / "index.lock").open("rb") as lock:
        return lock.read(len(_LOCK_TEXT)) == _LOCK_TEXT
    return False


async def _check_files(folder: Checkout, base: str | None, changes: dict[str, Change]) -> None:
    obstacles.check_nothing_under_way(folder)
    if files := await obstacles.own_work(folder, _without_filters(folder), base, changes):
        raise InTheWay(
            f"Landing would overwrite files of yours in {folder.files} that are not committed: {some_of(files)}. "
            "Commit them, stash them or move them away, or switch that folder to another branch.",
            files,
        )
    top = folder.git.folder
    for above in {"", *(above for path in changes for above in folders_above(path))}:
        if os.path.isdir(top / above) and not os.access(top / above, os.W_OK | os.X_OK):
            raise InTheWay(f"{top / above} cannot be written. Change its permissions.", [above] if above else [])


async def _stage(folder: Checkout, base: str | None, commit: str, changes: dict[str, Change]) -> Path:
    """Have git check out the changed files into an empty folder, with the person's line ends and sparse patterns."""
    ours, top = folder.git_dir / _OURS, folder.git.folder
    stage = ours / "files"
    if ours.stat().st_dev != top.stat().st_dev:  # A file cannot be renamed from one file system to another.
        stage.symlink_to(top / f".{_OURS}-{os.urandom(8).hex()}")
        stage = stage.readlink()
    stage.mkdir()
    places = {"GIT_DIR": str(folder.git_dir), "GIT_WORK_TREE": str(stage), "GIT_INDEX_FILE": str(ours / "scratch")}
    git = _with(_without_filters(folder).at(stage), **places)
    old = await tree_of(git, base)
    await git(*_PLAIN_INDEX, "read-tree", "--no-recurse-submodules", old)
    await git(*_PLAIN_INDEX, "read-tree", "--no-recurse-submodules", "-m", "-u", old, commit)
    smudge = folder.get("filter.lfs.process") or folder.get("filter.lfs.smudge")
    if smudge and "--skip" not in smudge:
        for path, name in await _chosen_filters(git, changes, "--cached"):
            found = look_at(stage, path)
            if name == "lfs" and found and stat.S_ISREG(found.st_mode) and found.st_size < lfs.POINTER_BYTES:
                pointer = lfs.Pointer.parse((stage / path).read_bytes().replace(b"\r\n", b"\n"))
                if pointer and (content := pointer.within(folder.lfs_store)).is_file():
                    await trio.to_thread.run_sync(shutil.copyfile, content, stage / path)
    return stage


async def _finish(git: Git, plan: _Plan) -> None:
    """This can be done again from the start, wherever it was cut off."""
    changes = await changes_between(git, plan.base, plan.commit)
    await trio.to_thread.run_sync(_move_files, plan, changes)
    folder = await Checkout.read(git)  # Only now, because the person's config may include one of those files.
    git = _without_filters(folder)

    # An entry that differs from the base is new already, or the person has taken our lock away and staged it.
    staged = await obstacles.staged_paths(git, plan.base)
    for path in obstacles.touching(changes, staged):
        del changes[path]
    index, copy = folder.git_dir / "index", folder.git_dir / _OURS / "index"
    for stale in (copy, copy.with_suffix(".lock")):
        stale.unlink(missing_ok=True)
    if index.exists():
        shutil.copy2(index, copy)  # git compares the time of the index with that of each file.
    git = _with(git, GIT_INDEX_FILE=str(copy))
    removed_first = sorted(changes.items(), key=lambda item: item[1].new_mode != ABSENT)
    entries = (f"{change.new_mode} {change.new}\t{path}" for path, change in removed_first)
    await git(*_FULL_INDEX, "update-index", "-z", "--index-info", stdin=_joined(entries))
    if left_out := changes.keys() & plan.left_out:
        await git(*_FULL_INDEX, "update-index", "-z", "--skip-worktree", "--stdin", stdin=_joined(left_out))
    await git.maybe("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    if copy.exists():
        copy.rename(index)


def _move_files(plan: _Plan, changes: dict[str, Change]) -> None:
    """A file that the person has touched since the plan was made stays as it is."""
    top, stage = Path(plan.top), Path(plan.stage)
    going = {path for path, change in changes.items() if change.new_mode in (ABSENT, SUBMODULE)} | {*plan.left_out}
    for path in going:
        if plan.seen[path] and _looks(top, path) == plan.seen[path]:
            (top / path).unlink()
        if changes[path].new_mode != SUBMODULE:
            for emptied in (path, *reversed(folders_above(path))):
                if look_at(top, emptied):
                    with suppress(OSError):
                        (top / emptied).rmdir()
    for path, change in changes.items():
        if change.new_mode == ABSENT or not look_at(stage, path) or not _make_folders(top, folders_above(path)):
            continue
        if change.new_mode == SUBMODULE:
            _make_folders(top, [path])
            continue
        if (found := look_at(top, path)) and stat.S_ISDIR(found.st_mode):
            for inner, _, _ in os.walk(top / path, topdown=False):
                with suppress(OSError):
                    os.rmdir(inner)
        if not look_at(top, path) or (plan.seen[path] and _looks(top, path) == plan.seen[path]):
            (stage / path).rename(top / path)


def _make_folders(top: Path, folders: list[str]) -> bool:
    """Returns False if something else is in the place of one."""
    for folder in folders:
        with suppress(FileExistsError):
            (top / folder).mkdir()
        if not stat.S_ISDIR(os.lstat(top / folder).st_mode):
            return False
    return True


def _looks(top: Path, path: str) -> str | None:
    """Any edit of the file changes this. None for a folder, or if nothing is there."""
    if not (found := look_at(top, path)) or stat.S_ISDIR(found.st_mode):
        return None
    return f"{found.st_mode} {found.st_ino} {found.st_size} {found.st_mtime_ns}"


def _filters(folder: Checkout) -> set[str]:
    keys = (setting.key.removeprefix("filter.") for setting in folder.settings if setting.key.startswith("filter."))
    return {key.rpartition(".")[0] for key in keys if "." in key}


def _without_filters(folder: Checkout) -> Git:
    """An agent's `.gitattributes` could choose a filter whose program lies among the files that it has written."""
    keys = [f"filter.{name}.{key}" for name in _filters(folder) for key in ("clean", "smudge", "process", "required")]
    first = int(folder.git.environment.get("GIT_CONFIG_COUNT") or 0)
    variables = {"GIT_CONFIG_COUNT": str(first + len(keys)), "GIT_CONFIG_PARAMETERS": ""}
    for number, key in enumerate(keys, first):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": ""}
    return _with(folder.git, **variables)


async def _chosen_filters(git: Git, paths: Iterable[str], *options: str) -> list[tuple[str, str]]:
    """Each path with the value of its `filter` attribute."""
    answer = await git.output("check-attr", *options, "-z", "--stdin", "filter", stdin=_joined(paths))
    words = os.fsdecode(answer).split("\0")[:-1]
    return list(zip(words[::3], words[2::3], strict=True))


def _with(git: Git, **variables: str) -> Git:
    return replace(git, extra={**git.extra, **variables})


def _joined(entries: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{entry}\0" for entry in entries))
