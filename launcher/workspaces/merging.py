"""Tells whether a branch has a thread's changes although it lacks the commits, as after a squash or a rebase.

`git merge-tree --write-tree` would tell, but git has it only from 2.38 on.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from launcher.workspaces.git import Git, GitFailed


@dataclass(frozen=True)
class _Change:
    old_mode: str
    new_mode: str
    old: str
    new: str


async def has_changes(git: Git, branch: str, tip: str, began_at: str | None) -> bool:
    """Whether the branch's files have all that `tip` changed since it left the branch, or else since `began_at`.

    The second leaves out the person's own commits below the thread's, which may have changed again before a squash.
    """
    if not (fork := await git.maybe("merge-base", branch, tip)):
        return False
    since = await _changes(git, tip, branch)
    if await _all_survive(git, await _changes(git, fork, tip), since):
        return True
    if not began_at or began_at == fork or await git.maybe("merge-base", began_at, tip) != began_at:
        return False
    if await git.maybe("merge-base", began_at, fork) != fork:  # It has caught up, and may have undone a newer commit.
        return False
    made = await _changes(git, began_at, tip)
    # A change that only undoes the person's commits is no news to a branch that never had those.
    is_news = made.keys() & (await _changes(git, fork, branch)).keys()
    return bool(is_news) and await _all_survive(git, made, since)


async def _all_survive(git: Git, made: dict[str, _Change], since: dict[str, _Change]) -> bool:
    for path in made.keys() & since.keys():
        if not await _survives(git, made[path], since[path]):
            return False
    return True


async def _changes(git: Git, old: str, new: str) -> dict[str, _Change]:
    words = await git.names("diff-tree", "-r", "-z", "--no-renames", old, new)
    return {path: _Change(*line[1:].split()[:4]) for line, path in zip(words[::2], words[1::2], strict=True)}


async def _survives(git: Git, made: _Change, since: _Change) -> bool:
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
        except GitFailed:  # A conflict, a binary file, or one that a partial clone lacks. The thread is kept.
            return False
