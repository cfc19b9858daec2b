"""The landings table: the queue of changes on their way to a branch, and what became of the earlier ones."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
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
_IS_STOPPED = (
    "SELECT 1 FROM attempts JOIN roster ON id = thread_id JOIN shifts USING (project)"
    " WHERE thread_id = ? AND shifts.state = 'stopped'"
)
_LANDED_ON = "project = ? AND source = ? AND branch = ? AND state = 'landed'"
_JSON = ("originals", "commits", "batch", "left_out", "reverts", "behind")


class LandingState(StrEnum):
    QUEUED = "queued"
    """It waits for its turn."""
    CHECKING = "checking"
    """It is being merged, and the result checked."""
    MOVING = "moving"
    """The branch is being moved. After a kill, only the branch can tell whether it was."""
    BLOCKED = "blocked"
    """It cannot be merged and checked now, as when its remote cannot be reached."""
    MOVE_BLOCKED = "move-blocked"
    """It has passed, but the branch cannot be moved now, as when the person's files are in the way."""
    AWAITS_BRANCH = "awaits-branch"
    """The branch is red by itself, and this change does not mend that."""
    RETURNED = "returned"
    """Its author has been asked to mend it."""
    FINDING_REVIEWER = "finding-reviewer"
    """A reviewer is being started for it."""
    IN_REVIEW = "in-review"
    """It waits for an agent's verdict."""
    NEEDS_APPROVAL = "needs-approval"
    """It waits for a person's verdict."""
    PROPOSED = "proposed"
    """Its pull request has its commits, and the next word is the forge's."""
    LANDED = "landed"
    """It is on the branch."""
    FAILED = "failed"
    """Its tries have run out, or it cannot land at all."""
    WITHDRAWN = "withdrawn"
    """It was taken out of the queue, its task has ended, or it had nothing that the branch lacks."""

    @property
    def shown(self) -> "LandingState":
        """Some states differ only for the queue, and people and programs are shown one name for them."""
        shown_as = {
            self.MOVE_BLOCKED: self.BLOCKED,
            self.FINDING_REVIEWER: self.IN_REVIEW,
            self.AWAITS_BRANCH: self.QUEUED,
        }
        return LandingState(shown_as.get(self, self))


WAITS_FOR_A_PERSON = (
    LandingState.BLOCKED,
    LandingState.MOVE_BLOCKED,
    LandingState.AWAITS_BRANCH,
    LandingState.NEEDS_APPROVAL,
    LandingState.PROPOSED,
)


class Alarm(StrEnum):
    RAISED = "raised"
    WAIVED = "waived"


@dataclass(frozen=True)
class Landing:
    """The migrations explain each field."""

    project: str
    thread_id: int
    thread: str
    task: str | None
    source: str
    branch: str
    tip: str
    asker_id: int | None
    id: int = 0
    at: str = ""
    state: LandingState = LandingState.QUEUED
    since: str = ""
    why: str | None = None
    attempts: int = 1
    troubles: int = 0
    message: int | None = None
    reviewer_id: int | None = None
    approved_by: str | None = None
    rejection: str | None = None
    checked: bool | None = None
    base: str | None = None
    merged: str | None = None
    rules: str | None = None
    originals: Sequence[str] = ()
    commits: Mapping[str, str] = field(default_factory=dict)
    batch: Sequence[str] = ()
    alarm: Alarm | None = None
    left_out: Mapping[str, str] = field(default_factory=dict)
    reverts: Sequence[int] = ()
    reverted: str | None = None
    behind: Mapping[str, Any] = field(default_factory=dict)
    evidence_id: int | None = None
    was_doubted: bool = False
    is_slow: bool = False
    is_extra: bool = False
    via_forge: bool = False
    pull_request_id: int | None = None
    earlier_tries: int = 0
    is_protected: bool = False

    @property
    def destination(self) -> tuple[str, str, str]:
        return self.project, self.source, self.branch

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
        return [*self.commits][-1]

    @property
    def checked_with(self) -> list[str]:
        """The other threads whose changes share the check that is running, or the one that has passed."""
        is_current = self.checked or self.state is LandingState.CHECKING
        return [name for name in self.batch if is_current and name != self.thread]

    @property
    def holds_its_thread(self) -> bool:
        """Whether Mosaic still has to do something with the thread's commits."""
        return self.is_open and self.state is not LandingState.PROPOSED

    @property
    def is_open(self) -> bool:
        return self.state not in ENDED_LANDING_STATES


class Landings:
    def __init__(self, database: Database, events: Events, tasks: Tasks) -> None:
        self._tasks = tasks
        self._database = database
        self._events = events

    def add(
        self,
        thread: Thread,
        branch: str,
        tip: str,
        asker: Thread | None,
        *,
        reverts: Sequence[int] = (),
        is_extra: bool = False,
        via_forge: bool = False,
    ) -> Landing:
        """A revert needs no verdict, because only a person can ask for one."""
        assert thread.source
        at = now()
        landing = Landing(
            *(thread.project, thread.id, thread.name, thread.task, thread.source, branch, tip),
            asker_id=asker.id if asker else None,
            at=at,
            since=at,
            reverts=reverts,
            is_extra=is_extra,
            via_forge=via_forge,
            approved_by=HUMAN if reverts else None,
        )
        with self._database.transaction():
            return self._logged(self._database.insert("landings", **_columns(landing) | {"id": None}))

    def save(self, landing: Landing) -> Landing:
        """Only the queue's machine calls this. Each new state and each new try is an event of the thread."""
        before = self.get(landing.id)
        is_news = _as_told(landing) != _as_told(before)
        old, new = _columns(before), _columns(replace(landing, since=now()) if is_news else landing)
        if not (changed := {name: value for name, value in new.items() if value != old[name]}):
            return before
        with self._database.transaction():
            self._update(landing, changed)
            return self._logged(landing.id) if is_news else self.get(landing.id)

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
        """What an agent has queued waits while launches are revoked, its task is held or its shift is stopped."""
        if self.is_moot(landing):
            return f"{landing.task} is done"
        if landing.asker_id and self._events.launches_are_revoked(landing.project):
            return "launches are revoked, and an agent queued it"
        if landing.asker_id and self._tasks.is_held(landing.project, landing.task):
            return f"{landing.task} was reverted and is held, and an agent queued it"
        if landing.asker_id and landing.approved_by != HUMAN and self._database.row(_IS_STOPPED, landing.thread_id):
            return "`mosaic work` queued it, and was stopped"
        return None

    def is_moot(self, landing: Landing) -> bool:
        """Whether its task was closed, or done by another thread, since it was queued."""
        return not landing.is_extra and self._tasks.has_ended(landing.project, landing.task)

    def doer_of(self, project: str, ref: str) -> str | None:
        """The last thread whose work on the task has landed, and is still on the branch."""
        landed = (each for each in reversed(self.of_task(project, ref)) if each.has_landed and not each.reverted)
        return next((each.thread for each in landed), None)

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

    def originals_on(self, project: str, source: str, branch: str) -> list[str]:
        """The threads' own commits of the last thousand landings."""
        landed = f"SELECT originals FROM landings WHERE {_LANDED_ON} ORDER BY id DESC LIMIT 1000"
        rows = self._database.rows(f"SELECT value FROM ({landed}), json_each(originals)", project, source, branch)
        return [commit for (commit,) in rows]

    def carrier_of(self, landing: Landing) -> Landing | None:
        """The first that has put this one's commit on the branch, and was not taken back."""
        condition = f"{_LANDED_ON} AND reverted IS NULL AND instr(originals, json_quote(?))"
        return next(iter(self._where(condition, *landing.destination, landing.tip)), None)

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

    def set_reverted(self, landing: Landing, at: str | None) -> None:
        self._note(landing, {"reverted": at})

    def set_behind(self, landing: Landing, behind: Mapping[str, Any]) -> None:
        self._note(landing, {"behind": json.dumps(behind)})

    def _note(self, landing: Landing, columns: Mapping[str, object]) -> None:
        """Whoever watches its project hears of it."""
        with self._database.transaction():
            self._update(landing, columns)
            self._events.add_to_project(landing.project, EventKind.CHANGED)

    def _update(self, landing: Landing, columns: Mapping[str, object]) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self._database.change(f"UPDATE landings SET {assignments} WHERE id = ?", *columns.values(), landing.id)

    def _logged(self, landing_id: int) -> Landing:
        found = self.get(landing_id)
        details = {"landing": found.id, "state": found.state.shown, "commit": found.tip, "detail": found.why}
        if self._database.value("SELECT 1 FROM threads WHERE id = ?", found.thread_id):
            self._events.add_by_id(found.thread_id, EventKind.LANDING, **details)
        else:  # The thread was removed, and whoever waits for its landing still has to be woken.
            self._events.add_to_project(found.project, EventKind.CHANGED)
        return found

    def _where(self, condition: str, *values: object, order: str = "id") -> list[Landing]:
        rows = self._database.rows(f"SELECT * FROM landings WHERE {condition} ORDER BY {order}", *values)
        return [_landing(row) for row in rows]


def _as_told(landing: Landing) -> tuple[object, ...]:
    return landing.state.shown, landing.attempts, landing.state is LandingState.AWAITS_BRANCH


def _columns(landing: Landing) -> dict[str, object]:
    return {name: json.dumps(value) if name in _JSON else value for name, value in vars(landing).items()}


def _landing(row: sqlite3.Row) -> Landing:
    checked = None if row["checked"] is None else bool(row["checked"])
    converted = {name: json.loads(row[name]) for name in _JSON}
    converted |= {name: bool(row[name]) for name in ("was_doubted", "is_slow", "is_extra", "via_forge", "is_protected")}
    converted |= {
        "state": LandingState(row["state"]),
        "checked": checked,
        "alarm": row["alarm"] and Alarm(row["alarm"]),
    }
    return Landing(**(dict(row) | converted))
