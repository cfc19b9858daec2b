"""The red_branches table: the branches whose check fails with no change on them."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from launcher.contract.checks import CheckOutcome, NamedTest
from launcher.contract.events import EventKind
from launcher.contract.phrases import some_of
from launcher.records.events import Events
from launcher.records.landings import Landing, LandingState
from launcher.records.storage.database import Database

_IS_IT = "project = ? AND source = ? AND branch = ?"
_IN_WORDS = {
    CheckOutcome.FAILED: "its check fails",
    CheckOutcome.SETUP_FAILED: "its set-up fails",
    CheckOutcome.TIMED_OUT: "its check takes too long",
    CheckOutcome.OVER_LIMIT: "its check meets a limit",
}


@dataclass(frozen=True)
class RedBranch:
    """The migration explains each field."""

    project: str
    source: str
    branch: str
    commit: str
    rules: str
    outcome: CheckOutcome
    failing: Sequence[NamedTest]
    since: str
    task: str | None = None

    def __str__(self) -> str:
        tests = f" in {some_of([str(test) for test in self.failing])}" if self.failing else ""
        return f"{self.branch} is red by itself at {self.commit[:10]}, where {_IN_WORDS[self.outcome]}{tests}"


class RedBranches:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def of(self, landing: Landing) -> RedBranch | None:
        row = self._database.row(f"SELECT * FROM red_branches WHERE {_IS_IT}", *landing.destination)
        return _red_branch(row) if row else None

    def awaited(self) -> list[tuple[RedBranch, int, str]]:
        """Those for which changes wait, each with the number of those and the thread of one."""
        query = (
            "SELECT r.*, count(*) AS waiting, min(thread) AS thread FROM red_branches r"
            " CROSS JOIN landings USING (project, source, branch) WHERE state = ? GROUP BY project, source, branch"
        )
        rows = self._database.rows(query, LandingState.AWAITS_BRANCH)
        return [(_red_branch(row), row["waiting"], row["thread"]) for row in rows]

    def put(self, red: RedBranch) -> None:
        columns = vars(red) | {"failing": json.dumps(red.failing)}
        self._write(red, "INSERT OR REPLACE INTO red_branches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *columns.values())

    def delete(self, red: RedBranch) -> None:
        self._write(red, f"DELETE FROM red_branches WHERE {_IS_IT}", red.project, red.source, red.branch)

    def _write(self, red: RedBranch, statement: str, *values: object) -> None:
        with self._database.transaction():
            self._database.change(statement, *values)
            self._events.add_to_project(red.project, EventKind.CHANGED)


def _red_branch(row: sqlite3.Row) -> RedBranch:
    plain = {name: row[name] for name in ("project", "source", "branch", "rules", "since", "task")}
    failing = [NamedTest(*test) for test in json.loads(row["failing"])]
    return RedBranch(commit=row["commit_id"], outcome=CheckOutcome(row["outcome"]), failing=failing, **plain)
