"""The sessions table, and the compactions that each session's harness announced."""

import secrets
import sqlite3
import uuid
from dataclasses import dataclass
from pathlib import Path

from adapters.protocol.prompt import now
from launcher.contract.events import EventKind
from launcher.records.storage.database import Database
from launcher.records.threads import Thread


@dataclass(frozen=True)
class Session:
    id: str
    at: str
    name: str
    predecessor: str | None
    store: Path
    transcript: str
    cwd: str
    """The working directory, inside the sandbox, that its transcripts were written in."""
    default: bool
    retired: bool
    clearing: bool
    collection_failed: bool
    handing_off: bool
    """Whether its next turn is to be a handoff."""
    note: str | None
    """What it wrote for its successor."""


class Sessions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        thread: Thread,
        name: str,
        cwd: str,
        *,
        predecessor: str | None = None,
        adopted: Path | None = None,
    ) -> Session:
        """Makes its store too. It is the default if the thread has none."""
        session_id = secrets.token_hex(6)
        with self._database.transaction():
            self._database.insert(
                "sessions",
                id=session_id,
                thread_id=thread.id,
                at=now(),
                name=name,
                predecessor=predecessor,
                adopted=str(adopted) if adopted else None,
                transcript=str(uuid.uuid4()),
                cwd=cwd,
                is_default=not self._select(thread, "is_default"),
            )
            session = self.get(thread, session_id)
            session.store.mkdir(parents=True, exist_ok=True)
        return session

    def get(self, thread: Thread, session_id: str) -> Session:
        return self._select(thread, "id = ?", session_id)[0]

    def default(self, thread: Thread) -> Session:
        return self._select(thread, "is_default")[0]

    def of(self, thread: Thread) -> list[Session]:
        return self._select(thread, "1 ORDER BY number")

    def undone(self, thread: Thread) -> list[Session]:
        """Those that an undo has retired, oldest first, without any whose store is the person's own."""
        query = (
            "SELECT json_extract(details, '$.session') FROM events WHERE thread_id = ? AND shelf != 'news' AND kind = ?"
        )
        undone = {session for (session,) in self._database.rows(query, thread.id, EventKind.UNDO)}
        own = (session for session in self.of(thread) if session.store.is_relative_to(thread.folder.path))
        return [session for session in own if session.retired and session.id in undone]

    def adopted_stores(self) -> list[Path]:
        rows = self._database.rows("SELECT adopted FROM sessions WHERE adopted IS NOT NULL")
        return [Path(row["adopted"]) for row in rows]

    def set_transcript(self, session: Session, transcript: str) -> None:
        self._set(session, "transcript", transcript)

    def set_memory(self, session: Session, transcript: str, cwd: str) -> None:
        self._database.change("UPDATE sessions SET transcript = ?, cwd = ? WHERE id = ?", transcript, cwd, session.id)

    def make_default(self, thread: Thread, session: Session) -> None:
        with self._database.transaction():
            self._set(self.default(thread), "is_default", False)
            self._set(session, "is_default", True)

    def set_handing_off(self, session: Session, wanted: bool) -> None:
        self._set(session, "handing_off", wanted)

    def request_clear(self, session: Session, note: str | None = None) -> None:
        statement = "UPDATE sessions SET clearing = 1, note = ? WHERE id = ?"
        self._database.change(statement, note, session.id)

    def set_note(self, session: Session, note: str | None) -> None:
        self._database.change("UPDATE sessions SET note = ? WHERE id = ?", note, session.id)

    def retire(self, session: Session) -> None:
        self._database.change("UPDATE sessions SET retired = 1, is_default = 0, clearing = 0 WHERE id = ?", session.id)

    def set_collection_failed(self, session: Session, failed: bool) -> None:
        self._set(session, "collection_failed", failed)

    def announce(self, session: Session, entry: str) -> None:
        self._database.change("INSERT OR IGNORE INTO announcements VALUES (?, ?)", session.id, entry)

    def announced(self, session: Session) -> frozenset[str]:
        rows = self._database.rows("SELECT entry FROM announcements WHERE session_id = ?", session.id)
        return frozenset(row["entry"] for row in rows)

    def _set(self, session: Session, column: str, value: object) -> None:
        statement = f"UPDATE sessions SET {column} = ? WHERE id = ? AND {column} != ?"
        self._database.change(statement, value, session.id, value)

    def _select(self, thread: Thread, condition: str, *values: object) -> list[Session]:
        rows = self._database.rows(f"SELECT * FROM sessions WHERE thread_id = ? AND {condition}", thread.id, *values)
        return [_session(thread, row) for row in rows]


def _session(thread: Thread, row: sqlite3.Row) -> Session:
    return Session(
        id=row["id"],
        at=row["at"],
        name=row["name"],
        predecessor=row["predecessor"],
        store=Path(row["adopted"]) if row["adopted"] else thread.folder.store(row["id"]),
        transcript=row["transcript"],
        cwd=row["cwd"],
        default=bool(row["is_default"]),
        retired=bool(row["retired"]),
        clearing=bool(row["clearing"]),
        collection_failed=bool(row["collection_failed"]),
        handing_off=bool(row["handing_off"]),
        note=row["note"],
    )
