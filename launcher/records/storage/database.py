"""The SQLite connection: migrations and transactions. Used only from the event loop, and never across an await."""

import logging
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from launcher.contract import views
from launcher.contract.refusal import DatabaseDamaged, Refusal, StorageError, StorageFailed
from launcher.records.storage.damage import format_of, refusing
from launcher.records.storage.reserve import Reserve
from launcher.records.storage.snapshots import Occasion, copy_database, take_snapshot
from launcher.system.disk import MAKE_ROOM
from launcher.system.paths import DataRoot

MIGRATIONS = sorted(Path(__file__).parent.with_name("migrations").glob("*.sql"))
"""The n-th migration brings `user_version` to n. One that was released is never edited."""

log = logging.getLogger(__name__)


def is_for_lack_of_room(refusal: Refusal) -> bool:
    """Whether SQLite refused a write because the disk is full, and not because the database is damaged."""
    code = getattr(refusal.__cause__, "sqlite_errorcode", None)
    return code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


class Database:
    def __init__(
        self, path: Path, migrations: Sequence[Path] = MIGRATIONS, *, snapshot: bool = True, frozen: bool = False
    ) -> None:
        """With `snapshot`, one is taken before an older format is migrated.

        A `frozen` one is for another thread. It is only read, and shows one moment for as long as it is open.
        """
        self._path = path
        self._committed: list[Callable[[], None]] = []
        self._owed: deque[tuple[Callable[[], object], views.UnwrittenAnswer | None]] = deque()
        self._reserve: Reserve | None = None
        self._before_commit: Callable[[], None] = lambda: None
        self._after_transaction: Callable[[bool], None] = lambda committed: None
        self.on_damage: Callable[[Refusal], None] = lambda refusal: None
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)
        with self._refusing():
            self._connection = sqlite3.connect(path, isolation_level=None)
            self._connection.row_factory = sqlite3.Row
        try:
            if frozen:
                self.rows("PRAGMA temp_store = MEMORY")
                self.rows("BEGIN")
            else:
                self._migrate(migrations, snapshot)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        try:
            return self._connection.execute(query, values).fetchall()
        except Exception:
            with self._refusing():  # Around the query itself, this would take as long as most queries do.
                raise

    def row(self, query: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    def value(self, query: str, *values: object) -> Any:
        row = self.row(query, *values)
        return row[0] if row else None

    def page(self, query: str, *values: object, size: Callable[[sqlite3.Row], int]) -> list[sqlite3.Row]:
        """The query's first rows: at most a thousand, and no more once they hold 8 MiB."""
        rows: list[sqlite3.Row] = []
        room = 8 << 20
        with self._refusing():
            cursor = self._connection.execute(query, values)
            while room > 0 and len(rows) < 1000 and (row := cursor.fetchone()):
                rows.append(row)
                room -= size(row)
            cursor.close()
        return rows

    def change(self, statement: str, *values: object) -> None:
        with self.transaction():
            self.rows(statement, *values)

    def change_each(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self.transaction(), self._refusing():
            self._connection.executemany(statement, rows)

    def insert(self, table: str, **columns: object) -> int:
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        with self.transaction(), self._refusing():
            return self._connection.execute(statement, tuple(columns.values())).lastrowid or 0

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """The block's writes are all on disk when it ends, or none is. An inner block joins the outer one."""
        if self._connection.in_transaction:
            yield
            return
        self.catch_up()
        if self._reserve and self._reserve.disk_is_full():
            raise StorageFailed(f"The disk of {self._path.parent} is full. {MAKE_ROOM}")
        with self._atomically():
            yield

    def keep_reserve(self, reserve: Reserve) -> None:
        """From now on a full disk refuses each transaction but those of `eventually` and `urgently`."""
        self._reserve = reserve
        # The log is reused from its start after a checkpoint, so most of it is always free.
        self.rows(f"PRAGMA wal_autocheckpoint = {max(1, reserve.size // 4 // self.value('PRAGMA page_size'))}")
        reserve.refill()

    def urgently(self, write: Callable[[], object]) -> None:
        """Write what is held back and then this, now, with all of the reserve if need be. Refuses if that fails."""

        def attempt() -> None:
            self.catch_up()
            with self._atomically():
                write()

        try:
            attempt()
        except StorageFailed:
            if not self._reserve:
                raise
            self._reserve.release_spare()
            attempt()

    def unwritten_answers(self) -> list[views.UnwrittenAnswer]:
        return [answer for _, answer in self._owed if answer]

    def eventually(self, write: Callable[[], object], answer: views.UnwrittenAnswer | None = None) -> None:
        """Record what has already happened, in the reserve if the disk is full.

        If that is used up, the write is held back, and goes in before any later transaction. `answer` is what a
        person is shown in case it never does.
        """
        if self._connection.in_transaction:
            write()
            return
        self._owed.append((write, answer))
        with suppress(StorageError):
            self.catch_up()

    def catch_up(self) -> None:
        while self._owed:
            write, answer = self._owed.popleft()
            try:
                with self._atomically():
                    write()
            except StorageFailed:
                self._owed.appendleft((write, answer))
                raise
            except DatabaseDamaged:
                log.warning("Dropped a write, because the database is damaged.")
                raise
            except Refusal as refusal:  # What it was about is gone, which is no fault of the next transaction's.
                log.warning("Dropped a write: %s", refusal)

    def once_committed(self, callback: Callable[[], None]) -> None:
        with self.transaction():
            self._committed.append(callback)

    def around_commit(self, before: Callable[[], None], after: Callable[[bool], None]) -> None:
        """`before` may add writes to each transaction. `after` is told whether the transaction was committed."""
        self._before_commit, self._after_transaction = before, after

    def on_write(
        self,
        columns: Mapping[str, Sequence[str]],
        listener: Callable[[Any], None],
        label: str = "written",
        changes: Sequence[str] = ("INSERT", "UPDATE", "DELETE"),
    ) -> None:
        """Give the listener the values in these columns of each row that is written to or deleted from their table.

        Each listener needs a label of its own.
        """
        self._connection.create_function(label, 1, listener)
        for table, names in columns.items():
            for change in changes:
                row = "OLD" if change == "DELETE" else "NEW"
                calls = ", ".join(f"{label}({row}.{name})" for name in names)
                when = f"AFTER {change} ON main.{table}"
                self.rows(f"CREATE TEMP TRIGGER {label}_{table}_{change} {when} BEGIN SELECT {calls}; END")

    @contextmanager
    def noticing_damage(self) -> Iterator[None]:
        """Tell `on_damage` if the block finds the database damaged."""
        try:
            yield
        except DatabaseDamaged as refusal:
            self.on_damage(refusal)
            raise

    @contextmanager
    def _atomically(self) -> Iterator[None]:
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self._before_commit()
            self.rows("COMMIT")
        except BaseException:
            self._committed.clear()
            self._connection.rollback()
            self._after_transaction(False)
            raise
        self._after_transaction(True)
        callbacks, self._committed = self._committed, []
        for callback in callbacks:
            callback()

    def _migrate(self, migrations: Sequence[Path], snapshot: bool) -> None:
        """All that are pending run in one transaction, so an upgrade that fails leaves the data as it was."""
        pending = pending_migrations(self._path, self.value("PRAGMA user_version"), migrations)
        if snapshot and 0 < len(pending) < len(migrations):
            take_snapshot(self._path, Occasion.UPGRADE)
        self.rows("PRAGMA journal_mode = WAL")
        self.rows("PRAGMA synchronous = FULL")
        self.rows("PRAGMA temp_store = MEMORY")
        if pending:
            script = "\n".join(migration.read_text() for migration in pending)
            try:
                with self._refusing():
                    self._connection.executescript(
                        f"BEGIN;\n{script}\nPRAGMA user_version = {len(migrations)};\nCOMMIT;"
                    )
            except (Refusal, sqlite3.IntegrityError) as error:
                if isinstance(error, DatabaseDamaged):
                    raise
                raise StorageFailed(
                    f"Cannot bring the database to format {len(migrations)}: {error.__cause__ or error}. "
                    "It is as it was, and the earlier Mosaic can still use it. Check that its disk has room.",
                ) from error
        self.rows("PRAGMA foreign_keys = ON")

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, UnicodeDecodeError):
            with self.noticing_damage(), refusing(self._path):
                raise


def rehearse_migration(path: Path, migrations: Sequence[Path] = MIGRATIONS) -> None:
    """Try the pending migrations on a copy, and refuse if they fail. Another process may be using the database."""
    if (version := format_of(path)) and pending_migrations(path, version, migrations):
        scratch = DataRoot(path.parent).scratch
        scratch.mkdir(0o700, exist_ok=True)
        with TemporaryDirectory(prefix="rehearsal-", dir=scratch) as folder:
            copy_database(path, copy := Path(folder, path.name))
            Database(copy, migrations, snapshot=False).close()


def pending_migrations(path: Path, version: int, migrations: Sequence[Path] = MIGRATIONS) -> Sequence[Path]:
    if version > len(migrations):
        raise StorageFailed(
            f"The database {path} is in format {version}, from a newer Mosaic. "
            f"This one reads up to {len(migrations)}: upgrade it.",
        )
    return migrations[version:]
