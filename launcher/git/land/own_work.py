"""Picks out a thread's own work from the commits that it has and a branch lacks.

Its own work is what it has made since its start. The commits under that were somebody else's, who may have taken them
back since, or never have meant them for this branch.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from launcher.git.changes import ABSENT, Change, changes_between, changes_of_each, tree_of
from launcher.git.clone.create import START
from launcher.git.commits import Commit, commit_names, read_commits
from launcher.git.git import Git, GitExited
from launcher.git.land.three_way import Merger
from launcher.git.mirror.authorship import Authorship
from launcher.git.mirror.mirror import GIVEN
from launcher.git.objects import list_refs

_MOST_ORIGINALS = 1000


@dataclass(frozen=True)
class Past:
    """What the records of landings and the other threads say about the commits."""

    landed: Collection[str] = ()
    """The threads' commits that have had their landing. They are not applied again."""
    settled: Collection[str] = ()
    """Those of them that are this thread's, unless a person has asked for that work anew."""
    lent: Collection[str] = ()
    """Commits that another thread has made, and still has."""


@dataclass(frozen=True)
class OwnWork:
    tip: str
    commits: list[Commit]
    """Parents first. Unless there is none, the last one is the tip."""
    below: list[str]
    """Commits under those whose changes are not applied, although the branch's history lacks them."""
    left_out: list[Commit]
    """Those of them, and under them, that have never landed."""
    not_its_own: list[Commit]
    """Those of `commits` that are somebody else's, but that the agent has merged in or has changed."""
    brought_back: list[str]
    """The files in which `commits` repeat what is not to land, as after a squash that took in the start."""


async def find_own_work(
    merger: Merger, authorship: Authorship, branch: str, base: str | None, tip: str, past: Past
) -> OwnWork:
    git = merger.git
    earlier = await _newest(git, past.landed, base)
    commits = await read_commits(git, [tip], [base, *earlier])
    own = _on_top_of(commits, authorship.made) | {*past.lent}
    merged_in = await _merged_in(git, [each for each in commits if each.name not in own], branch, base)

    former = await _Former.read(git, authorship, past, base, tip)
    listed = [each for each in commits if each.name in own]
    copies, changed = await _copies(merger, listed, [*former.built_on, *former.synced, *former.landed])
    not_its_own = merged_in | {name for name, original in changed.items() if original not in former.landed}

    foreign = [each.name for each in commits if each.name not in own | merged_in or each.name in copies]
    kept = await read_commits(git, [tip], [base, *earlier, *foreign]) if foreign else commits
    names = {each.name for each in kept}
    left_out = [each for each in commits if each.name not in names]
    return OwnWork(
        tip,
        kept,
        await _newest(git, [*earlier, *foreign], base) if foreign else earlier,
        left_out,
        [each for each in kept if each.name in not_its_own],
        await _brought_back(git, base, kept, [each.name for each in (*former.built_on, *left_out)], past.settled),
    )


@dataclass(frozen=True)
class _Former:
    """Commits that are not to land, and that are now neither under the thread's tip nor on the branch.

    A rebase or an amend may have made copies of them.
    """

    built_on: list[Commit]
    synced: list[Commit]
    """Those that `sync` has brought, and that whoever had them has dropped since."""
    landed: list[Commit]
    """The thread's own. It may well amend those."""

    @classmethod
    async def read(cls, git: Git, authorship: Authorship, past: Past, base: str | None, tip: str) -> "_Former":
        async def under(tips: Collection[str], *options: str) -> list[Commit]:
            return await read_commits(git, tips, [base, tip], f"--max-count={_MOST_ORIGINALS}", *options)

        def of_others(commits: list[Commit]) -> list[Commit]:
            theirs = (each for each in commits if each.name not in authorship.made)
            return [each for each in theirs if each.name in past.landed or each.name not in past.lent]

        synced = await under([], f"--glob={GIVEN}", "--not", "--branches", "--glob=refs/threads", "--not")
        landed = await under(past.settled) if past.settled else []
        return cls(of_others(await under(authorship.built_on)), of_others(synced), landed)


def _on_top_of(commits: Sequence[Commit], made: Collection[str]) -> set[str]:
    """Those that it has made, and those that others have put on top of them, as a person does on `mosaic/THREAD`."""
    found: set[str] = set()
    for commit in commits:
        if commit.name in made or not found.isdisjoint(commit.parents):
            found.add(commit.name)
    return found


async def _newest(git: Git, commits: Collection[str], base: str | None) -> list[str]:
    """Those that the mirror has, and that are neither under another of them nor under `base`."""
    found = await read_commits(git, commits, [base]) if commits else []
    parents = {parent for commit in found for parent in commit.parents}
    return [commit.name for commit in found if commit.name not in parents]


async def _merged_in(git: Git, others: Sequence[Commit], branch: str, base: str | None) -> set[str]:
    """Those that the agent has taken from another branch of the source since its start, if that still has them."""
    if not others:
        return set()
    branches = await list_refs(git, "refs/heads")
    tips = [
        tip
        for name, tip in branches.items()
        if name != f"refs/heads/{branch}" and not name.startswith("refs/heads/mosaic/")
    ]
    return {*await commit_names(git, tips, [base, await git.commit(START)])} & {each.name for each in others}


async def _copies(
    merger: Merger, own: Sequence[Commit], former: Sequence[Commit]
) -> tuple[set[str], dict[str, Commit]]:
    """Returns the copies that can simply be left out, and the others, each with its original.

    Those others may hold work of the agent's, or lie on top of some.
    """
    originals = {(each.author, each.message): each for each in former}
    exact: set[str] = set()
    changed: dict[str, Commit] = {}
    listed = {commit.name for commit in own}
    for commit in own:
        if original := originals.get((commit.author, commit.message)):
            is_lowest = (listed - exact).isdisjoint(commit.parents)
            if is_lowest and await _does_the_same(merger, commit, original):
                exact.add(commit.name)
            else:
                changed[commit.name] = original
    return exact, changed


async def _does_the_same(merger: Merger, copy: Commit, original: Commit) -> bool:
    try:
        again = await merger.pick(copy.first_parent, original.first_parent, original.name)
    except GitExited:  # git is too old, or a partial clone lacks a file.
        return False
    return again.clean and again.tree == await tree_of(merger.git, copy.name)


async def _brought_back(
    git: Git, base: str | None, own: Sequence[Commit], others: Collection[str], settled: Collection[str]
) -> list[str]:
    """Files that its commits add as an earlier commit did, or make just what one of the others has made them."""
    if not (own and base and (others or settled)):
        return []

    async def changes_of(commits: Collection[str]) -> list[tuple[str, Change]]:
        found = await changes_of_each(git, await commit_names(git, commits, [], "--no-walk")) if commits else []
        return [(path, change) for path, change in found if change.new_mode != ABSENT]

    theirs = await changes_of(others)
    added = {path for path, change in (*theirs, *await changes_of(settled)) if change.old_mode == ABSENT}
    versions = {(path, change.new) for path, change in theirs}
    suspects = [
        (path, change)
        for path, change in await changes_of([commit.name for commit in own])
        if (path, change.new) in versions or (path in added and change.old_mode == ABSENT)
    ]
    on_branch = await changes_between(git, None, base) if suspects else {}
    return sorted(
        {
            path
            for path, change in suspects
            if path not in on_branch or ((path, change.new) in versions and on_branch[path].new != change.new)
        }
    )
