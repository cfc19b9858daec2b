"""Picks out a thread's own work from the commits that it has and a branch lacks.

Its own work is what it has made since its start. The commits under that were somebody else's, who may have taken them
back since, or never have meant them for this branch.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from launcher.workspaces.authorship import Authorship
from launcher.workspaces.changes import tree_of
from launcher.workspaces.clone import START
from launcher.workspaces.commits import Commit, commit_names, read_commits
from launcher.workspaces.git import Git, GitFailed
from launcher.workspaces.mirror import GIVEN
from launcher.workspaces.objects import list_refs
from launcher.workspaces.three_way import Merger

_MOST_ORIGINALS = 1000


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


async def find_own_work(
    merger: Merger,
    authorship: Authorship,
    branch: str,
    base: str | None,
    tip: str,
    landed: Collection[str],
    lent: Collection[str],
) -> OwnWork:
    """Commits under `landed` are not applied again. `lent` are those that another thread has made and still has."""
    git = merger.git
    earlier = await _newest(git, landed, base)
    commits = await read_commits(git, [tip], [base, *earlier])
    own = _on_top_of(commits, authorship.made) | {*lent}
    merged_in = await _merged_in(git, [each for each in commits if each.name not in own], branch, base)
    gone = await _once_built_on(git, authorship, base, tip)
    originals = [each for each in gone if each.name in landed or each.name not in lent]
    copies, changed_copies = await _copies(merger, [each for each in commits if each.name in own], originals)
    foreign = [each.name for each in commits if each.name not in own | merged_in or each.name in copies]
    kept = await read_commits(git, [tip], [base, *earlier, *foreign]) if foreign else commits
    names = {each.name for each in kept}
    return OwnWork(
        tip,
        kept,
        await _newest(git, [*earlier, *foreign], base) if foreign else earlier,
        [each for each in commits if each.name not in names],
        [each for each in kept if each.name in merged_in | changed_copies],
    )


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


async def _once_built_on(git: Git, authorship: Authorship, base: str | None, tip: str) -> list[Commit]:
    """Others' commits that the thread may have had under it, and that are now neither there nor on the branch.

    It may have been on top of any that `sync` has brought, and that whoever had it has dropped since.
    """
    bounded = f"--max-count={_MOST_ORIGINALS}"
    dropped = (f"--glob={GIVEN}", "--not", "--branches", "--glob=refs/threads", "--not")
    found = await read_commits(git, authorship.built_on, [base, tip], bounded)
    found += await read_commits(git, [], [base, tip], bounded, *dropped)
    return [commit for commit in found if commit.name not in authorship.made]


async def _copies(merger: Merger, own: Sequence[Commit], others: Sequence[Commit]) -> tuple[set[str], set[str]]:
    """Finds the copies that a rebase or an amend has made of others' commits.

    Returns those that can simply be left out, and those that may hold work of the agent's, or lie on top of some.
    """
    originals = {(each.author, each.message): each for each in others}
    exact: set[str] = set()
    changed: set[str] = set()
    listed = {commit.name for commit in own}
    for commit in own:
        if original := originals.get((commit.author, commit.message)):
            is_lowest = (listed - exact).isdisjoint(commit.parents)
            (exact if is_lowest and await _does_the_same(merger, commit, original) else changed).add(commit.name)
    return exact, changed


async def _does_the_same(merger: Merger, copy: Commit, original: Commit) -> bool:
    try:
        again = await merger.pick(copy.first_parent, original.first_parent, original.name)
    except GitFailed:  # git is too old, or a partial clone lacks a file.
        return False
    return again.clean and again.tree == await tree_of(merger.git, copy.name)
