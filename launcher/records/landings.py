"""The landings table: the queue of changes on their way to a branch, and what became of the earlier ones."""

import json
import sqlite3
from dataclasses import dataclass
from enum import StrEnum

from adapters.request import now
from launcher.contract.events import EventKind
from launcher.contract.views import ENDED_LANDING_STATES
from launcher.records.database import Database
from launcher.records.events import Events
from launcher.records.threads import Thread

_OPEN = f"state NOT IN {ENDED_LANDING_STATES}"
_LISTS = ("originals", "commits", "batch")


class Stage(StrEnum):
    QUEUED = "queued"
    CHECKING = "checking"
    """It is being merged, and the result checked."""
    MOVING = "moving"
    """The branch is being moved. After a kill, only the branch can tell whether it was."""
    BLOCKED = "blocked"
    """The branch cannot be moved now, as when the person's files are in the way."""
    RETURNED = "returned"
    """Its author has been asked to mend it."""
    IN_REVIEW = "in-review"
    NEEDS_APPROVAL = "needs-approval"
    LANDED = "landed"
    FAILED = "failed"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Landing:
    """The migrations explain each field."""

    id: int
    project: str
    thread_id: int
    thread: str
    task: str | None
    source: str
    branch: str
    asker_id: int | None
    at: str
    state: Stage
    since: str
    why: str | None
    tip: str
    attempts: int
    message: int | None
    reviewer_id: int | None
    approved_by: str | None
    rejection: str | None
    checked: bool | None
    base: str | None
    merged: str | None
    rules: str | None
    originals: list[str]
    commits: list[str]
    batch: list[str]

    @property
    def checked_with(self) -> list[str]:
        """The other threads whose changes share the check that is running, or the one that has passed."""
        is_current = self.checked or self.state is Stage.CHECKING
        return [name for name in self.batch if is_current and name != self.thread]

    @property
    def is_open(self) -> bool:
        return self.state not in ENDED_LANDING_STATES


class Landings:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def add(self, thread: Thread, branch: str, tip: str, asker: Thread | None) -> Landing:
        author = {"project": thread.project, "thread_id": thread.id, "thread": thread.name, "task": thread.task}
        wish = {"source": thread.source, "branch": branch, "tip": tip, "asker_id": asker.id if asker else None}
        with self._database.transaction():
            at = now()
            number = self._database.insert(
                "landings", **author, **wish, at=at, since=at, state=Stage.QUEUED, attempts=1
            )
            return self._logged(number)

    def move(self, landing: Landing, state: Stage, why: str | None = None, /, **columns: object) -> Landing:
        """Put it into a state, and set these columns too. Each new state is an event of its thread."""
        columns |= {"state": state, "why": why}
        columns |= {name: json.dumps(columns[name]) for name in _LISTS if name in columns}
        with self._database.transaction():
            before = self.get(landing.id)
            if all(getattr(before, name) == value for name, value in columns.items()):
                return before
            is_new = state is not before.state
            columns |= {"since": now()} if is_new else {}
            assignments = ", ".join(f"{name} = ?" for name in columns)
            self._database.change(f"UPDATE landings SET {assignments} WHERE id = ?", *columns.values(), landing.id)
            return self._logged(landing.id) if is_new else self.get(landing.id)

    def get(self, landing_id: int) -> Landing:
        return self._where("id = ?", landing_id)[0]

    def find(self, landing_id: int) -> Landing | None:
        return next(iter(self._where("id = ?", landing_id)), None)

    def open(self) -> list[Landing]:
        """Oldest first."""
        return sorted(self._where(_OPEN, order="thread_id"), key=lambda landing: landing.id)

    def last_of(self, thread_id: int) -> Landing | None:
        return next(iter(self._where("thread_id = ?", thread_id, order="id DESC LIMIT 1")), None)

    def last_landed(self, thread_id: int) -> Landing | None:
        return next(iter(self._where("thread_id = ? AND state = 'landed'", thread_id, order="id DESC LIMIT 1")), None)

    def first_landed_at(self, thread_id: int) -> str | None:
        query = "SELECT min(since) FROM landings WHERE thread_id = ? AND state = 'landed'"
        at: str | None = self._database.value(query, thread_id)
        return at

    def has_used_up(self, project: str, tip: str, attempts: int) -> bool:
        """Whether a landing of any thread has ended at this commit without success, after so many tries."""
        ended = "project = ? AND tip = ? AND attempts >= ? AND state IN ('failed', 'withdrawn')"
        return bool(self._database.row(f"SELECT 1 FROM landings WHERE {ended}", project, tip, attempts))

    def reviewed_by(self, thread_id: int) -> Landing | None:
        return next(iter(self._where("reviewer_id = ?", thread_id)), None)

    def of_project(self, project: str, since: str = "") -> list[Landing]:
        """Those that are open, or have ended since that time. Oldest first."""
        return self._where(f"project = ? AND ({_OPEN} OR since >= ?)", project, since)

    def landed_commits(self, landing: Landing) -> dict[str, list[str]]:
        """The threads' commits that have landed on its branch, by where each landing moved the branch to.

        A tip alone would not do: a thread that began from another may have only the earlier of that one's commits.
        """
        query = (
            "SELECT merged, originals FROM landings WHERE project = ? AND source = ? AND branch = ?"
            " AND state = 'landed' ORDER BY id DESC LIMIT 1000"
        )
        rows = self._database.rows(query, landing.project, landing.source, landing.branch)
        return {row["merged"]: json.loads(row["originals"]) for row in rows}

    def _logged(self, landing_id: int) -> Landing:
        found = self.get(landing_id)
        details = {"landing": found.id, "state": found.state, "commit": found.tip, "detail": found.why}
        if self._database.value("SELECT 1 FROM threads WHERE id = ?", found.thread_id):
            self._events.add_by_id(found.thread_id, EventKind.LANDING, **details)
        else:  # The thread was removed, and whoever waits for its landing still has to be woken.
            self._events.add_to_project(found.project, EventKind.CHANGED)
        return found

    def _where(self, condition: str, *values: object, order: str = "id") -> list[Landing]:
        rows = self._database.rows(f"SELECT * FROM landings WHERE {condition} ORDER BY {order}", *values)
        return [_landing(row) for row in rows]


def _landing(row: sqlite3.Row) -> Landing:
    checked = None if row["checked"] is None else bool(row["checked"])
    converted = {"state": Stage(row["state"]), "checked": checked, **{name: json.loads(row[name]) for name in _LISTS}}
    return Landing(**(dict(row) | converted))
