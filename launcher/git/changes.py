"""The files that differ between two commits."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

from launcher.git.git import Git

ABSENT, EXECUTABLE, SYMLINK, SUBMODULE = "000000", "100755", "120000", "160000"
"""Modes, as git prints them."""


@dataclass(frozen=True)
class Change:
    old_mode: str
    new_mode: str
    old: str
    new: str


async def tree_of(git: Git, commit: str | None) -> str:
    """The empty tree where there is no commit."""
    return await (git("rev-parse", f"{commit}^{{tree}}") if commit else git("hash-object", "-t", "tree", "/dev/null"))


async def changes_between(git: Git, old: str | None, new: str, pathspecs: Sequence[str] = ()) -> dict[str, Change]:
    """By path. A renamed file is there under both of its names."""
    options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
    words = await git.names("diff-tree", *options, old or await tree_of(git, None), new, "--", *pathspecs)
    return dict(_parsed(words))


async def changes_of_each(git: Git, commits: Sequence[str]) -> list[tuple[str, Change]]:
    """What each of the commits changes, with the path. A merge changes nothing."""
    options = ("--stdin", "--root", "--no-commit-id", "-r", "-z", "--no-renames", "--ignore-submodules=none")
    listing = await git.output("diff-tree", *options, stdin="".join(f"{commit}\n" for commit in commits).encode())
    return _parsed(os.fsdecode(listing).split("\0")[:-1])


def _parsed(words: list[str]) -> list[tuple[str, Change]]:
    return [(path, Change(*line[1:].split()[:4])) for line, path in zip(words[::2], words[1::2], strict=True)]


def folders_above(path: str) -> list[str]:
    """The outermost first."""
    return [path[:place] for place, character in enumerate(path) if character == "/"]
