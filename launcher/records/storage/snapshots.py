"""Consistent copies of the database, in `snapshots/` beside it. Each is a whole SQLite file with no WAL."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from launcher.contract.refusal import DatabaseDamaged, Refusal, StorageError, StorageFailed
from launcher.records.storage.damage import Damage, format_of, reading, refusing, verify
from launcher.system.files import move_durably
from launcher.system.paths import DataRoot

KEPT = 3
"""So many are kept for each occasion, so that daily ones never push out the way back from an upgrade."""

_TIME = "%Y%m%dT%H%M%S.%fZ"
_NAME = re.compile(r"(\d{8}T\d{6}\.\d{6}Z)-format(\d+)-(daily|upgrade)\.db")


class Occasion(StrEnum):
    DAILY = "daily"
    UPGRADE = "upgrade"


@dataclass(frozen=True)
class Snapshot:
    at: datetime
    format: int
    occasion: Occasion
    path: Path

    def last_event(self) -> int | None:
        """The id of the last event that was logged before it was taken, or None if that cannot be read."""
        try:
            with refusing(self.path), reading(self.path) as connection:
                row = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = 'events'").fetchone()
        except (StorageError, sqlite3.Error):
            return None
        return row[0] if row else 0


def folder_of(database: Path) -> Path:
    return DataRoot(database.parent).snapshots


def snapshots_of(database: Path) -> list[Snapshot]:
    """Newest first, and last those that cannot be read.

    The clock may have been wrong when one was taken. Ids only grow, so what a snapshot holds says how new it is.
    """

    def newness(snapshot: Snapshot) -> tuple[int, datetime]:
        last = snapshot.last_event()
        return -1 if last is None else last, snapshot.at

    found = (
        Snapshot(datetime.strptime(name[1], _TIME).replace(tzinfo=UTC), int(name[2]), Occasion(name[3]), path)
        for path in folder_of(database).glob("*.db")
        if (name := _NAME.fullmatch(path.name))
    )
    return sorted(found, key=newness, reverse=True)


def take_snapshot(database: Path, occasion: Occasion) -> Path:
    """It gets its name, and older ones go, only once it is verified and on disk. Any Python thread may call this."""
    folder, at = folder_of(database), datetime.now(UTC)
    folder.mkdir(0o700, exist_ok=True)
    unfinished = folder / "unfinished"
    try:
        copy_database(database, unfinished)
        path = folder / f"{at:{_TIME}}-format{format_of(unfinished)}-{occasion}.db"
        move_durably(unfinished, path)
    finally:
        unfinished.unlink(missing_ok=True)
    older = [each for each in snapshots_of(database) if each.occasion is occasion and each.path != path]
    # An upgrade that fails again and again must not push out the snapshots of earlier formats.
    repeats = [each for each in older if occasion is Occasion.UPGRADE and each.format == format_of(path)]
    for each in (*repeats, *[each for each in older if each not in repeats][KEPT - 1 :]):
        each.path.unlink()
    return path


def copy_database(source: Path, target: Path) -> None:
    """Copy what is committed, while others may be writing, and refuse unless the copy is sound."""
    if not format_of(source):
        raise Damage(source, "it is empty" if source.exists() else "it is missing")
    for path in with_side_files(target):
        path.unlink(missing_ok=True)
    target.touch(0o600)
    with refusing(source), reading(source) as original, closing(sqlite3.connect(target)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")
        original.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")  # The copied header says WAL.
    try:
        verify(target)
    except Refusal as refusal:
        if isinstance(refusal, DatabaseDamaged):
            verify(source)  # This names the right file.
        raise StorageFailed(f"A copy of {source} came out damaged. Check its disk.") from refusal


def with_side_files(database: Path) -> list[Path]:
    """The files that SQLite keeps beside a database, and last the database itself."""
    return [database.with_name(database.name + ending) for ending in ("-wal", "-shm", "-journal", "")]
