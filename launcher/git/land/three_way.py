"""Merges trees and writes commits in a thread's mirror.

The mirror has none of the person's settings, so no hook, filter or program of a merge driver can run. git's built-in
drivers do apply, as the `.gitattributes` of the branch choose them.
"""

import os
import re
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

import trio

from launcher.git.changes import changes_between, tree_of
from launcher.git.git import Git, GitExited

_OLDEST_GIT = (2, 38)
"""The first with `git merge-tree --write-tree`."""


@dataclass(frozen=True)
class Merge:
    tree: str
    clean: bool
    conflicts: list[str]


def too_old_to_land(version: str) -> str | None:
    """The problem with a git that prints this for `--version`, if there is one."""
    if tuple(int(number) for number in re.findall(r"\d+", version)[:2]) >= _OLDEST_GIT:
        return None
    return f"Landing needs git {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or newer, and this is {version}."


class Merger:
    def __init__(self, git: Git, branch_tip: str | None, committer: str, scratch: Path) -> None:
        self.git = git
        self.committer = committer
        """With the date, as in a commit's header."""
        self._branch_tip = branch_tip
        self._scratch = scratch
        self._with_attributes: Git | None = None

    async def merge(self, ours: str, theirs: str) -> Merge:
        git = self._with_attributes = self._with_attributes or await self._check_out_attributes()
        options = ("--write-tree", "-z", "--name-only", "--no-messages", "--allow-unrelated-histories")
        try:
            tree, *_ = await git.names("merge-tree", *options, ours, theirs)
        except GitExited as failure:
            if failure.status != 1 or not failure.printed:
                raise
            tree, *conflicts = os.fsdecode(failure.printed).split("\0")
            # Where a file meets a folder, git names the file after the commit that it came from.
            named = (re.sub(f"~({ours}|{theirs})$", "", path) for path in conflicts if path)
            return Merge(tree, False, list(dict.fromkeys(named)))
        return Merge(tree, True, [])

    async def pick(self, onto: str | None, old: str | None, new: str | None) -> Merge:
        """Make the change from the commit `old` to the commit `new` in the files of `onto`. None has no files."""
        fork = await self.stand_in(await tree_of(self.git, old), [])
        ours, theirs = [await self.stand_in(await tree_of(self.git, side), [fork]) for side in (onto, new)]
        return await self.merge(ours, theirs)

    async def without_deleted_lines(self, tree: str, onto: str, old: str | None, new: str | None) -> str:
        """Mends the tree that `pick` has given. The union driver keeps a deleted line if a neighbour has changed."""
        assert self._with_attributes
        changes = await changes_between(self.git, old, await tree_of(self.git, new))
        paths = [path for path, each in changes.items() if each.old_mode[:3] == each.new_mode[:3] == "100"]
        asked = os.fsencode("".join(f"{path}\0" for path in paths))
        words = os.fsdecode(await self._with_attributes.output("check-attr", "-z", "--stdin", "merge", stdin=asked))
        for path in (path for path, driver in zip(paths, words.split("\0")[2::3], strict=True) if driver == "union"):
            names = (changes[path].old, changes[path].new, f"{onto}:{path}")
            try:
                before, after, ours = [await self.git.output("cat-file", "blob", name) for name in names]
            except GitExited:  # The file was renamed since.
                continue
            if (content := await trio.to_thread.run_sync(_with_lines_deleted, before, after, ours)) is not None:
                tree = await self._with_file(tree, path, changes[path].new_mode, content)
        return tree

    async def _with_file(self, tree: str, path: str, mode: str, content: bytes) -> str:
        git = replace(self.git, extra={"GIT_INDEX_FILE": str(self._scratch / ".index")})
        await git("read-tree", tree)
        await git("update-index", "--cacheinfo", mode, await git("hash-object", "-w", "--stdin", stdin=content), path)
        return await git("write-tree", "--missing-ok")

    async def stand_in(self, tree: str, parents: Sequence[str | None]) -> str:
        """A commit that is never kept. A merge with it applies only what none of its parents has."""
        return await self.write(tree, parents, self.committer, "Stand-in\n")

    async def write(self, tree: str, parents: Sequence[str | None], author: str, message: str) -> str:
        header = [f"tree {tree}", *(f"parent {parent}" for parent in parents if parent)]
        text = "\n".join([*header, f"author {author}", f"committer {self.committer}", "", message])
        return await self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=os.fsencode(text))

    async def _check_out_attributes(self) -> Git:
        """A working tree of only those files. It is the one place from which every version of git reads attributes."""
        pattern = [":(glob)**/.gitattributes"]
        found = await changes_between(self.git, None, self._branch_tip, pattern) if self._branch_tip else {}
        for path, change in found.items():
            file = Path(os.path.normpath(self._scratch / path))
            if change.new_mode.startswith("100") and file.is_relative_to(self._scratch):
                with suppress(GitExited):  # A partial clone may lack it.
                    content = await self.git.output("cat-file", "blob", change.new)
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content)
        places = {"GIT_DIR": str(self.git.folder), "GIT_WORK_TREE": str(self._scratch)}
        return replace(self.git.at(self._scratch), extra=places)


def _with_lines_deleted(before: bytes, after: bytes, ours: bytes) -> bytes | None:
    """`ours` without the lines that go from `before` to `after`. None if that change also adds lines."""
    old, new, present = (text.splitlines(keepends=True) for text in (before, after, ours))

    def places_in(other: list[bytes]) -> dict[int, int]:
        blocks = SequenceMatcher(None, old, other).get_matching_blocks()
        return {block.a + step: block.b + step for block in blocks for step in range(block.size)}

    if len(staying := places_in(new)) < len(new):
        return None
    going = {there for here, there in places_in(present).items() if here not in staying}
    return b"".join(line for number, line in enumerate(present) if number not in going)


@asynccontextmanager
async def merger_for(git: Git, branch_tip: str | None, committer: str) -> AsyncIterator[Merger]:
    with tempfile.TemporaryDirectory(dir=git.folder) as scratch:
        yield Merger(git, branch_tip, committer, Path(scratch))
