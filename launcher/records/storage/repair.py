"""The changes that `mosaic repair` makes to a database.

They work on every format and migrate none, so that an earlier release can serve a snapshot that was its own.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from adapters.protocol.prompt import now
from launcher.contract.events import EventKind, Shelf
from launcher.contract.outcomes import Outcome
from launcher.contract.views import ENDED_LANDING_STATES
from launcher.records.messages import Kind
from launcher.records.storage.damage import reading, refusing
from launcher.records.thread_files import KeyedMessage, Row, ThreadFile
from launcher.records.threads import HUMAN, Standing
from launcher.records.turns import TurnKind

_NOT_AGAIN = (
    "The turn failed: the database was repaired, and no longer says what became of this message. "
    "It may have run, so it is not run again."
)
_MAY_HAVE_LANDED = "The database was repaired, and this may have landed since. Look at the branch first."
_STALE_TABLES = ("runs", "waits", "restorations", "checkpoints", "last_checks", "red_branches")
"""Their rows describe processes and files as they were, and acting on one now would undo later work."""
_IDS_FOR_EACH_TURN_NUMBER = 10_000


def owned_folders(path: Path) -> set[str]:
    with refusing(path), reading(path) as connection:
        return {folder for (folder,) in connection.execute("SELECT folder FROM threads")}


@contextmanager
def repairing(path: Path) -> Iterator["RepairWrites"]:
    """The block is one transaction."""
    with refusing(path), closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.row_factory = sqlite3.Row
        connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; BEGIN IMMEDIATE")
        yield RepairWrites(connection)
        connection.execute("COMMIT")


class RepairWrites:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        tables = self._run("SELECT name FROM sqlite_master WHERE type = 'table'")
        self._columns = {
            table: {name for (name,) in self._run("SELECT name FROM pragma_table_info(?)", table)}
            for (table,) in tables
        }

    def threads(self) -> dict[str, Row]:
        """By their folders."""
        return {row["folder"]: dict(row) for row in self._run("SELECT * FROM threads ORDER BY id")}

    def as_recorded(self, thread: Row) -> ThreadFile:
        sessions = self._run("SELECT * FROM sessions WHERE thread_id = ? ORDER BY number", thread["id"])
        owner = self._value("SELECT folder FROM threads WHERE id = ?", thread["owner_id"])
        return ThreadFile(thread, [dict(row) for row in sessions], owner, outdated=True)

    def highest_id(self) -> int:
        return int(self._value("SELECT coalesce(max(seq), 0) FROM sqlite_sequence"))

    def skip_ids(self, floor: int) -> None:
        """New ids begin above `floor`, so that one which a client holds never comes to mean something else."""
        self._run("DELETE FROM sqlite_sequence")
        counted = "SELECT name, ? FROM sqlite_master WHERE type = 'table' AND sql LIKE '%AUTOINCREMENT%'"
        self._run(f"INSERT INTO sqlite_sequence {counted}", floor)

    def skip_turn_numbers(self, floor: int) -> None:
        """One row stands for each thread's lost turns. No reminder and no `resume` goes on from an interrupted one."""
        for thread in self.threads().values() if "turns" in self._columns else ():
            last = self._value("SELECT coalesce(max(number), 0) FROM turns WHERE thread_id = ?", thread["id"])
            place = {"thread_id": thread["id"], "number": last + floor // _IDS_FOR_EACH_TURN_NUMBER}
            self._insert("turns", place, kind=TurnKind.LOST, began=now(), ended=now(), outcome=Outcome.INTERRUPTED)

    def end_open_work(self) -> tuple[list[int], list[str]]:
        """Returns the ids of the messages that left the queues, and the threads whose landing was open."""
        queued = self._run(
            "SELECT m.id, at, m.sender_id, sender, m.recipient_id, recipient, kind FROM unread u"
            " JOIN messages m ON m.id = message_id WHERE u.recipient_id IS NOT NULL ORDER BY m.id"
        )
        self._run("DELETE FROM unread WHERE recipient_id IS NOT NULL")  # Their questions go with them.
        for message in queued:
            if message["kind"] == Kind.REQUEST and not self._value(
                "SELECT 1 FROM messages WHERE reply_to = ?", message["id"]
            ):
                result = self._fail(dict(message))
                if message["sender"] == HUMAN:  # A result in an agent's queue would wake it.
                    self._insert("unread", {"message_id": result, "sender_id": message["recipient_id"]})
        self._run("UPDATE threads SET cut_off = NULL")
        for table in self._columns.keys() & _STALE_TABLES:
            self._run(f"DELETE FROM {table}")
        if "turns" in self._columns:
            self._run("UPDATE turns SET ended = ?, outcome = ? WHERE ended IS NULL", now(), Outcome.CUT_OFF)
        if "shifts" in self._columns:  # It no longer knows what it has spent, or which tasks it has begun.
            self._run("UPDATE shifts SET state = 'stopped', ended = coalesce(ended, ?)", now())
        landings = []
        if "landings" in self._columns:
            is_open = f"state NOT IN {ENDED_LANDING_STATES}"
            landings = [thread for (thread,) in self._run(f"SELECT thread FROM landings WHERE {is_open}")]
            failed = "UPDATE landings SET state = 'failed', since = ?, why = ?, message = NULL"
            self._run(f"{failed} WHERE {is_open}", now(), _MAY_HAVE_LANDED)
        return [message["id"] for message in queued], landings

    def drop(self, thread: Row) -> None:
        self._run("DELETE FROM unread WHERE recipient_id IS NULL AND sender_id = ?", thread["id"])
        self._run("DELETE FROM threads WHERE id = ?", thread["id"])

    def put(self, folder: str, file: ThreadFile) -> bool:
        """Record the thread as the file has it. Returns False, with nothing changed, if that clashes with a record."""
        self._run("SAVEPOINT thread")
        try:
            self._put(folder, file)
        except sqlite3.IntegrityError:
            self._run("ROLLBACK TO thread")
            return False
        finally:
            self._run("RELEASE thread")
        return True

    def join_team(self, thread: Row, owner: Row | None, file: ThreadFile) -> None:
        """Give the thread its owner, and count what it and its team are known to have spent."""
        owner_id = owner["id"] if owner else None
        self._run("UPDATE threads SET owner_id = ? WHERE id = ?", owner_id, thread["id"])
        for row in file.spend:
            self._raise_spend(row, thread_id=thread["id"], launched_by=owner_id)
        for row in file.team_spend:
            self._raise_spend(row, launched_by=thread["id"])

    def spent(self, thread: Row) -> float:
        query = "SELECT total(cost) FROM session_spend WHERE thread_id = ?1 OR launched_by = ?1"
        return float(self._value(query, thread["id"]))

    def hold(self, thread: Row) -> None:
        """For a thread that may have been stopped, or denied a host, since it was last recorded."""
        self._update("threads", thread["id"], {"standing": Standing.STOPPED_BY_HUMAN, "why": None})
        self._update("threads", thread["id"], {"allow_hosts": "", "team_hosts": ""})

    def retire_keys(self, thread: Row, keyed: Iterable[KeyedMessage], *, with_ids: bool) -> list[int]:
        """Give each message that is known only by its key a result, which a repeat then gets. Returns their ids."""
        ids = []
        for message in keyed:
            if not self._value("SELECT 1 FROM messages WHERE key = ?", message.key):
                is_free = with_ids and not self._value("SELECT 1 FROM messages WHERE id = ?", message.id)
                request = {"id": message.id if is_free else None, "at": message.at, "key": message.key}
                request |= {"sender": HUMAN, "recipient_id": thread["id"], "recipient": thread["name"]}
                text = "(The text of this message was lost with the database.)"
                ids.append(self._insert("messages", request, kind=Kind.REQUEST, ok=True, text=text))
                self._fail(request | {"id": ids[-1], "sender_id": None})
        return ids

    def revoke_launches(self, also_in: Iterable[str]) -> list[str]:
        known = self._run("SELECT project FROM threads UNION SELECT project FROM tasks")
        projects = sorted({*also_in, *(project for (project,) in known)})
        for project in projects:
            event = {"at": now(), "project": project, "kind": EventKind.LAUNCH_REVOKED}
            self._insert("events", event, shelf=Shelf.LAUNCH, details="{}")
        return projects

    def _put(self, folder: str, file: ThreadFile) -> None:
        columns = file.thread | {"folder": folder, "cut_off": None, "owner_id": None}
        columns.pop("id", None)
        if thread_id := self._value("SELECT id FROM threads WHERE folder = ?", folder):
            self._update("threads", thread_id, columns)
        else:
            thread_id = self._insert("threads", columns)
        self._run("UPDATE sessions SET is_default = 0 WHERE thread_id = ?", thread_id)
        for session in file.sessions:
            if self._value("SELECT 1 FROM sessions WHERE id = ? AND thread_id = ?", session["id"], thread_id):
                self._update("sessions", session["id"], session)
            else:
                self._insert("sessions", session, thread_id=thread_id)
            if session["is_default"]:
                # The next supervisor sweeps this run, and so counts the compactions that the last real one left.
                self._insert("runs", {"thread_id": thread_id, "session": session["id"]})
        for row in file.announcements:
            self._run("INSERT OR IGNORE INTO announcements VALUES (?, ?)", row["session_id"], row["entry"])

    def _raise_spend(self, row: Row, **payers: int | None) -> None:
        """Spend only grows, so the larger of two records is the later. A removed thread's has the thread 0."""
        self._run("INSERT OR IGNORE INTO session_spend (id, thread_id) VALUES (?, 0)", row["id"])
        before = self._run("SELECT * FROM session_spend WHERE id = ?", row["id"])[0]
        is_later = all((row[name] or 0) >= (before[name] or 0) for name in ("input", "output", "cost"))
        self._update("session_spend", row["id"], (row if is_later else {}) | payers)

    def _fail(self, request: Row) -> int:
        parties = {
            "sender_id": request["recipient_id"],
            "sender": request["recipient"],
            "recipient_id": request["sender_id"],
            "recipient": request["sender"],
        }
        result = {"kind": Kind.RESULT, "reply_to": request["id"], "ok": False, "outcome": Outcome.CUT_OFF}
        return self._insert("messages", parties | result, at=now(), text=_NOT_AGAIN)

    def _insert(self, table: str, row: Row, **more: object) -> int:
        """Like `_update`, it leaves out the columns that this format lacks."""
        known = {name: value for name, value in (row | more).items() if name in self._columns[table]}
        statement = f"INSERT INTO {table} ({', '.join(known)}) VALUES ({', '.join('?' * len(known))})"
        return self._connection.execute(statement, tuple(known.values())).lastrowid or 0

    def _update(self, table: str, row_id: object, row: Row) -> None:
        known = {name: value for name, value in row.items() if name in self._columns[table] and name != "id"}
        self._run(
            f"UPDATE {table} SET {', '.join(f'{name} = ?' for name in known)} WHERE id = ?", *known.values(), row_id
        )

    def _run(self, statement: str, *values: object) -> list[sqlite3.Row]:
        return self._connection.execute(statement, values).fetchall()

    def _value(self, query: str, *values: object) -> Any:
        return next((row[0] for row in self._run(query, *values)), None)
