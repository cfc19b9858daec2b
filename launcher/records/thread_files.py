"""What each thread's folder says of its thread, so that `mosaic repair` can adopt it without the database.

`thread.json` holds the thread's rows. `message-keys.jsonl` lists the idempotency keys of the messages that it was
sent, so that a client which repeats one after a repair does not run it again. No sandbox mounts either file.
"""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from launcher.contract.refusal import Refusal, StorageError
from launcher.records.storage.database import Database
from launcher.system.files import replace_file
from launcher.system.paths import DataRoot, ThreadFolder

log = logging.getLogger(__name__)

Row = dict[str, Any]

_PRESENT, _OUTDATED, _KEYS = "thread.json", "thread.outdated.json", "message-keys.jsonl"
_NOT_KEPT = ("id", "owner_id", "payer_id", "folder", "cut_off")
_NOT_KEPT_OF_SESSIONS = ("number", "thread_id", "collection_failed")
_SPEND = "SELECT id, input, output, cacheRead, cacheWrite, cost, reported_cost, unpriced, estimated FROM session_spend"


class ThreadFile(msgspec.Struct, frozen=True):
    thread: Row
    sessions: list[Row]
    owner: str | None = None
    """The folder of the thread that owns it."""
    announcements: list[Row] = []
    spend: list[Row] = []
    """This and `team_spend` are from the end of its last run, because the file is not written for each turn."""
    team_spend: list[Row] = []
    outdated: bool = False
    """Whether the thread may have changed since."""


class KeyedMessage(msgspec.Struct, frozen=True):
    id: int
    at: str
    key: str


class ThreadFiles:
    """Writes after each commit, and before the caller hears of the change. Triggers say when, so none is missed."""

    def __init__(self, database: Database, root: DataRoot) -> None:
        self._database = database
        self._root = root
        self._due: set[int] = set()
        watched = {"threads": ["id", "owner_id"], "sessions": ["thread_id"]}
        database.on_write(watched, self._thread_changed, "thread_file")
        database.on_write({"runs": ["thread_id"]}, self._thread_changed, "run_ended", ["DELETE"])
        for table, column, write in (
            ("announcements", "session_id", self._announced),
            ("messages", "id", self._add_key),
        ):
            database.on_write({table: [column]}, partial(self._after_commit, write), f"{table}_file")

    def write_all(self) -> None:
        """For a supervisor's start. A file that is up to date is only read."""
        self._due |= {thread_id for (thread_id,) in self._database.rows("SELECT id FROM threads")}
        self.catch_up()

    def catch_up(self) -> None:
        for thread_id in list(self._due):
            with suppress(OSError, StorageError):  # It stays due.
                self._write(thread_id)
                self._due.discard(thread_id)

    def _thread_changed(self, thread_id: int | None) -> None:
        if thread_id is not None:
            self._due.add(thread_id)
            self._database.once_committed(self.catch_up)

    def _after_commit(self, write: Callable[[Any], None], value: object) -> None:
        def attempt() -> None:
            try:
                write(value)
            except (OSError, Refusal) as error:
                log.warning("Could not write to a thread's folder: %s", error)

        self._database.once_committed(attempt)

    def _announced(self, session_id: str) -> None:
        if thread_id := self._database.value("SELECT thread_id FROM sessions WHERE id = ?", session_id):
            self._due.add(thread_id)
            self.catch_up()

    def _add_key(self, message: int) -> None:
        query = "SELECT folder, m.id, m.at, m.key FROM messages m JOIN threads t ON t.id = m.recipient_id"
        for folder, *keyed in self._database.rows(f"{query} WHERE m.id = ? AND m.key IS NOT NULL", message):
            with open(self._root.thread(folder).path / _KEYS, "ab", buffering=0, opener=_private) as file:
                # The newline comes first, so that a line which a full disk has torn does not spoil the next.
                file.write(b"\n" + msgspec.json.encode(KeyedMessage(*keyed)))
                os.fdatasync(file)

    def _write(self, thread_id: int) -> None:
        row = self._database.row("SELECT * FROM threads WHERE id = ?", thread_id)
        if row and (folder := self._root.thread(row["folder"])).path.is_dir():
            try:
                _replace(folder, msgspec.json.format(msgspec.json.encode(self._content(dict(row)))) + b"\n")
            except (OSError, StorageError):
                mark_outdated(folder)
                raise

    def _content(self, row: Row) -> ThreadFile:
        def rows(query: str, without: tuple[str, ...] = ()) -> list[Row]:
            found = map(dict, self._database.rows(query, row["id"]))
            return [{name: value for name, value in each.items() if name not in without} for each in found]

        return ThreadFile(
            thread={name: value for name, value in row.items() if name not in _NOT_KEPT},
            sessions=rows("SELECT * FROM sessions WHERE thread_id = ? ORDER BY number", _NOT_KEPT_OF_SESSIONS),
            owner=self._database.value("SELECT folder FROM threads WHERE id = ?", row["owner_id"]),
            announcements=rows("SELECT a.* FROM announcements a JOIN sessions ON id = session_id WHERE thread_id = ?"),
            spend=rows(f"{_SPEND} WHERE thread_id = ?"),
            team_spend=rows(f"{_SPEND} WHERE launched_by = ?"),
        )


def _replace(folder: ThreadFolder, text: bytes) -> None:
    path = folder.path / _PRESENT
    with suppress(FileNotFoundError):
        if path.read_bytes() == text:
            return
    replace_file(path, text)
    (folder.path / _OUTDATED).unlink(missing_ok=True)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def mark_outdated(folder: ThreadFolder) -> None:
    """A rename needs no room on the disk. A repair then does not rely on the file for a stop or a host."""
    with suppress(FileNotFoundError):
        (folder.path / _PRESENT).replace(folder.path / _OUTDATED)


def read_thread_file(folder: ThreadFolder) -> ThreadFile | None:
    """None if there is none, or it is damaged too."""
    for name in (_PRESENT, _OUTDATED):
        with suppress(OSError, ValueError):
            found = msgspec.json.decode((folder.path / name).read_bytes(), type=ThreadFile)
            is_whole = found.thread.keys() >= {"name", "project", "role", "harness", "adapter", "standing", "budget"}
            if is_whole and sum(bool(session.get("is_default")) for session in found.sessions) == 1:
                return msgspec.structs.replace(found, outdated=name == _OUTDATED)
    return None


def read_keys(folder: ThreadFolder) -> list[KeyedMessage]:
    found = []
    with suppress(OSError), (folder.path / _KEYS).open("rb") as file:
        for line in file:
            with suppress(ValueError):
                found.append(msgspec.json.decode(line, type=KeyedMessage))
    return found
