"""Makes the commits that put a thread's work on a branch.

All of it happens in the thread's bare mirror, without the person's settings. There is no working tree and no program
is configured, so no hook, filter or merge driver can run.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from launcher.contract.refusal import Code, Refusal
from launcher.workspaces import lfs
from launcher.workspaces.changes import SUBMODULE, SYMLINK, changes_between, folders_above, tree_of
from launcher.workspaces.furnishing import some_of
from launcher.workspaces.git import Git, GitFailed, is_local
from launcher.workspaces.mirror import MERGED, Mirror
from launcher.workspaces.objects import copy_objects, is_partial, list_refs
from launcher.workspaces.unlandable import find_unlandable

_OLDEST_GIT = (2, 38)
"""The first with `git merge-tree --write-tree`."""


@dataclass(frozen=True)
class Wording:
    thread: str
    title: str | None
    """That of the thread's task."""
    trailer: str | None
    """A line for the last commit's message, such as `Closes #12`."""


@dataclass(frozen=True)
class Target:
    branch: str
    base: str | None
    """The commit to build on: the branch's tip, or what is to land before. None if the branch has no commit yet."""
    committer: str


@dataclass(frozen=True)
class Combined:
    base: str | None
    commit: str
    """The same as `base` if the branch has all of the work already."""
    commits: list[str]
    """The hash and the subject of each new commit, the oldest first."""
    files: list[str]
    originals: list[str]
    """The thread's commits whose changes it brings."""


class Conflict(Refusal):
    """The work cannot land as it is. The message is for its author."""

    def __init__(self, message: str, files: Sequence[str] = ()) -> None:
        super().__init__(Code.BRANCH_DIVERGED, readable(message))
        self.files = [readable(file) for file in files]


def readable(name: str) -> str:
    """A file's name need not be UTF-8, but what is stored and shown must be."""
    return os.fsencode(name).decode(errors="replace")


def too_old_to_land(version: str) -> str | None:
    """The problem with a git that prints this for `--version`, if there is one."""
    if tuple(int(number) for number in re.findall(r"\d+", version)[:2]) >= _OLDEST_GIT:
        return None
    return f"Landing needs git {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or newer, and this is {version}."


async def find_target(mirror: Mirror, branch: str) -> Target | None:
    """None if the mirror lacks the branch. Only an empty source gets a new one, or a misspelt name would go unseen."""
    git, ref = mirror.git, f"refs/heads/{branch}"
    if problem := too_old_to_land(await git("--version")):
        raise Refusal(Code.GIT_FAILED, f"{problem} Install a newer git, or use `mosaic pull` and merge by hand.")
    if await git.maybe("check-ref-format", ref) is None:
        raise Refusal(Code.INVALID_CONFIG, f"{branch!r} cannot be a branch's name. Set `land.branch` to another.")
    branches = await list_refs(git, "refs/heads")
    return Target(branch, branches.get(ref), await _committer(mirror)) if ref in branches or not branches else None


async def bring_over(other: Path, mirror: Mirror, commit: str, target: Target) -> None:
    """Copy a commit that was made for the target in another mirror, with its LFS objects, to build on it here."""
    giver, store = mirror.git.at(other), other / "lfs"
    held = [f"^{tip}"] if (tip := await mirror.git.commit(f"refs/heads/{target.branch}")) else []
    await copy_objects(giver, mirror.git, [commit, *held], partial=is_partial(mirror.git.folder))
    if store.exists():
        pointers = await lfs.pointers_in(giver, commit, "--not", *filter(None, [target.base]))
        await lfs.copy(pointers, [store], mirror.git.folder / "lfs")


async def combine(
    mirror: Mirror,
    target: Target,
    tip: str,
    method: Literal["rebase", "merge", "squash"],
    wording: Wording,
    landed: Sequence[str],
) -> Combined:
    """Put `tip` onto the target's base. Commits under those in `landed` are not applied again."""
    git, branch, base = mirror.git, target.branch, target.base
    if base and not await git.maybe("merge-base", base, tip):
        raise Conflict(
            f"The commits have no history in common with {branch}, as after a new `git init`. "
            f"Make the changes again on top of origin/{branch}."
        )
    earlier = await _landed_by_copy(git, base, landed) if base and landed else []
    own = await _read_commits(git, tip, [*filter(None, [base]), *earlier])
    combiner = _Combiner(git, branch, base, tip, earlier, own, target.committer, wording)
    if base and not own:
        commit = base
    elif method == "squash":
        commit = await combiner.squash()
    elif method == "merge" and base:
        commit = await combiner.merge(base)
    else:
        commit = await combiner.rebase()
    changes = await changes_between(git, base, commit)
    if found := await find_unlandable(mirror, commit, changes):
        raise Conflict(*found)
    await git("update-ref", MERGED, commit)
    shown = ("--reverse", "--topo-order", "--no-commit-header", "--format=%H %s")
    log = await git("rev-list", *shown, commit, "--not", *filter(None, [base]))
    commits, files = [line for line in log.split("\n") if line], [readable(path) for path in changes]
    return Combined(base, commit, commits, files, [each.name for each in own])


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
class _Commit:
    name: str
    parents: list[str]
    author: str
    """With the date, as in a commit's header."""
    message: str


@dataclass(frozen=True)
class _Merge:
    tree: str
    clean: bool
    conflicts: list[str]


@dataclass(frozen=True)
class _Step:
    """One commit of a rebase. It stands for several of the thread's if the first ones conflict by themselves."""

    tree: str
    commits: list[_Commit]


@dataclass(frozen=True)
class _Combiner:
    git: Git
    branch: str
    base: str | None
    tip: str
    earlier: list[str]
    """Commits whose changes the branch has taken, although they are not in its history."""
    own: list[_Commit]
    """What is left to land, parents first. The last one is the tip."""
    committer: str
    wording: Wording

    async def rebase(self) -> str:
        if self._is_fast_forward():
            last = self.own[-1]
            if self._with_trailer(last.message) == last.message:
                return self.tip
            tree = await tree_of(self.git, self.tip)
            return await self._write(tree, last.parents, last.author, self._with_trailer(last.message))
        steps, left = await self._replay()
        if left:
            if not (whole := await self._merge_whole()).clean:
                raise self._conflict(whole)
            if whole.tree != (steps[-1].tree if steps else await tree_of(self.git, self.base)):
                steps.append(_Step(whole.tree, left))
        head = self.base
        for step in steps:
            author, message = _as_one(step.commits)
            message = self._with_trailer(message) if step is steps[-1] else message
            head = await self._write(step.tree, [head], author, message)
        return head or self.tip

    async def merge(self, base: str) -> str:
        if (tree := await self._final_tree()) == await tree_of(self.git, base):
            return base
        subject = f"Merge {self.wording.thread}" + (f": {self._title}" if self._title else "")
        return await self._write(tree, [base, self.tip], self.committer, self._with_trailer(f"{subject}\n"))

    async def squash(self) -> str:
        if (tree := await self._final_tree()) == await tree_of(self.git, self.base) and self.base:
            return self.base
        author, message = _as_one(self.own)
        if self._title and self._title != message.partition("\n")[0]:
            message = f"{self._title}\n\n{message}"
        return await self._write(tree, [self.base], author, self._with_trailer(message))

    @property
    def _title(self) -> str:
        return " ".join((self.wording.title or "").replace("\0", " ").split())

    def _with_trailer(self, message: str) -> str:
        trailer = self.wording.trailer
        return f"{message.rstrip()}\n\n{trailer}\n" if trailer and trailer not in message.splitlines() else message

    def _is_fast_forward(self) -> bool:
        """Whether the commits stand in one line on the branch's tip. A new branch takes any history as it is."""
        below = [self.base, *(commit.name for commit in self.own[:-1])]
        return not self.base or all(commit.parents == [parent] for commit, parent in zip(self.own, below, strict=True))

    async def _final_tree(self) -> str:
        if self._is_fast_forward():
            return await tree_of(self.git, self.tip)
        if (whole := await self._merge_whole()).clean:
            return whole.tree
        # The branch may have a copy of an early commit, whose lines a later one changes again.
        steps, left = await self._replay()
        if left:
            raise self._conflict(whole)
        return steps[-1].tree if steps else await tree_of(self.git, self.base)

    async def _merge_whole(self) -> _Merge:
        tree = await tree_of(self.git, self.base)
        whole = await self._merge(await self._stand_in(tree, [self.base, *self.earlier]), self.tip)
        if not whole.clean and self.base and self.earlier and any(len(commit.parents) > 1 for commit in self.own):
            # The author may have merged the branch since, and settled how the landed commits differ from their copies.
            return await self._merge(self.base, self.tip)
        return whole

    async def _replay(self) -> tuple[list[_Step], list[_Commit]]:
        """Apply the commits one by one. Also returns those at the end that conflict.

        A commit that conflicts is tried again together with the next one, because the author may have resolved the
        conflict later, as in a merge of the branch.
        """
        tree = await tree_of(self.git, self.base)
        so_far = await self._stand_in(tree, [self.base, *self.earlier])
        steps: list[_Step] = []
        waiting: list[_Commit] = []
        for commit in self.own:
            waiting.append(commit)
            if not (merged := await self._merge(so_far, commit.name)).clean:
                continue
            # A commit on a side branch does not bring along those that wait on another.
            taken = _under(commit, waiting)
            if merged.tree != tree:
                steps.append(_Step(tree := merged.tree, taken))
            waiting = [each for each in waiting if each not in taken]
            so_far = await self._stand_in(tree, [so_far, commit.name])
        return steps, waiting

    async def _stand_in(self, tree: str, parents: Sequence[str | None]) -> str:
        """A commit that is never kept. A merge with it applies only what none of its parents has."""
        return await self._write(tree, parents, self.committer, "Stand-in\n")

    async def _merge(self, ours: str, theirs: str) -> _Merge:
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        try:
            tree, *_ = await self.git.names("merge-tree", *options, ours, theirs)
        except GitFailed as failure:
            if failure.status != 1 or not failure.printed:
                raise
            tree, *conflicts = os.fsdecode(failure.printed).split("\0")
            # Where a file meets a folder, git names the file after the commit that it came from.
            named = (re.sub(f"~({ours}|{theirs})$", "", path) for path in conflicts if path)
            return _Merge(tree, False, list(dict.fromkeys(named)))
        return _Merge(tree, True, [])

    async def _write(self, tree: str, parents: Sequence[str | None], author: str, message: str) -> str:
        header = [f"tree {tree}", *(f"parent {parent}" for parent in parents if parent)]
        text = "\n".join([*header, f"author {author}", f"committer {self.committer}", "", message])
        return await self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=os.fsencode(text))

    def _conflict(self, merge: _Merge) -> Conflict:
        where = f" in {some_of(merge.conflicts, 50)}" if merge.conflicts else ""
        return Conflict(f"The commits conflict with {self.branch}{where}.", merge.conflicts)


def _under(top: _Commit, commits: list[_Commit]) -> list[_Commit]:
    """Those of the commits that lead to `top`, and `top` itself. Parents come first in both lists."""
    wanted = {top.name}
    for commit in reversed(commits):
        if commit.name in wanted:
            wanted.update(commit.parents)
    return [commit for commit in commits if commit.name in wanted]


def _as_one(commits: list[_Commit]) -> tuple[str, str]:
    """The author and the message of one commit that stands for all of these."""
    first, *rest = [commit for commit in commits if len(commit.parents) < 2] or commits
    if not rest:
        return first.author, first.message
    _, *others = dict.fromkeys(commit.author.rsplit(" ", 2)[0] for commit in (first, *rest))
    paragraphs = [commit.message.strip() for commit in (first, *rest)]
    paragraphs.append("\n".join(f"Co-authored-by: {other}" for other in others))
    return first.author, "\n\n".join(filter(None, paragraphs)) + "\n"


async def _landed_by_copy(git: Git, base: str, landed: Sequence[str]) -> list[str]:
    """The newest of those commits that the mirror has and the branch's history lacks."""
    asked = "".join(f"{name}\n" for name in (*landed, f"^{base}")).encode()
    # With --missing, a partial mirror does not try to fetch the others.
    lines = await git("rev-list", "--parents", "--ignore-missing", "--missing=allow-any", "--stdin", stdin=asked)
    rows = [line.split() for line in lines.splitlines()]
    parents = {parent for row in rows for parent in row[1:]}
    return [row[0] for row in rows if row[0] not in parents]


async def _read_commits(git: Git, tip: str, held: Sequence[str]) -> list[_Commit]:
    shown = ("--format=%H%x00%P%x00%an <%ae> %ad%x00%B", "--date=raw", "--encoding=UTF-8")
    words = await git.names("log", "-z", "--reverse", "--topo-order", *shown, tip, "--not", *held, "--")
    fields = zip(words[::4], words[1::4], words[2::4], words[3::4], strict=True)
    return [_Commit(name, parents.split(), author, message) for name, parents, author, message in fields]


async def _committer(mirror: Mirror) -> str:
    """With the date, as in a commit's header."""
    if is_local(mirror.source):
        settings = await mirror.git.at(Path(mirror.source)).settings()
    else:
        settings = await mirror.git.settings("-c", f"remote.origin.url={mirror.source}")
    values = {setting.key: setting.value for setting in settings}
    name = values.get("committer.name") or values.get("user.name") or "Mosaic"
    email = values.get("committer.email") or values.get("user.email") or "mosaic@mosaic.invalid"
    return await replace(mirror.git, extra={"GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email})(
        "var", "GIT_COMMITTER_IDENT"
    )
