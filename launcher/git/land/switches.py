"""Looks after the worktrees that a person switches to a branch just as a landing moves it.

`git switch` reads the branch, writes the files and then sets HEAD, and holds no lock across the three. So it can
leave the files of the old tip under the new one, and only looking afterwards can tell.
"""

import os
import shlex
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from launcher.git.clone.source_checkout import Checkout
from launcher.git.land import follow_branch
from launcher.git.land.obstacles import InTheWay
from launcher.git.land.update_worktree import looks

_PAUSE_SECONDS = 0.1
_WATCH_SECONDS = 10
_LONGEST_SWITCH_SECONDS = 600


@dataclass(frozen=True)
class FilesBehind:
    """Files that lack a landed change, because the person had edited them when their folder was switched."""

    top: str
    base: str | None
    commit: str
    files: dict[str, str | None]
    """Each with how it looked then."""

    def untouched(self) -> list[str]:
        return [path for path, then in self.files.items() if looks(Path(self.top), path) == then]

    def command(self) -> str:
        """Merges the change into them, and keeps the person's edits."""
        change = ["git", "diff", self.base, self.commit] if self.base else ["git", "show", self.commit]
        patch = shlex.join([*change, "--src-prefix=a/", "--dst-prefix=b/", "--", *self.untouched()])
        return f"cd {shlex.quote(self.top)} && {patch} | patch -p1 --merge"


class Switches:
    """Make it before the move. It takes every worktree whose HEAD is written after that for a switched one."""

    def __init__(self, source: Checkout, branch: str, base: str | None, commit: str) -> None:
        self._source = source
        self._on_branch = os.fsencode(f"ref: refs/heads/{branch}\n")
        self._move = (base, commit)
        self._heads = {git_dir: looks(git_dir, "HEAD") for git_dir in source.git_dirs()}
        self.behind: FilesBehind | None = None

    def suspect(self, git_dir: Path) -> None:
        """After a kill nobody knows whether it was switched."""
        self._heads[git_dir] = None

    async def catch_up(self) -> None:
        """The caller has the repository to itself. A worktree in which git is at work is left for the next call."""
        for git_dir, head in self._switched().items():
            with suppress(InTheWay):
                if (top := self._top_of(git_dir)) and (folder := await Checkout.read(self._source.git.at(top))).files:
                    paths = await follow_branch.catch_up(folder, *self._move)
                    if files := {path: looks(top, path) for path in paths}:
                        self.behind = FilesBehind(str(top), *self._move, files)
                self._heads[git_dir] = head

    async def watch(self) -> None:
        """Go on for a while, and for as long as a slow switch holds an index."""
        with trio.move_on_after(_LONGEST_SWITCH_SECONDS):
            quiet_from = trio.current_time() + _WATCH_SECONDS
            while trio.current_time() < quiet_from:
                await trio.sleep(_PAUSE_SECONDS)
                if any(os.path.lexists(git_dir / "index.lock") for git_dir in self._heads):
                    quiet_from = max(quiet_from, trio.current_time() + 1)
                elif self._switched():
                    async with follow_branch.one_at_a_time(self._source):
                        await self.catch_up()
                    if self.behind:
                        return

    def _switched(self) -> dict[Path, str | None]:
        heads = {git_dir: looks(git_dir, "HEAD") for git_dir in self._heads}
        written = {git_dir: head for git_dir, head in heads.items() if head != self._heads[git_dir]}
        return {each: head for each, head in written.items() if self._source.content(each / "HEAD") == self._on_branch}

    def _top_of(self, git_dir: Path) -> Path | None:
        if git_dir == self._source.git_dir:
            return self._source.files
        is_main = git_dir == self._source.common_dir
        dot_git = git_dir if is_main else git_dir / os.fsdecode(self._source.content(git_dir / "gitdir")).strip()
        return dot_git.parent if dot_git.name == ".git" and dot_git.exists() else None
