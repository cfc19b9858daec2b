"""Opens files and folders that an agent may have swapped for a symlink or a FIFO."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


@contextmanager
def _opened(name: str | Path, flags: int, inside: int | None = None) -> Iterator[int]:
    descriptor = os.open(name, flags, 0o600, dir_fd=inside)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def open_folder(name: str | Path, inside: int | None = None) -> AbstractContextManager[int]:
    """Opens a folder, and refuses a symlink to one."""
    return _opened(name, _FOLDER, inside)


@contextmanager
def open_regular(folder: Path, name: str, flags: int = os.O_RDONLY) -> Iterator[int]:
    """Opens a regular file below `folder`. It follows no symlink, never blocks on a FIFO, and refuses other files."""
    *between, last = name.split("/")
    with ExitStack() as stack:
        inside = stack.enter_context(open_folder(folder))
        for step in between:
            inside = stack.enter_context(open_folder(step, inside))
        descriptor = stack.enter_context(_opened(last, flags | os.O_NOFOLLOW | os.O_NONBLOCK, inside))
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file", str(folder / name))
        yield descriptor
