"""The one event log: the launch log, the audit trail, and the news that `watch` and `notify` follow.

An event is written in the transaction of the change that it tells of, and watchers are woken after the commit.
"""

import json
from collections import Counter
from dataclasses import dataclass
from typing import Any, cast

from adapters.protocol.prompt import now
from launcher.contract import views
from launcher.contract.events import EventKind, Shelf, shelf_of
from launcher.records.feed import Feed, Logged, Watcher
from launcher.records.storage.database import Database
from launcher.records.threads import Thread

KEPT = 10_000
"""How many events each thread keeps on each shelf. The news shelf keeps that many for all threads together."""
_PRUNE_EVERY = 100

_VIEWS_ARE_MADE_FROM = {
    "threads": ["id"],
    "sessions": ["thread_id"],
    "turns": ["thread_id"],
    "waits": ["thread_id"],
    "questions": ["thread_id"],
    "reminders": ["thread_id"],
    "alerts": ["thread_id"],
    "wishes": ["thread_id"],
    "landings": ["thread_id"],
    "attempts": ["thread_id"],
    "evidence": ["thread_id"],
    "flags": ["thread_id", "sender_id"],
    "unread": ["recipient_id", "sender_id"],
    "session_spend": ["thread_id", "launched_by"],
}
"""The tables behind a thread's view, with the columns that name threads. Triggers log every write to them."""


@dataclass(frozen=True)
class LoggedEvent:
    id: int
    thread_id: int | None
    kind: str
    details: dict[str, Any]


@dataclass(frozen=True)
class Changes:
    cursor: int
    """The cursor for the next look."""
    threads: set[int | None]
    """The ids of the threads that have changed. None stands for a project as a whole."""
    is_complete: bool
    """False if some news was lost, so that anything may have changed."""


class Events:
    def __init__(self, database: Database, feed: Feed) -> None:
        self._database = database
        self._feed = feed
        self._added: Counter[tuple[int | None, Shelf]] = Counter()
        self._news_pruned_to = 0
        # These two are about the transaction that is open.
        self._written: set[int | None] = set()
        self._logged: dict[int | None, int] = {}
        database.on_write(_VIEWS_ARE_MADE_FROM, self._written.add)
        database.around_commit(before=self._log_changes, after=self._publish)

    def add(self, thread: Thread, run: int | None, kind: EventKind, **details: object) -> None:
        with self._database.transaction():
            self._insert(thread.project, thread.id, run, kind, details)

    def add_by_id(self, thread_id: int, kind: EventKind, **details: object) -> None:
        """As `add`. Nothing is logged for a thread that was removed."""
        if project := self._database.value("SELECT project FROM threads WHERE id = ?", thread_id):
            self._insert(project, thread_id, None, kind, details)

    def add_to_project(self, project: str, kind: EventKind, **details: object) -> None:
        with self._database.transaction():
            self._insert(project, None, None, kind, details)

    def launch_switch(self, project: str) -> views.LaunchSwitch:
        row = self._database.row(
            "SELECT id, at, kind FROM events WHERE thread_id IS NULL AND project = ? AND kind IN (?, ?)"
            " ORDER BY id DESC LIMIT 1",
            *(project, EventKind.LAUNCH_REVOKED, EventKind.LAUNCH_RESTORED),
        )
        if row is None:
            return {"state": "allowed", "at": None, "event": None}
        revoked = row["kind"] == EventKind.LAUNCH_REVOKED
        return {"state": "revoked" if revoked else "allowed", "at": row["at"], "event": row["id"]}

    def launches_are_revoked(self, project: str) -> bool:
        return self.launch_switch(project)["state"] == "revoked"

    def of(self, thread: Thread, after: int) -> list[views.Event]:
        """The next page of the thread's launch log and audit trail."""
        query = "SELECT * FROM events WHERE thread_id = ? AND shelf != 'news' AND id > ? ORDER BY id"
        return self._page(query, thread.id, after)

    def notices(self, thread: Thread, start: str | None, end: str | None, count: int) -> list[views.Notice]:
        """The last ones from `start` and before `end`. One that each run repeats is given once."""
        query = """
            SELECT max(id), at, json_extract(details, '$.detail') AS text FROM events
            WHERE thread_id = ? AND shelf != 'news' AND kind = ? AND at >= coalesce(?, '') AND at < coalesce(?, '~')
            GROUP BY text ORDER BY 1 DESC LIMIT ?"""
        rows = self._database.rows(query, thread.id, EventKind.NOTICE, start, end, count)
        return [{"id": number, "at": at, "text": text} for number, at, text in reversed(rows)]

    def before(self, thread: Thread, before: int, count: int) -> list[views.Event]:
        """The last of those events before that id, newest first."""
        query = "SELECT * FROM events WHERE thread_id = ? AND shelf != 'news' AND id < ? ORDER BY id DESC LIMIT ?"
        return self._page(query, thread.id, before, count)

    def _page(self, query: str, *values: object) -> list[views.Event]:
        rows = self._database.page(query, *values, size=lambda row: len(row["details"]))
        shown = ({key: row[key] for key in ("id", "at", "kind", "run")} | json.loads(row["details"]) for row in rows)
        return [cast(views.Event, event) for event in shown]

    def time_of_last(self, thread_id: int, kind: EventKind) -> str | None:
        query = "SELECT at FROM events WHERE thread_id = ? AND shelf != 'news' AND kind = ? ORDER BY id DESC LIMIT 1"
        at: str | None = self._database.value(query, thread_id, kind)
        return at

    def actions_since(self, thread: Thread, time: str) -> Counter[tuple[str, str]]:
        """How often the agent has used each tool on each thread or task, among its last 2,000 allowed actions."""
        query = """
            SELECT json_extract(details, '$.tool'), json_extract(details, '$.target') FROM (
                SELECT * FROM events WHERE thread_id = ? AND shelf != 'news' AND kind = ? ORDER BY id DESC LIMIT 2000
            ) WHERE at > ?"""
        rows = self._database.rows(query, thread.id, EventKind.ACTION_ALLOWED, time)
        return Counter((tool, target) for tool, target in rows)

    def newest(self) -> int:
        """The cursor from which to follow the log."""
        return int(self._database.value("SELECT coalesce(max(id), 0) FROM events"))

    def between(self, cursor: int, last: int, thread_id: int | None = None) -> list[LoggedEvent]:
        """The events after the cursor and up to `last`, of one thread or of all."""
        query = "SELECT id, thread_id, kind, details FROM events WHERE id > ?1 AND id <= ?2"
        rows = self._database.rows(f"{query} AND (?3 IS NULL OR thread_id = ?3) ORDER BY id", cursor, last, thread_id)
        return [LoggedEvent(number, thread, kind, json.loads(details)) for number, thread, kind, details in rows]

    def changes_since(self, cursor: int, watcher: Watcher) -> Changes:
        """Which threads have changed, by the log after the cursor and by the watcher's notices, which this takes."""
        threads, last = {notice.thread_id for notice in watcher.take()}, self.newest()
        is_complete = not (watcher.fell_behind or self.has_expired(cursor) or cursor > last)
        watcher.fell_behind = False
        if is_complete:
            query = "SELECT DISTINCT thread_id FROM events WHERE id > ? AND id <= ?"
            threads |= {thread_id for (thread_id,) in self._database.rows(query, cursor, last)}
        return Changes(last, threads, is_complete)

    def has_expired(self, cursor: int) -> bool:
        """Whether some of the news after the cursor is gone, so that its reader has to look at everything afresh."""
        return cursor < self._news_pruned_to

    def _insert(
        self, project: str, thread_id: int | None, run: int | None, kind: EventKind, details: dict[str, object]
    ) -> None:
        shelf = shelf_of(kind)
        columns = {"project": project, "thread_id": thread_id, "run": run, "kind": kind, "shelf": shelf}
        self._logged[thread_id] = self._database.insert("events", at=now(), details=json.dumps(details), **columns)
        pile = (None if shelf is Shelf.NEWS else thread_id, shelf)
        self._added[pile] += 1
        if self._added[pile] % _PRUNE_EVERY == 0 or kind is EventKind.EXIT:
            self._prune(thread_id, shelf)

    def _prune(self, thread_id: int | None, shelf: Shelf) -> None:
        if shelf is Shelf.NEWS:
            span = (self._news_pruned_to, max(0, self.newest() - KEPT))
            self._database.change("DELETE FROM events WHERE id BETWEEN ? AND ? AND shelf = 'news'", *span)
            self._news_pruned_to = span[1]
        else:
            pile = "FROM events WHERE thread_id = ?1 AND shelf != 'news' AND shelf = ?2"
            oldest_kept = f"SELECT id {pile} ORDER BY id DESC LIMIT 1 OFFSET ?3"
            self._database.change(f"DELETE {pile} AND id < ({oldest_kept})", thread_id, shelf, KEPT - 1)

    def _log_changes(self) -> None:
        """A thread that has another event in this transaction needs no second one to wake its watchers."""
        for thread_id in filter(None, self._written - self._logged.keys()):
            self.add_by_id(thread_id, EventKind.CHANGED)

    def _publish(self, committed: bool) -> None:
        logged, self._logged = self._logged, {}
        self._written.clear()
        for thread_id, event_id in logged.items() if committed else ():
            self._feed.publish(Logged(thread_id, event_id))
