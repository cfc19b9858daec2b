"""Makes the commits that put a thread's own work on a branch, or that take landed work off it again."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from launcher.contract.phrases import some_of
from launcher.contract.refusal import BranchDiverged, InvalidConfig
from launcher.contract.text import inert_on_a_forge, without_escapes
from launcher.git import lfs
from launcher.git.changes import SUBMODULE, SYMLINK, changes_between, folders_above, tree_of
from launcher.git.commits import Commit, as_one, with_line
from launcher.git.git import is_local
from launcher.git.land.own_work import OwnWork
from launcher.git.land.three_way import Merge, Merger
from launcher.git.land.unlandable import find_unlandable
from launcher.git.mirror.mirror import Mirror
from launcher.git.objects import copy_objects, is_partial, list_refs

Method = Literal["rebase", "merge", "squash"]


@dataclass(frozen=True)
class Wording:
    thread: str
    title: str | None
    """That of the thread's task."""
    closing_line: str | None
    """A line for the last commit's message, such as `Closes #12`."""


@dataclass(frozen=True)
class Target:
    branch: str
    """Empty if the thread has no branch to land on. Its work is then only compared with its start."""
    base: str | None
    """The commit to build on: the branch's tip, or what is to land before. None if the branch has no commit yet."""
    committer: str


@dataclass(frozen=True)
class Pick:
    """A commit to be made, with the change from `old` to `new`."""

    old: str | None
    new: str | None
    author: str
    message: str


@dataclass(frozen=True)
class Combined:
    base: str | None
    commit: str
    """The same as `base` if the branch has all of the work already."""
    commits: dict[str, str]
    """The subject of each new commit by its hash, the oldest first."""
    files: list[str]
    originals: list[str]
    """The thread's commits whose changes it brings."""


class Conflict(BranchDiverged):
    """The work cannot land as it is. The message is for its author."""

    def __init__(self, message: str, files: Sequence[str] = ()) -> None:
        super().__init__(readable(message))
        self.files = [readable(file) for file in files]


def readable(name: str) -> str:
    """A file's name need not be UTF-8, but what is stored and shown must be."""
    return os.fsencode(name).decode(errors="replace")


async def find_target(mirror: Mirror, branch: str) -> Target | None:
    """None if the mirror lacks the branch. Only an empty source gets a new one, or a misspelt name would go unseen."""
    git, ref = mirror.git, f"refs/heads/{branch}"
    if await git.maybe("check-ref-format", ref) is None:
        raise InvalidConfig(f"{branch!r} cannot be a branch's name. Set `land.branch` to another.")
    branches = await list_refs(git, "refs/heads")
    return Target(branch, branches.get(ref), await committer_of(mirror)) if ref in branches or not branches else None


async def bring_over(other: Path, mirror: Mirror, commit: str, target: Target) -> None:
    """Copy a commit that was made for the target in another mirror, with its LFS objects, to build on it here."""
    giver, store = mirror.git.at(other), other / "lfs"
    held = [f"^{tip}"] if (tip := await mirror.git.commit(f"refs/heads/{target.branch}")) else []
    await copy_objects(giver, mirror.git, [commit, *held], partial=is_partial(mirror.git.folder))
    if store.exists():
        pointers = await lfs.pointers_in(giver, commit, "--not", *filter(None, [target.base]))
        await lfs.copy(pointers, [store], mirror.git.folder / "lfs")


async def combine(merger: Merger, target: Target, work: OwnWork, method: Method, wording: Wording) -> str:
    """Put the work onto the target's base, and return the last commit. Raises `Conflict`."""
    branch, base = target.branch, target.base
    if base and not work.commits:
        return base
    if base and not await merger.git.maybe("merge-base", work.tip, base, *work.below):
        raise Conflict(
            f"The commits have no history in common with {branch}, as after a new `git init`. "
            f"Make the changes again on top of origin/{branch}."
        )
    combiner = _Combiner(merger, target, work, wording)
    if method == "squash":
        return await combiner.squash()
    return await (combiner.merge(base) if method == "merge" and base else combiner.rebase())


async def apply_picks(merger: Merger, target: Target, picks: Sequence[Pick]) -> str:
    """Make a commit for each that changes anything, and return the last. Raises `Conflict`."""
    head = target.base
    assert head
    for pick in picks:
        if not (merged := await merger.pick(head, pick.old, pick.new)).clean:
            raise _conflict(target, merged)
        tree = await merger.without_deleted_lines(merged.tree, head, pick.old, pick.new)
        if tree != await tree_of(merger.git, head):
            head = await merger.write(tree, [head], pick.author, pick.message)
    return head


async def describe(mirror: Mirror, base: str | None, commit: str, originals: Sequence[str]) -> Combined:
    """Raises `Conflict` if the commit would leave a branch that is broken or unsafe."""
    changes = await changes_between(mirror.git, base, commit)
    if found := await find_unlandable(mirror, commit, changes):
        raise Conflict(*found)
    shown = ("--reverse", "--topo-order", "--no-commit-header", "--format=%H %s")
    log = await mirror.git("rev-list", *shown, commit, "--not", *filter(None, [base]))
    commits = {name: subject for name, _, subject in (line.partition(" ") for line in log.split("\n") if line)}
    return Combined(base, commit, commits, [readable(path) for path in changes], list(originals))


async def matching(mirror: Mirror, combined: Combined, globs: Sequence[str]) -> list[str]:
    """The changed paths that the globs cover. Where a glob can be read in two ways, both count."""
    if not (patterns := [os.path.normpath(f"/{glob}").lstrip("/") or "*" for glob in globs]):
        return []
    # Without `glob`, a star also matches a slash. With it, `**/` also matches no folder at all.
    pathspecs = [
        f":({magic}){pattern}{below}" for pattern in patterns for magic in ("top", "top,glob") for below in ("", "/**")
    ]
    covered = await changes_between(mirror.git, combined.base, combined.commit, pathspecs)
    folders = {folder for pattern in patterns for folder in folders_above(pattern)}
    return [
        readable(path)
        for path, change in (await changes_between(mirror.git, combined.base, combined.commit)).items()
        if path in covered
        or ({change.old_mode, change.new_mode} & {SYMLINK, SUBMODULE} and any(fnmatchcase(path, f) for f in folders))
    ]


@dataclass(frozen=True)
class _Step:
    """One commit of a rebase. It stands for several of the thread's if the first ones conflict by themselves."""

    tree: str
    commits: list[Commit]


class _Combiner:
    def __init__(self, merger: Merger, target: Target, work: OwnWork, wording: Wording) -> None:
        self._merger = merger
        self._target = target
        self._work = work
        self._wording = wording
        self._git, self._base = merger.git, target.base

    async def rebase(self) -> str:
        return await self._replayed(self._wording.closing_line)

    async def merge(self, base: str) -> str:
        if (tree := await self._final_tree()) == await tree_of(self._git, base):
            return base
        # The tip as a parent would take all that is under it into the branch's history.
        side = await self._replayed(None) if self._work.below else self._work.tip
        title = " ".join(without_escapes(self._wording.title or "").split())
        subject = f"Merge {self._wording.thread}" + (f": {inert_on_a_forge(title)}" if title else "")
        message = with_line(f"{subject}\n", self._wording.closing_line)
        return await self._merger.write(tree, [base, side], self._merger.committer, message)

    async def squash(self) -> str:
        if (tree := await self._final_tree()) == await tree_of(self._git, self._base) and self._base:
            return self._base
        author, message = as_one(self._work.commits)
        return await self._merger.write(tree, [self._base], author, with_line(message, self._wording.closing_line))

    async def _replayed(self, closing_line: str | None) -> str:
        tip = self._work.tip
        if self._is_fast_forward():
            last = self._work.commits[-1]
            if (message := with_line(last.message, closing_line)) == last.message:
                return tip
            return await self._merger.write(await tree_of(self._git, tip), last.parents, last.author, message)
        steps, left = await self._replay()
        if left:
            if not (whole := await self._merge_whole()).clean:
                raise _conflict(self._target, whole)
            if whole.tree != (steps[-1].tree if steps else await tree_of(self._git, self._base)):
                steps.append(_Step(whole.tree, left))
        head = self._base
        for step in steps:
            author, message = as_one(step.commits)
            message = with_line(message, closing_line) if step is steps[-1] else message
            head = await self._merger.write(step.tree, [head], author, message)
        if not head:
            raise Conflict("The thread has no work of its own, and the branch has no commit.")
        return head

    def _is_fast_forward(self) -> bool:
        """Whether the commits stand in one line on the branch's tip. A new branch takes any history as it is."""
        commits = self._work.commits
        if not self._base:
            return bool(commits) and not self._work.left_out
        below = [self._base, *(commit.name for commit in commits[:-1])]
        return all(commit.parents == [parent] for commit, parent in zip(commits, below, strict=True))

    async def _final_tree(self) -> str:
        if self._is_fast_forward():
            return await tree_of(self._git, self._work.tip)
        if (whole := await self._merge_whole()).clean:
            return whole.tree
        # The branch may have a copy of an early commit, whose lines a later one changes again.
        steps, left = await self._replay()
        if left:
            raise _conflict(self._target, whole)
        return steps[-1].tree if steps else await tree_of(self._git, self._base)

    async def _branch_with_all_below(self) -> str:
        return await self._merger.stand_in(await tree_of(self._git, self._base), [self._base, *self._work.below])

    async def _merge_whole(self) -> Merge:
        work = self._work
        whole = await self._merger.merge(await self._branch_with_all_below(), work.tip)
        has_merged = any(len(commit.parents) > 1 for commit in work.commits)
        if not whole.clean and self._base and work.below and has_merged and not work.left_out:
            # The author may have merged the branch since, and settled how the landed commits differ from their copies.
            plain = await self._merger.merge(self._base, work.tip)
            expected = {*await changes_between(self._git, self._base, whole.tree), *whole.conflicts}
            # Any further file is one that has landed, and that somebody has taken off the branch again.
            return plain if expected >= (await changes_between(self._git, self._base, plain.tree)).keys() else whole
        return whole

    async def _replay(self) -> tuple[list[_Step], list[Commit]]:
        """Apply the commits one by one. Also returns those at the end that conflict.

        A commit that conflicts is tried again together with the next one, because the author may have resolved the
        conflict later, as in a merge of the branch.
        """
        tree, so_far = await tree_of(self._git, self._base), await self._branch_with_all_below()
        steps: list[_Step] = []
        waiting: list[Commit] = []
        for commit in self._work.commits:
            waiting.append(commit)
            if not (merged := await self._merger.merge(so_far, commit.name)).clean:
                continue
            # A commit on a side branch does not bring along those that wait on another.
            taken = _under(commit, waiting)
            if merged.tree != tree:
                steps.append(_Step(tree := merged.tree, taken))
            waiting = [each for each in waiting if each not in taken]
            so_far = await self._merger.stand_in(tree, [so_far, commit.name])
        return steps, waiting


def _conflict(target: Target, merge: Merge) -> Conflict:
    where = f" in {some_of(merge.conflicts, 50)}" if merge.conflicts else ""
    return Conflict(f"The commits conflict with {target.branch or 'their start'}{where}.", merge.conflicts)


def _under(top: Commit, commits: list[Commit]) -> list[Commit]:
    """Those of the commits that lead to `top`, and `top` itself. Parents come first in both lists."""
    wanted = {top.name}
    for commit in reversed(commits):
        if commit.name in wanted:
            wanted.update(commit.parents)
    return [commit for commit in commits if commit.name in wanted]


async def committer_of(mirror: Mirror) -> str:
    """With the date, as in a commit's header."""
    if is_local(mirror.source) and os.path.isdir(mirror.source):
        settings = await mirror.git.at(Path(mirror.source)).settings()
    else:
        settings = await mirror.git.settings("-c", f"remote.origin.url={mirror.source}")
    values = {setting.key: setting.value for setting in settings}
    name = values.get("committer.name") or values.get("user.name") or "Mosaic"
    email = values.get("committer.email") or values.get("user.email") or "mosaic@mosaic.invalid"
    return await replace(mirror.git, extra={"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email})(
        "var", "GIT_COMMITTER_IDENT"
    )
