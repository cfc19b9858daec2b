"""The attempts table: the coders that `mosaic work` has started, and what became of each."""

import json
import sqlite3
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from adapters.protocol.prompt import now
from launcher.contract.events import EventKind
from launcher.contract.views import Score
from launcher.records.events import Events
from launcher.records.storage.database import Database

_SELECT = "SELECT a.*, project, task, name FROM attempts a CROSS JOIN roster ON id = thread_id"
_OF_THE_ROSTER = ("project", "task", "name")


class AttemptState(StrEnum):
    OPEN = "open"
    FAILED = "failed"
    BROKEN = "broken"
    """Its harness, its provider or its set-up failed, which says nothing of the task."""
    LEFT = "left"
    """A person has stopped it or withdrawn its landing, so no other attempt takes its place."""
    OVER = "over"
    """Its task is done, or is to be begun afresh. In any other state it keeps its task from being begun."""


@dataclass(frozen=True)
class Attempt:
    """The migration explains each field."""

    thread_id: int
    project: str
    task: str
    name: str
    coder: str = ""
    round: int = 1
    place: int = 0
    places: int = 1
    state: AttemptState = AttemptState.OPEN
    since: str = ""
    why: str | None = None
    result: int = 0
    was_reminded: bool = False
    score: Score | None = None
    spent: float = 0

    @property
    def is_open(self) -> bool:
        return self.state is AttemptState.OPEN

    @property
    def has_failed(self) -> bool:
        return self.state not in (AttemptState.OPEN, AttemptState.OVER)


class Attempts:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def add(self, attempt: Attempt) -> None:
        self._database.insert("attempts", **_columns(replace(attempt, since=now())))

    def update(self, attempt: Attempt, **changes: object) -> None:
        if "state" in changes:
            changes["since"] = now()
        if changes.get("score"):
            changes["score"] = json.dumps(changes["score"])
        statement = f"UPDATE attempts SET {', '.join(f'{name} = ?' for name in changes)} WHERE thread_id = ?"
        with self._database.transaction():
            self._database.change(statement, *changes.values(), attempt.thread_id)
            if "state" in changes:  # Its thread may be gone.
                self._events.add_to_project(attempt.project, EventKind.CHANGED)

    def of(self, thread_id: int | None) -> Attempt | None:
        return next(iter(self._where("thread_id = ?", thread_id)), None)

    def live(self, project: str) -> list[Attempt]:
        """Those that are not over. Oldest first, as in each list here."""
        return self._where("state != 'over' AND project = ?", project)

    def live_of_task(self, project: str, ref: str) -> list[Attempt]:
        return self._where("state != 'over' AND project = ? AND task = ?", project, ref)

    def over_since(self, project: str, since: str) -> list[Attempt]:
        return self._where("state = 'over' AND since >= ? AND project = ?", since, project)

    def of_project(self, project: str) -> list[Attempt]:
        return self._where("project = ?", project)

    def tasks_of_others(self, project: str) -> set[str]:
        """Those that a person's or a PM's thread has in hand, or has queued."""
        query = """
            SELECT task FROM threads t WHERE project = ?1 AND standing = 'active' AND task IS NOT NULL
            AND NOT EXISTS (SELECT 1 FROM attempts WHERE thread_id = t.id)
            AND NOT EXISTS (SELECT 1 FROM landings WHERE reviewer_id = t.id)
            AND NOT EXISTS (SELECT 1 FROM landings WHERE thread_id = t.id AND state = 'landed')
            UNION SELECT task FROM landings INDEXED BY one_open_landing
            WHERE project = ?1 AND state NOT IN ('landed', 'failed', 'withdrawn')
            AND NOT EXISTS (SELECT 1 FROM attempts a WHERE a.thread_id = landings.thread_id AND a.state != 'over')"""
        return {ref for (ref,) in self._database.rows(query, project)}

    def is_last_word(self, attempt: Attempt) -> bool:
        """Whether its task has failed, with this attempt as the last."""
        others = self.live_of_task(attempt.project, attempt.task) if attempt.has_failed else []
        is_last = bool(others) and max(others, key=lambda each: (each.since, each.thread_id)) == attempt
        return is_last and all(each.has_failed for each in others)

    def forget_failures(self, project: str, ref: str) -> None:
        """If every attempt at the task has failed, it can then be begun afresh."""
        attempts = self.live_of_task(project, ref)
        for attempt in attempts if all(each.has_failed for each in attempts) else ():
            self.update(attempt, state=AttemptState.OVER)

    def clear_spend(self, project: str) -> None:
        for attempt in self.live(project):
            self.update(attempt, spent=0)

    def _where(self, condition: str, *values: object) -> list[Attempt]:
        found = map(_attempt, self._database.rows(f"{_SELECT} WHERE {condition}", *values))
        return sorted(found, key=lambda attempt: attempt.thread_id)


def _columns(attempt: Attempt) -> dict[str, object]:
    return {name: value for name, value in vars(attempt).items() if name not in _OF_THE_ROSTER}


def _attempt(row: sqlite3.Row) -> Attempt:
    converted: dict[str, Any] = {"state": AttemptState(row["state"]), "was_reminded": bool(row["was_reminded"])}
    return Attempt(**dict(row) | converted | {"score": json.loads(row["score"] or "null")})
