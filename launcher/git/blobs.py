"""Reads files out of a repository, and makes commits that differ from another in a few files."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace

from launcher.git.git import AS_MOSAIC, Git

_MADE_UP = "refs/mosaic/made-up"
"""The log of this ref keeps each commit that was made to be run, for a day."""


async def sizes_of(git: Git, names: Iterable[str]) -> dict[str, int]:
    """In bytes. What is no file, or is not there, is left out."""
    asked = "".join(f"{name}\n" for name in names).encode()
    lines = (line.split() for line in (await git("cat-file", "--batch-check", stdin=asked)).split("\n"))
    return {words[0]: int(words[2]) for words in lines if words[1:2] == ["blob"]}


async def read_blobs(git: Git, names: Iterable[str], largest: int, in_all: int = 32 << 20) -> dict[str, bytes]:
    """By name. Those over either limit are left out."""
    wanted: dict[str, int] = {}
    for name, size in (await sizes_of(git, names)).items():
        if size <= min(largest, in_all):
            wanted[name], in_all = size, in_all - size
    output = await git.output("cat-file", "--batch=", stdin="".join(f"{name}\n" for name in wanted).encode())
    blobs, start = {}, 0
    for name, size in wanted.items():
        blobs[name] = output[start + 1 : start + 1 + size]
        start += size + 2  # A newline stands before each and after it.
    return blobs


async def store_blob(git: Git, content: bytes) -> str:
    return await git("hash-object", "-w", "--no-filters", "--stdin", stdin=content)


async def commit_with(git: Git, parent: str, files: Mapping[str, tuple[str, str]]) -> str:
    """`files` gives each path its mode and its object, or zeros to delete it. The caller has the mirror to itself."""
    if not files:
        return parent
    entries = os.fsencode("".join(f"{mode} {name}\t{path}\0" for path, (mode, name) in files.items()))
    with tempfile.TemporaryDirectory(dir=git.folder) as folder:
        indexed = replace(git, extra={"GIT_INDEX_FILE": f"{folder}/index"})
        await indexed("read-tree", parent)
        await indexed("update-index", "-z", "--index-info", stdin=entries)
        tree = await indexed("write-tree", "--missing-ok")
    commit = await git(*AS_MOSAIC, "commit-tree", "-m", "Try the tests on other code", "-p", parent, tree)
    await keep_for_a_day(git, commit)
    return commit


async def keep_for_a_day(git: Git, commit: str) -> None:
    await git("update-ref", "--create-reflog", _MADE_UP, commit)
