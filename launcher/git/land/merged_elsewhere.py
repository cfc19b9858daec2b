"""Works out what a forge's merge of a pull request has put on the base."""

from dataclasses import dataclass
from itertools import takewhile

from launcher.git.changes import tree_of
from launcher.git.commits import read_commits
from launcher.git.git import Git
from launcher.git.land.merge import readable
from launcher.git.land.three_way import merger_for

MOST_COMMITS = 100
"""How many of the base's newest commits are tried as the merge."""


@dataclass(frozen=True)
class Arrival:
    base: str | None
    """Where the branch was before."""
    commits: dict[str, str]
    """The subject of each commit that the branch has gained, by its hash. The merge's own commit is the last."""
    originals: list[str]
    """The commits of the pull request."""


async def arrival_of(git: Git, commit: str, head: str, earlier_base: str | None) -> Arrival:
    """No forge says by which method it has merged. A rebase is known by its copies of the commits."""
    (merge,) = await read_commits(git, [commit], [], "--no-walk")
    if head in merge.parents[1:]:
        base = merge.first_parent
        own = await read_commits(git, [head], [base])
    elif head == commit:
        own = await read_commits(git, [head], [base := earlier_base])
    else:
        own = await read_commits(git, [head], [commit])
        line = await read_commits(git, [commit], [], "--first-parent", f"--max-count={max(1, len(own))}")
        originals = {(each.author, each.subject) for each in own}
        copies = [*takewhile(lambda each: (each.author, each.subject) in originals, reversed(line))]
        base = (copies[-1] if copies else merge).first_parent
    gained = await read_commits(git, [commit], [base]) or [merge]
    return Arrival(base, {each.name: readable(each.subject) for each in gained}, [each.name for each in own])


async def find_merge(git: Git, head: str, base: str) -> str | None:
    """The commit of the base that adds just what a merge of `head` would have added at that point, and nothing else."""
    async with merger_for(git, base, committer="") as merger:
        for commit in await read_commits(git, [base], [head], "--first-parent", f"--max-count={MOST_COMMITS}"):
            if parent := commit.first_parent:
                merged = (await merger.merge(parent, head)).tree
                if merged == await tree_of(git, commit.name) != await tree_of(git, parent):
                    return commit.name
    return None
