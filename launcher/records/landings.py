"""The landings table: the queue of changes on their way to a branch, and what became of the earlier ones."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from adapters.protocol.prompt import now
from launcher.contract.events import EventKind
from launcher.contract.views import ENDED_LANDING_STATES
from launcher.records.events import Events
from launcher.records.storage.database import Database
from launcher.records.tasks import Tasks
from launcher.records.threads import HUMAN, Thread

_OPEN = f"state NOT IN {ENDED_LANDING_STATES}"
_JSON = ("originals", "commits", "batch", "left_out", "reverts", "behind")


class LandingState(StrEnum):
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


class Alarm(StrEnum):
    RAISED = "raised"
    WAIVED = "waived"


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
    state: LandingState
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
    alarm: Alarm | None
    left_out: list[str]
    reverts: list[int]
    reverted: str | None
    behind: dict[str, Any]

    @property
    def has_landed(self) -> bool:
        """Whether or not its work was taken back since."""
        return self.state is LandingState.LANDED

    @property
    def is_alarming(self) -> bool:
        """Whether it is held back for something that a person can call harmless."""
        return self.alarm is Alarm.RAISED and self.state in (LandingState.RETURNED, LandingState.FAILED)

    @property
    def needs_no_alarm(self) -> bool:
        """A revert needs only the check."""
        return bool(self.reverts) or self.alarm is Alarm.WAIVED

    @property
    def span(self) -> tuple[str | None, str]:
        """Where it found the branch, and where it left it."""
        return self.base, self.last_commit

    @property
    def last_commit(self) -> str:
        """Of its merge with the branch, once that has passed the check."""
        return self.commits[-1].partition(" ")[0]

    @property
    def subjects(self) -> dict[str, str]:
        """Those of its commits, by their names."""
        return {name: subject for name, _, subject in (line.partition(" ") for line in self.commits)}

    @property
    def checked_with(self) -> list[str]:
        """The other threads whose changes share the check that is running, or the one that has passed."""
        is_current = self.checked or self.state is LandingState.CHECKING
        return [name for name in self.batch if is_current and name != self.thread]

    @property
    def is_open(self) -> bool:
        return self.state not in ENDED_LANDING_STATES


class Landings:
    def __init__(self, database: Database, events: Events, tasks: Tasks) -> None:
        self._tasks = tasks
        self._database = database
        self._events = events

    def add(
        self, thread: Thread, branch: str, tip: str, asker: Thread | None, *, reverts: Sequence[int] = ()
    ) -> Landing:
        """A revert needs no verdict, because only a person can ask for one."""
        author = {"project": thread.project, "thread_id": thread.id, "thread": thread.name, "task": thread.task}
        wish = {"source": thread.source, "branch": branch, "tip": tip, "asker_id": asker.id if asker else None}
        wish |= {"reverts": json.dumps(reverts), "approved_by": HUMAN if reverts else None}
        with self._database.transaction():
            at = now()
            number = self._database.insert(
                "landings", **author, **wish, at=at, since=at, state=LandingState.QUEUED, attempts=1
            )
            return self._logged(number)

    def move(self, landing: Landing, state: LandingState, why: str | None = None, /, **columns: object) -> Landing:
        """Put it into a state, and set these columns too. Each new state is an event of its thread."""
        columns |= {"state": state, "why": why}
        columns |= {name: json.dumps(columns[name]) for name in _JSON if name in columns}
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

    def is_taken_back(self, thread_id: int) -> bool:
        """Whether any of the thread's work was taken off the branch, and was not landed again."""
        query = (
            "SELECT 1 FROM landings WHERE thread_id = ? AND state = 'landed'"
            " GROUP BY tip HAVING count(reverted) = count(*)"
        )
        return bool(self._database.value(query, thread_id))

    def why_held(self, landing: Landing) -> str | None:
        """What an agent has queued stays where it is while launches are revoked, or its task is held."""
        if landing.asker_id and self._events.launch_switch(landing.project)["state"] == "revoked":
            return "launches are revoked, and an agent queued it"
        if landing.asker_id and self._tasks.is_held(landing.project, landing.task):
            return f"{landing.task} was reverted and is held, and an agent queued it"
        return None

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

    def of_thread(self, thread_id: int) -> list[Landing]:
        return self._where("thread_id = ?", thread_id)

    def of_removed_thread(self, name: str, usual_project: str) -> list[Landing]:
        """Of the last thread that had this name, in that project if it has had one."""
        query = "SELECT thread_id FROM landings WHERE thread = ? ORDER BY project = ? DESC, id DESC LIMIT 1"
        return self.of_thread(self._database.value(query, name, usual_project))

    def of_task(self, project: str, ref: str) -> list[Landing]:
        return self._where("project = ? AND task = ?", project, ref)

    def landed_on(self, project: str, source: str, branch: str) -> list[Landing]:
        """The last thousand, oldest first."""
        condition = "project = ? AND source = ? AND branch = ? AND state = 'landed'"
        return self._where(condition, project, source, branch, order="id DESC LIMIT 1000")[::-1]

    def recently_landed(self, project: str, since: str) -> list[Landing]:
        """Those since that time or of threads that exist, in the order of their landing. Reverts are left out."""
        recent = "(since >= ? OR thread_id IN (SELECT id FROM threads))"
        condition = f"project = ? AND state = 'landed' AND reverts = '[]' AND {recent}"
        return self._where(condition, project, since, order="since DESC, id DESC LIMIT 500")[::-1]

    def thread_of_an_ended_revert(self) -> int | None:
        """One that exists, and whose revert has landed or was withdrawn."""
        query = (
            "SELECT thread_id FROM landings l WHERE reverts != '[]' AND state IN ('landed', 'withdrawn')"
            " AND thread_id IN (SELECT id FROM threads)"
            " AND id = (SELECT max(id) FROM landings WHERE thread_id = l.thread_id)"
        )
        thread_id: int | None = self._database.value(query)
        return thread_id

    def with_files_behind(self) -> list[Landing]:
        return self._where("behind != '{}'")

    def note(self, landing: Landing, **columns: object) -> None:
        """Set these columns and leave its state. Whoever watches its project hears of it."""
        with self._database.transaction():
            present = self.get(landing.id)
            self.move(present, present.state, present.why, **columns)
            self._events.add_to_project(landing.project, EventKind.CHANGED)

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
    converted = {name: json.loads(row[name]) for name in _JSON}
    converted |= {
        "state": LandingState(row["state"]),
        "checked": checked,
        "alarm": row["alarm"] and Alarm(row["alarm"]),
    }
    return Landing(**(dict(row) | converted))
