"""Tells a damaged database from a sound one, and from a disk that is only full."""

import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from launcher.contract.refusal import DatabaseDamaged, StorageFailed

_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Damage(DatabaseDamaged):
    def __init__(self, path: Path, problem: str) -> None:
        self.finding = f"The database {path} is damaged: {problem}."
        super().__init__(f"{self.finding} Run `mosaic repair`, which keeps the damaged file and every thread's work.")


@contextmanager
def refusing(path: Path) -> Iterator[None]:
    """Turn SQLite's errors about this file into refusals."""
    try:
        yield
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise  # These are bugs in Mosaic, and say nothing about the disk.
    except UnicodeDecodeError as error:  # SQLite's message quotes the bytes that it found in place of a table's name.
        raise Damage(path, "its list of tables cannot be read") from error
    except sqlite3.DatabaseError as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _CORRUPT or str(error) == "unsupported file format":
            raise Damage(path, str(error)) from error
        if str(error).startswith("Could not decode to UTF-8"):  # Python raises this one itself, with no code.
            raise Damage(path, "it holds text that Mosaic did not write") from error
        message = f"Cannot use the database {path}: {error}. Check that its disk has room."
        raise StorageFailed(message) from error


def reading(path: Path) -> closing[sqlite3.Connection]:
    """A connection that can neither make the file nor change it."""
    return closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, isolation_level=None))


def format_of(path: Path) -> int:
    """The number of migrations that the file has had. It is 0 for one that is missing or empty."""
    if not path.exists() or path.stat().st_size == 0:  # SQLite would delete the WAL of an empty file.
        return 0
    with refusing(path), reading(path) as connection:
        return int(connection.execute("PRAGMA user_version").fetchone()[0])


def verify(path: Path) -> None:
    """Read every page, and refuse a damaged file."""
    if not format_of(path):
        raise Damage(path, "it is empty" if path.exists() else "it is missing")
    with refusing(path), reading(path) as connection:
        (finding,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
        if finding != "ok":
            raise Damage(path, f"SQLite's check says {finding.splitlines()[-1][:200]!r}")
        # SQLite does not look inside a long text. Decoding each finds bytes that were written over its end.
        for (table,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            deque(connection.execute(f'SELECT * FROM "{table}"'), maxlen=0)
