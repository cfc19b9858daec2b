"""Tells whether a branch still has work that was put on it. A person may have reverted it, or reset the branch."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from launcher.git.changes import Change, changes_between
from launcher.git.commits import Commit, commit_names, read_commits
from launcher.git.git import Git

_REVERTS = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)
_MOST_COMMITS = 5000


class Presence(Enum):
    THERE = auto()
    UNKNOWN = auto()
    """The files have changed since, and nothing shows that this took the work away."""
    PARTLY_GONE = auto()
    GONE = auto()

    @property
    def is_taken_back(self) -> bool:
        return self in (Presence.PARTLY_GONE, Presence.GONE)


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


async def presence(git: Git, tip: str, delivery: Delivery, *, goes_by_files: bool = True) -> Presence:
    """Do not go by the files if other work is known to have changed them since.

    A branch that was rebased or amended has the work although it lacks the commits.
    """
    changes = delivery.changes or {}
    now = await _blobs_at(git, tip, changes)
    differing = {path for path, change in changes.items() if now.get(path) != _blob(change.new)}
    if changes and goes_by_files and not differing:
        return Presence.THERE
    is_as_before = bool(changes) and all(now.get(path) == _blob(change.old) for path, change in changes.items())
    gone = Presence.PARTLY_GONE if goes_by_files and differing != changes.keys() else Presence.GONE
    later = await read_commits(git, [tip], [delivery.base], f"--max-count={_MOST_COMMITS}")
    if reverted := _reverted_commits(delivery, later):
        # The revert of a merge names only the merge commit.
        is_whole = reverted == delivery.subjects.keys() or (delivery.commit in reverted and _is_merge(delivery, later))
        return gone if is_whole or is_as_before or not goes_by_files else Presence.PARTLY_GONE
    if goes_by_files and is_as_before and not await _is_renamed(git, later, changes):
        return gone
    if {*delivery.subjects.values()} <= {commit.subject for commit in later}:  # The commits, or their copies.
        return Presence.UNKNOWN
    if not await commit_names(git, [delivery.commit], [], "--no-walk"):
        return gone
    fork = await git.maybe("merge-base", delivery.commit, tip)
    # Where the branch has changed each of the files anew, the person has squashed or reworded the work.
    is_lost = fork != delivery.commit and differing - (await changes_between(git, fork, tip)).keys()
    return gone if is_lost else Presence.UNKNOWN


async def _blobs_at(git: Git, commit: str, paths: Collection[str]) -> dict[str, str]:
    """Of many paths, it is quicker to list all files."""
    named = [f":(literal){path}" for path in paths] if len(paths) <= 100 else []
    files = await changes_between(git, None, commit, named) if paths else {}
    return {path: change.new for path, change in files.items()}


def _blob(name: str) -> str | None:
    """git prints zeros for a file that is not there."""
    return name if name.strip("0") else None


def _is_merge(delivery: Delivery, later: Sequence[Commit]) -> bool:
    return any(commit.name == delivery.commit and len(commit.parents) > 1 for commit in later)


def _reverted_commits(delivery: Delivery, later: Sequence[Commit]) -> set[str]:
    """Those of its commits that `git revert` has named, in a commit that is not reverted in turn."""
    named: list[str] = []
    for commit in reversed(later):
        if not commit.name.startswith(tuple(named)):
            named += _REVERTS.findall(commit.message)
    return {name for name in delivery.subjects if name.startswith(tuple(named))}


async def _is_renamed(git: Git, later: Sequence[Commit], changes: Mapping[str, Change]) -> bool:
    options = ("--stdin", "--no-commit-id", "-r", "-z", "-M", "--name-status", "--diff-filter=R")
    renames = await git.output("diff-tree", *options, stdin="".join(f"{each.name}\n" for each in later).encode())
    return not changes.keys().isdisjoint(os.fsdecode(renames).split("\0")[1::3])
