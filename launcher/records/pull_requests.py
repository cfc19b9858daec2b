"""The pull requests that Mosaic has opened, and how each stood when it was last looked at."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from adapters.protocol.prompt import now
from launcher.contract import views
from launcher.contract.events import EventKind
from launcher.records.events import Events
from launcher.records.landings import Landing
from launcher.records.storage.database import Database


class PullRequestState(StrEnum):
    CHANGING = "changing"
    """Its landing is at work: with its author, in the queue, or being pushed."""
    AWAITS_CI = "awaits-ci"
    """Its CI has not ended."""
    MERGING = "merging"
    """Mosaic is to merge it, and sees to that by itself."""
    AWAITS_MERGE = "awaits-merge"
    """A person has to merge it."""
    NEEDS_WORK = "needs-work"
    """It has feedback, and its author is stopped or has had all its rounds."""
    STUCK = "stuck"
    """A person has to see to something on the forge, or in the config."""
    HELD = "held"
    """Launches are revoked, or the work was stopped."""
    UNATTENDED = "unattended"
    """Its landing has ended without it. It is still followed, in case it is merged."""
    JUST_MERGED = "just-merged"
    """It is not known yet whether its thread has made commits that the merge lacks."""
    MERGED = "merged"
    """It is merged."""
    CLOSED = "closed"
    """It was closed without a merge."""


MOVES_BY_ITSELF = (PullRequestState.CHANGING, PullRequestState.AWAITS_CI, PullRequestState.MERGING)
NEEDS_A_PERSON = (PullRequestState.AWAITS_MERGE, PullRequestState.NEEDS_WORK, PullRequestState.STUCK)


@dataclass(frozen=True)
class PullRequest:
    """The migration explains each field."""

    project: str
    thread_id: int
    repository: str
    branch: str
    id: int = 0
    number: int | None = None
    url: str | None = None
    state: PullRequestState = PullRequestState.CHANGING
    why: str | None = None
    since: str = ""
    head: str | None = None
    pushed_at: str | None = None
    ours: str | None = None
    theirs: str | None = None
    tip: str | None = None
    checked: bool | None = None
    evidence_id: int | None = None
    summary: str | None = None
    heard: Sequence[str] = ()
    red_head: str | None = None
    rounds: int = 0
    answer_to: int | None = None
    answer_key: str | None = None
    merge_commit: str | None = None

    @property
    def is_merged(self) -> bool:
        return self.merge_commit is not None

    @property
    def ends_in_their_commit(self) -> bool:
        """Whether somebody else has pushed its head, and that has yet to pass the gates."""
        return self.theirs is not None and self.theirs == self.head != self.ours

    def view(self) -> views.Followed | None:
        if not (self.number and self.url):
            return None
        state = PullRequestState.MERGED if self.is_merged else self.state
        return {"number": self.number, "url": self.url, "state": state, "why": self.why, "commit": self.merge_commit}


class PullRequestRecords:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def add(self, record: PullRequest) -> PullRequest:
        columns = vars(replace(record, since=now())) | {"id": None, "heard": "[]"}
        return self.get(self._database.insert("pull_requests", **columns))

    def update(self, record: PullRequest, **changes: Any) -> PullRequest:
        """Other fields stay as they are stored, however old `record` is."""
        before = self.get(record.id)
        if not (changes := {name: value for name, value in changes.items() if value != getattr(before, name)}):
            return before
        changes |= {"since": now()} if "state" in changes else {}
        changes |= {"pushed_at": now()} if "head" in changes else {}
        values = (json.dumps(value) if name == "heard" else value for name, value in changes.items())
        statement = f"UPDATE pull_requests SET {', '.join(f'{name} = ?' for name in changes)} WHERE id = ?"
        with self._database.transaction():
            self._database.change(statement, *values, record.id)
            self._events.add_to_project(record.project, EventKind.CHANGED)
        return self.get(record.id)

    def get(self, record_id: int) -> PullRequest:
        return self._where("id = ?", record_id)[0]

    def last_of(self, thread_id: int) -> PullRequest | None:
        return next(reversed(self._where("thread_id = ?", thread_id)), None)

    def unmerged_of(self, thread_id: int) -> PullRequest | None:
        """The one to which the thread's next commits belong."""
        last = self.last_of(thread_id)
        return last if last and not last.is_merged else None

    def of_landing(self, landing: Landing) -> PullRequest | None:
        if landing.pull_request_id:
            return self.get(landing.pull_request_id)
        return self.unmerged_of(landing.thread_id) if landing.via_forge else None

    def followed(self) -> list[PullRequest]:
        return self._where("state NOT IN ('merged', 'closed') AND number IS NOT NULL")

    def of_project(self, project: str) -> list[PullRequest]:
        return self._where("project = ? AND number IS NOT NULL", project)

    def _where(self, condition: str, *values: object) -> list[PullRequest]:
        """Oldest first."""
        rows = self._database.rows(f"SELECT * FROM pull_requests WHERE {condition}", *values)
        return sorted(map(_record, rows), key=lambda record: record.id)


def _record(row: sqlite3.Row) -> PullRequest:
    converted: dict[str, Any] = {"state": PullRequestState(row["state"]), "heard": json.loads(row["heard"])}
    converted["checked"] = None if row["checked"] is None else bool(row["checked"])
    return PullRequest(**dict(row) | converted)
