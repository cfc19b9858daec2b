"""Tells whether a branch still has work that was put on it. A person may have reverted it, or reset the branch."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from launcher.workspaces.changes import Change, changes_between
from launcher.workspaces.commits import Commit, commit_names, read_commits
from launcher.workspaces.git import Git

_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)
_MOST_COMMITS = 5000


@dataclass(frozen=True)
class Delivery:
    base: str | None
    commit: str
    subjects: Mapping[str, str]
    """Those of its commits, by their names."""
    changes: Mapping[str, Change] | None
    """None if the repository no longer has the commits."""


async def read_changes(git: Git, base: str | None, commit: str) -> dict[str, Change] | None:
    wanted = {commit, *filter(None, [base])}
    if {*await commit_names(git, wanted, [], "--no-walk")} != wanted:
        return None
    return await changes_between(git, base, commit)


async def is_taken_back(git: Git, tip: str, delivery: Delivery, *, goes_by_files: bool = True) -> bool | None:
    """None if nothing shows either. Do not go by the files if other work is known to have changed them since.

    A branch that was rebased or amended has the work although it lacks the commits.
    """
    now = await changes_between(git, delivery.commit, tip) if delivery.changes else {}
    changes = delivery.changes or {}
    if changes and goes_by_files and not changes.keys() & now.keys():
        return False
    later = await read_commits(git, [tip], [delivery.base], f"--max-count={_MOST_COMMITS}")
    if _is_reverted(delivery, later):
        return True
    is_as_before = all(path in now and now[path].new == change.old for path, change in changes.items())
    if changes and goes_by_files and is_as_before and not await _is_renamed(git, later, changes):
        return True
    if delivery.changes is None:
        return not {*delivery.subjects.values()} <= {commit.subject for commit in later}
    fork = await git.maybe("merge-base", delivery.commit, tip)
    if fork == delivery.commit:
        return None
    # The branch has lost the commits. It has lost the work too, unless it has changed each of those files anew.
    made_anew = await changes_between(git, fork, tip)
    return True if any(path in now and path not in made_anew for path in changes) else None


def _is_reverted(delivery: Delivery, later: Sequence[Commit]) -> bool:
    """Whether `git revert` has named one of its commits, in a commit that is not reverted in turn."""
    named: list[str] = []
    for commit in reversed(later):
        if not commit.name.startswith(tuple(named)):
            named += _REVERTS.findall(commit.message)
    return any(name.startswith(tuple(named)) for name in delivery.subjects)


async def _is_renamed(git: Git, later: Sequence[Commit], changes: Mapping[str, Change]) -> bool:
    options = ("--stdin", "--no-commit-id", "-r", "-z", "-M", "--name-status", "--diff-filter=R")
    renames = await git.output("diff-tree", *options, stdin="".join(f"{each.name}\n" for each in later).encode())
    return not changes.keys().isdisjoint(os.fsdecode(renames).split("\0")[1::3])
