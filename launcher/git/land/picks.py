"""The commits that take landed work off a branch, and those that put it back."""

from collections.abc import Sequence
from pathlib import Path

from launcher.contract.refusal import BranchDiverged
from launcher.git.commits import commit_names, read_commits
from launcher.git.git import Git, is_local
from launcher.git.land.merge import Pick, Target
from launcher.git.mirror.mirror import Mirror
from launcher.git.objects import copy_objects, is_partial

_TO_REVERT = "refs/to-revert"

Span = tuple[str | None, str]
"""Where a landing found the branch, and where it left it."""


async def picks_to_redo(git: Git, landings: Sequence[Span]) -> list[Pick]:
    commits = [each for base, last in landings for each in await read_commits(git, [last], [base], "--first-parent")]
    return [Pick(commit.first_parent, commit.name, commit.author, commit.message) for commit in commits]


async def picks_to_revert(mirror: Mirror, landings: Sequence[Span], target: Target) -> list[Pick]:
    """One for each landing, the newest first. The messages are those of `git revert`."""
    picks = []
    for base, last in reversed(landings):
        await _see_to_commit(mirror, last, target)
        commits = await read_commits(mirror.git, [last], [base], "--first-parent")
        named = "".join(f"This reverts commit {commit.name}.\n" for commit in reversed(commits))
        picks.append(Pick(last, base, target.committer, f'Revert "{commits[0].subject}"\n\n{named}'))
    return picks


async def _see_to_commit(mirror: Mirror, commit: str, target: Target) -> None:
    """If the person has rebased the branch, only their repository still has the commit that landed."""
    git = mirror.git
    if not await commit_names(git, [commit], [], "--no-walk") and is_local(mirror.source):
        source = git.personal().at(Path(mirror.source))
        await copy_objects(source, git, [commit, f"^{target.base}"], partial=is_partial(git.folder))
    if not await commit_names(git, [commit], [], "--no-walk"):
        problem = f"{target.branch} was rewritten, and the landed commit {commit[:10]} is gone."
        raise BranchDiverged(f"{problem} Take its copy back with `git revert`.")
    await git("update-ref", f"{_TO_REVERT}/{commit}", commit)
