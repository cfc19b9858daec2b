"""Disk space that is set aside, so that Mosaic can keep its records on a full disk.

Space that is freed goes to whoever writes first, and that may be the agent that filled the disk. So the reserve
for a running supervisor is never freed: it is allocated to SQLite's write-ahead log in advance. SQLite ignores the
zeros at the log's end, and writes over them. It deletes the log when it closes, so a spare file holds the space
that the next supervisor needs to start.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from launcher.system.paths import DataRoot

_MOST_BYTES = 8 << 20
_FULL_BYTES = 64 << 10
"""A disk with less than this free counts as full."""


class Reserve:
    def __init__(self, database: Path) -> None:
        self._log = database.with_name(f"{database.name}-wal")
        self._spare = DataRoot(database.parent).reserve
        self.size = min(_MOST_BYTES, shutil.disk_usage(database.parent).total // 16)
        """The size in bytes of the log's part, and also of the spare file."""

    def disk_is_full(self) -> bool:
        return self._free() < _FULL_BYTES

    def release_spare(self) -> None:
        self._spare.unlink(missing_ok=True)

    def refill(self) -> None:
        """Take back as much of the reserve as the disk has room for, the log's part first."""
        # SQLite holds no lock on the log itself, so closing a descriptor of it releases none.
        for path, flags in ((self._log, os.O_RDWR), (self._spare, os.O_RDWR | os.O_CREAT)):
            with suppress(OSError):
                descriptor = os.open(path, flags, 0o600)
                try:
                    held = os.fstat(descriptor).st_size
                    if (more := min(self.size - held, self._free() - _FULL_BYTES // 2)) > 0:
                        os.posix_fallocate(descriptor, held, more)
                finally:
                    os.close(descriptor)

    def _free(self) -> int:
        with suppress(OSError):
            return shutil.disk_usage(self._spare.parent).free
        return _FULL_BYTES  # The folder was moved or deleted. SQLite says whether it can still write.
