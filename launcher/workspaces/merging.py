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


async def has_changes(git: Git, branch: str, tip: str) -> bool:
    """Whether a merge of `tip` would leave the branch's files as they are."""
    if not (base := await git.maybe("merge-base", branch, tip)):
        return False
    made, since = await _changes(git, base, tip), await _changes(git, tip, branch)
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
