"""A project's `copy`: untracked files of the source that a new clone needs."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import trio

from launcher.system.safe_open import open_regular

_MOST_READ = 1000
_SMALL_BYTES = 64 << 10


def copy_extras(source: Path, clone: Path, patterns: Sequence[str]) -> list[str]:
    """Runs in a worker thread, before the clone's first run. Returns notes on what was not copied."""
    notes, copied = [], []
    for pattern in patterns:
        if not (matches := sorted(source.glob(pattern))):
            notes.append(f"Nothing in {source} matches {pattern}, which the project copies.")
        for name in (str(path.relative_to(source)) for match in matches for path in _files_under(match)):
            trio.from_thread.check_cancelled()
            try:
                copied += [name] * _copy(source, clone, name)
            except OSError as error:
                notes.append(
                    f"{name} was not copied: it is no plain file, or a symlink leads to it ({error.strerror})."
                )
    # They are often secrets, and must not go into a commit with `git add -A`.
    (clone / ".git/info").mkdir(exist_ok=True)
    with (clone / ".git/info/exclude").open("a", errors="surrogateescape") as exclude:
        exclude.writelines("/" + re.sub(r"([*?[\\ ])", r"\\\1", name) + "\n" for name in copied)
    return notes


def digest_of_extras(source: Path, patterns: Sequence[str]) -> str:
    """Runs in a worker thread. Returns a hash of the names, modes and content of what `copy_extras` would read."""
    digest = hashlib.sha256()
    for name in _names(source, patterns):
        with suppress(OSError), open_regular(source, name) as descriptor, open(descriptor, "rb", closefd=False) as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
            digest.update(ascii((name, os.fstat(descriptor).st_mode, content)).encode())
    return digest.hexdigest()


def read_extras(source: Path, patterns: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Runs in a worker thread. Yields the name and the content of each pattern's first small files."""
    for name in (name for pattern in patterns for name in islice(_names(source, [pattern]), _MOST_READ)):
        with suppress(OSError), open_regular(source, name) as descriptor, open(descriptor, "rb", closefd=False) as file:
            if os.fstat(descriptor).st_size <= _SMALL_BYTES:
                yield name, file.read()


def _names(source: Path, patterns: Sequence[str]) -> Iterator[str]:
    for match in (match for pattern in patterns for match in sorted(source.glob(pattern))):
        for path in _files_under(match):
            trio.from_thread.check_cancelled()
            yield str(path.relative_to(source))


def _files_under(path: Path) -> Iterator[Path]:
    if path.name == ".git":
        return
    if path.is_dir() and not path.is_symlink():
        for entry in sorted(path.iterdir()):
            yield from _files_under(entry)
    else:
        yield path


def _copy(source: Path, clone: Path, name: str) -> bool:
    """No symlink is followed on either side: an agent may have written the source, or the clone's commits."""
    target = clone / name
    if os.path.lexists(target) or ".git" in target.relative_to(clone).parts or target.parent.resolve() != target.parent:
        return False
    with open_regular(source, name) as descriptor, open(descriptor, "rb", closefd=False) as original:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb") as copy:
            os.fchmod(copy.fileno(), os.fstat(descriptor).st_mode & 0o777)
            shutil.copyfileobj(original, copy)
    return True
