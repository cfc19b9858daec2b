"""The launch log."""

import json
from typing import cast

from adapters.request import now
from launcher.contract import views
from launcher.records.database import Database
from launcher.records.feed import Feed, Notice
from launcher.records.threads import Thread

KEPT = 10_000
"""For each thread."""

REVOKED, RESTORED = "launch.revoked", "launch.restored"


class Events:
    def __init__(self, database: Database, feed: Feed) -> None:
        self._database = database
        self._feed = feed

    def add(self, thread: Thread, run: int | None, kind: str, **details: object) -> None:
        with self._database.transaction():
            event = self._insert(thread.project, thread.id, run, kind, details)
            if event["id"] % 100 == 0 or kind == "exit":
                oldest_kept = "SELECT id FROM events WHERE thread_id = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2"
                self._database.change(
                    f"DELETE FROM events WHERE thread_id = ?1 AND id < ({oldest_kept})", thread.id, KEPT - 1
                )
            self._database.once_committed(lambda: self._feed.publish(Notice(thread.id, "event", dict(event))))

    def add_to_project(self, project: str, kind: str) -> None:
        self._insert(project, None, None, kind, {})
        self._feed.publish(Notice(0, "launches", {}))

    def launch_switch(self, project: str) -> views.LaunchSwitch:
        row = self._database.row(
            "SELECT id, at, kind FROM events WHERE thread_id IS NULL AND project = ? AND kind IN (?, ?)"
            " ORDER BY id DESC LIMIT 1",
            project,
            REVOKED,
            RESTORED,
        )
        if row is None:
            return {"state": "allowed", "at": None, "event": None}
        return {
            "state": "revoked" if row["kind"] == REVOKED else "allowed",
            "at": row["at"],
            "event": row["id"],
        }

    def of(self, thread: Thread, after: int) -> list[views.Event]:
        query = "SELECT id, at, kind, run, details FROM events WHERE thread_id = ? AND id > ? ORDER BY id"
        rows = self._database.page(query, thread.id, after, size=lambda row: len(row["details"]))
        return [_view(number, at, kind, run, json.loads(details)) for number, at, kind, run, details in rows]

    def _insert(
        self, project: str, thread_id: int | None, run: int | None, kind: str, details: dict[str, object]
    ) -> views.Event:
        at = now()
        event_id = self._database.insert(
            "events",
            at=at,
            project=project,
            thread_id=thread_id,
            run=run,
            kind=kind,
            details=json.dumps(details),
        )
        return _view(event_id, at, kind, run, details)


def _view(event_id: int, at: str, kind: str, run: int | None, details: dict[str, object]) -> views.Event:
    return cast(views.Event, {"id": event_id, "at": at, "kind": kind, "run": run, **details})
