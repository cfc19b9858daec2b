"""Tells a damaged database from a sound one, and from a disk that is only full."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from launcher.contract.refusal import Code, Refusal

_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def damaged(path: Path, problem: str) -> Refusal:
    advice = "Run `mosaic repair`, which keeps the damaged file and every thread's work."
    return Refusal(Code.DATABASE_DAMAGED, f"The database {path} is damaged: {problem}. {advice}")


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn SQLite's errors about this file into refusals."""
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise  # These are bugs in Mosaic, and say nothing about the disk.
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT:
            raise damaged(path, str(error)) from error
        if str(error).startswith("Could not decode to UTF-8"):  # Python raises this one itself, with no code.
            raise damaged(path, "it holds text that Mosaic did not write") from error
        message = f"Cannot use the database {path}: {error}. Check that its disk has room."
        raise Refusal(Code.STORAGE_FAILED, message) from error


def reading(path: Path) -> closing[sqlite3.Connection]:
    """A connection that can neither make the file nor change it."""
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None))


def format_of(path: Path) -> int:
    """The number of migrations that the file has had. It is 0 for one that is missing or empty."""
    if not path.exists() or path.stat().st_size == 0:  # SQLite would delete the WAL of an empty file.
        return 0
    with refusing(path), reading(path) as connection:
        return int(connection.execute("PRAGMA user_version").fetchone()[0])


def verify(path: Path, seconds: float | None = None) -> bool:
    """Read every page, and refuse a damaged file. Returns False if `seconds` were not enough to tell."""
    if not format_of(path):
        raise damaged(path, "it is empty" if path.exists() else "it is missing")
    with refusing(path), reading(path) as connection:
        if seconds is not None:
            deadline = time.monotonic() + seconds
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        try:
            (finding,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
        except sqlite3.OperationalError as error:
            if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_INTERRUPT:
                return False
            raise
    if finding != "ok":
        raise damaged(path, f"SQLite's check says {finding.splitlines()[-1][:200]!r}")
    return True
