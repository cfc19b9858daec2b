"""Tells whether a branch has a thread's changes although it lacks the commits, as after a squash or a rebase.

`git merge-tree --write-tree` would tell, but git has it only from 2.38 on.
"""

import tempfile
from pathlib import Path

from launcher.git.changes import Change, changes_between
from launcher.git.git import Git, GitExited


async def has_changes(git: Git, branch: str, tip: str, began_at: str | None) -> bool:
    """Whether the branch's files have all that `tip` changed since it left the branch, or else since `began_at`.

    The second leaves out the person's own commits below the thread's, which may have changed again before a squash.
    """
    if not (fork := await git.maybe("merge-base", branch, tip)):
        return False
    since = await changes_between(git, tip, branch)
    if await _all_survive(git, await changes_between(git, fork, tip), since):
        return True
    if not began_at or began_at == fork or await git.maybe("merge-base", began_at, tip) != began_at:
        return False
    if await git.maybe("merge-base", began_at, fork) != fork:  # It has caught up, and may have undone a newer commit.
        return False
    made = await changes_between(git, began_at, tip)
    # A change that only undoes the person's commits is no news to a branch that never had those.
    is_recent = made.keys() & (await changes_between(git, fork, branch)).keys()
    return bool(is_recent) and await _all_survive(git, made, since)


async def _all_survive(git: Git, made: dict[str, Change], since: dict[str, Change]) -> bool:
    for path in made.keys() & since.keys():
        if not await _survives(git, made[path], since[path]):
            return False
    return True


async def _survives(git: Git, made: Change, since: Change) -> bool:
    """Whether the branch's file has the thread's change, beside changes of its own."""
    if not all(mode.startswith("100") for mode in (made.old_mode, made.new_mode, since.new_mode)):
        return False
    if made.old_mode != made.new_mode != since.new_mode or since.new == made.old != made.new:
        return False
    with tempfile.TemporaryDirectory(dir=git.folder) as folder:
        files = [Path(folder, name) for name in ("branch", "base", "thread")]
        try:
            for file, blob in zip(files, (since.new, made.old, made.new), strict=True):
                file.write_bytes(await git.output("cat-file", "blob", blob))
            return await git.output("merge-file", "--stdout", *files) == files[0].read_bytes()
        except GitExited:  # A conflict, a binary file, or one that a partial clone lacks. The thread is kept.
            return False
