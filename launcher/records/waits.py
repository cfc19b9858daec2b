"""The waits table: which threads wait for which provider, and until when."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from launcher.contract.events import EventKind
from launcher.records.events import Events
from launcher.records.storage.database import Database
from launcher.system.clock import time_text

LONG_SECONDS = 300
"""A person is told of a wait that is longer than this."""


class Reason(StrEnum):
    RESET = "reset"
    """The provider has said when it will serve the thread again."""
    BACKOFF = "backoff"
    """It has not said, so `until` is only the time of the next try."""
    GAVE_UP = "gave-up"
    """The turn on a RESULT has failed for the provider's sake. The RESULT is kept, and tried again now and then."""


@dataclass(frozen=True)
class Wait:
    thread_id: int
    message: int | None
    provider: str
    since: float
    until: float | None
    words: str
    reason: Reason
    can_park: bool
    """Whether the harness can go on with its turn in another run."""

    def __str__(self) -> str:
        verb = "until" if self.reason is Reason.RESET else "and will try again at"
        return f"waits for the provider {self.provider} {verb} {time_text(self.until or 0)}: {self.words}"


class Waits:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events
        self.on_due: Callable[[int], None] = lambda _: None
        """This is called with the id of each thread whose wait is cut short, once that is on disk."""

    def of(self, thread_id: int) -> Wait | None:
        row = self._database.row("SELECT * FROM waits WHERE thread_id = ?", thread_id)
        return _wait(row) if row else None

    def put(self, wait: Wait) -> None:
        """One event tells of a long wait, however many threads share it."""
        database = self._database
        with database.transaction():
            if wait.message and not database.row("SELECT 1 FROM unread WHERE message_id = ?", wait.message):
                return  # The message has had its result meanwhile.
            overlapping = "SELECT 1 FROM waits WHERE provider = ?1 AND told AND coalesce(until, ?2) >= ?2"
            told = bool(database.row(overlapping, wait.provider, wait.since))
            is_long = wait.reason is not Reason.GAVE_UP and (wait.until or 0) - wait.since > LONG_SECONDS
            if is_long and not told:
                details = {"provider": wait.provider, "until": time_text(wait.until or 0), "detail": str(wait)}
                self._events.add_by_id(wait.thread_id, EventKind.LONG_WAIT, **details)
            self.end(wait.thread_id)
            database.insert("waits", **vars(wait), told=told or is_long)

    def suspend(self, thread_id: int) -> None:
        """An answer has begun. If it breaks off, the wait goes on from when it first began."""
        self._database.change("UPDATE waits SET until = NULL WHERE thread_id = ?", thread_id)

    def end(self, thread_id: int) -> None:
        self._database.change("DELETE FROM waits WHERE thread_id = ?", thread_id)

    def end_if_for_no_message(self, thread_id: int) -> None:
        self._database.change("DELETE FROM waits WHERE thread_id = ? AND message IS NULL", thread_id)

    def cut_short(self, thread_id: int, now: float) -> None:
        with self._database.transaction():
            self._database.change("UPDATE waits SET until = ?1 WHERE thread_id = ?2 AND until > ?1", now, thread_id)
            self._database.once_committed(partial(self.on_due, thread_id))

    def provider_is_back(self, provider: str, now: float) -> None:
        """The threads that were only waiting for their next try can have it now."""
        query = "SELECT thread_id FROM waits WHERE provider = ? AND reason = ? AND until > ?"
        for (thread_id,) in self._database.rows(query, provider, Reason.BACKOFF, now):
            self.cut_short(thread_id, now)


def _wait(row: sqlite3.Row) -> Wait:
    fields = {name: row[name] for name in ("thread_id", "message", "provider", "since", "until", "words")}
    return Wait(**fields, reason=Reason(row["reason"]), can_park=bool(row["can_park"]))
