"""The shifts table. A shift is one run of `mosaic work`, and each project keeps its latest."""

import sqlite3
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import msgspec

from launcher.contract.events import EventKind
from launcher.records.events import Events
from launcher.records.storage.database import Database

MOST_BREAKDOWNS = 5
"""When so many coders in a row could not work at all, the cause is not in their tasks, and no more are started."""


class ShiftState(StrEnum):
    RUNNING = "running"
    ENDED = "ended"
    """Nothing could move. It runs again if a person settles what one of its coders waits for."""
    STOPPED = "stopped"


class Terms(msgspec.Struct, frozen=True):
    """The options of `mosaic work`. A budget of None has no limit."""

    budget: float | None = None
    task_budget: float | None = None
    task_share: float | None = 1
    """Unless a task's budget was given, it is this part of the whole."""
    parallel: int = 4
    best_of: int = 1
    harnesses: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    then: str | None = None
    until: str | None = None
    watch: bool = False
    tasks: tuple[str, ...] = ()
    """The only ones to work on. Empty for all."""

    @property
    def budget_of_a_task(self) -> float | None:
        return self.budget * self.task_share if self.task_share and self.budget is not None else self.task_budget


@dataclass(frozen=True)
class Shift:
    """The migration explains each field."""

    project: str
    source: str
    branch: str
    terms: Terms
    began: str
    state: ShiftState = ShiftState.RUNNING
    ended: str | None = None
    horizon: str | None = None
    spent: float = 0
    is_estimate: bool = False
    is_metered: bool = True
    breakdowns: int = 0
    problem: str | None = None

    @property
    def is_out_of_money(self) -> bool:
        return self.terms.budget is not None and self.spent >= self.terms.budget

    @property
    def has_broken_down(self) -> bool:
        return self.breakdowns >= MOST_BREAKDOWNS


class Shifts:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def of(self, project: str) -> Shift | None:
        row = self._database.row("SELECT * FROM shifts WHERE project = ?", project)
        return _shift(row) if row else None

    def all(self) -> list[Shift]:
        return [_shift(row) for row in self._database.rows("SELECT * FROM shifts ORDER BY project")]

    def put(self, shift: Shift) -> None:
        """Read it with no await before this, or what was spent meanwhile is lost."""
        if shift != self.of(shift.project):
            with self._database.transaction():
                self._database.change("DELETE FROM shifts WHERE project = ?", shift.project)
                self._database.insert("shifts", **vars(shift) | {"terms": msgspec.json.encode(shift.terms).decode()})
                self._events.add_to_project(shift.project, EventKind.CHANGED)

    def charge(self, project: str, cost: float | None, *, is_estimate: bool) -> None:
        """A cost of None is that of a model without a price."""
        sums = "spent = spent + ?, is_estimate = is_estimate OR ?, is_metered = is_metered AND ?"
        self._database.change(
            f"UPDATE shifts SET {sums} WHERE project = ?", cost or 0, is_estimate, cost is not None, project
        )


def _shift(row: sqlite3.Row) -> Shift:
    terms, state = msgspec.json.decode(row["terms"], type=Terms), ShiftState(row["state"])
    columns: dict[str, Any] = dict(row) | {"terms": terms, "state": state}
    columns |= {name: bool(row[name]) for name in ("is_estimate", "is_metered")}
    return Shift(**columns)
