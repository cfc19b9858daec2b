"""Reads the files that a project's `prepare` depends on out of a checkout, and lays them out in an empty folder."""

import hashlib
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

import trio

from launcher.contract.refusal import TooLarge
from launcher.system.safe_open import open_folder, open_regular

MAX_BYTES = 64 << 20
MAX_FILES = 10_000
MAX_DEPTH = 64

_Pattern = tuple[str, ...]


@dataclass(frozen=True)
class NamedFile:
    name: str
    mode: int
    """As git has it: a plain file, an executable one or a symlink."""
    content: bytes
    """For a symlink, where it points."""


def read_named(checkout: Path, patterns: Sequence[str]) -> list[NamedFile]:
    """Runs in a worker thread. No symlink is followed, because an agent may have committed it."""
    found: list[NamedFile] = []
    room = MAX_BYTES
    with open_folder(checkout) as top:
        for name, inside, entry in _matches(top, "", {PurePosixPath(each).parts for each in patterns}):
            if entry.is_symlink():
                found.append(NamedFile(name, stat.S_IFLNK, os.fsencode(os.readlink(entry.name, dir_fd=inside))))
            elif entry.is_file():
                with open_regular(checkout, name) as descriptor, open(descriptor, "rb", closefd=False) as file:
                    status = os.fstat(descriptor)
                    content = file.read(min(status.st_size, room + 1))
                found.append(NamedFile(name, 0o755 if status.st_mode & stat.S_IXUSR else 0o644, content))
                room -= len(content)
            if room < 0 or len(found) > MAX_FILES:
                problem = f"prepare.files matches over {MAX_FILES:,} files or {MAX_BYTES >> 20} MiB."
                raise TooLarge(f"{problem} Name only manifests and lock files there.")
    return found


def digest_of(files: Sequence[NamedFile]) -> str:
    listing = [(file.name, file.mode, hashlib.sha256(file.content).hexdigest()) for file in files]
    return hashlib.sha256(ascii(listing).encode()).hexdigest()


def lay_out(files: Sequence[NamedFile], folder: Path) -> None:
    """Links come last, so that nothing is written through one."""
    for file in files:
        (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
    for file in sorted(files, key=lambda file: file.mode == stat.S_IFLNK):
        if file.mode == stat.S_IFLNK:
            (folder / file.name).symlink_to(os.fsdecode(file.content))
        else:
            (folder / file.name).write_bytes(file.content)
            (folder / file.name).chmod(file.mode)


def _matches(inside: int, prefix: str, patterns: set[_Pattern]) -> Iterator[tuple[str, int, os.DirEntry[str]]]:
    """Yields each match's name, its open folder and its entry there. It enters only folders that can hold one."""
    trio.from_thread.check_cancelled()
    with os.scandir(inside) as listing:
        entries = sorted((entry for entry in listing if entry.name != ".git"), key=lambda entry: entry.name)
    for entry in entries:
        rest = {left for pattern in patterns for left in _after(pattern, entry.name)}
        if not entry.is_dir(follow_symlinks=False):
            if () in rest:
                yield prefix + entry.name, inside, entry
        elif rest and prefix.count("/") < MAX_DEPTH:
            with open_folder(entry.name, inside) as below:
                yield from _matches(below, f"{prefix}{entry.name}/", rest)


def _after(pattern: _Pattern, name: str) -> Iterator[_Pattern]:
    """What can be left of a pattern once it has taken `name`. An empty one takes all that lies below."""
    if not pattern:
        yield pattern
    elif pattern[0] == "**":
        yield pattern
        yield from _after(pattern[1:], name)
    elif name == pattern[0] or fnmatchcase(name, pattern[0]):
        yield pattern[1:]
