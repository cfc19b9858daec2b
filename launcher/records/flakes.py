"""The flakes table: the tests that have both failed and passed on one tree."""

from collections.abc import Mapping

from adapters.protocol.prompt import now
from launcher.contract import views
from launcher.contract.checks import NamedTest
from launcher.contract.events import EventKind
from launcher.records.events import Events
from launcher.records.storage.database import Database
from launcher.system.clock import time_text, wall_time

KEPT_DAYS = 30
"""A test that has not been seen to flake for so long counts as steady again."""
MOST = 500
"""Of more than these in one project, those that were seen last count."""


class Flakes:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def add(self, project: str, failures: Mapping[NamedTest, int]) -> None:
        """Each has failed so many times, and passed once."""
        if not failures:
            return
        known = self.tests(project)
        statement = (
            "INSERT INTO flakes VALUES (?1, ?2, ?3, ?4, 1, ?5)"
            " ON CONFLICT DO UPDATE SET failed = failed + ?4, passed = passed + 1, at = ?5"
        )
        with self._database.transaction():
            for test, times in list(failures.items())[:MOST]:
                self._database.change(statement, project, *next(filter(test.may_be, known), test), times, now())
            self._events.add_to_project(project, EventKind.CHANGED)

    def tests(self, project: str) -> list[NamedTest]:
        return [test for test, _ in self._recent(project)]

    def listed(self, project: str) -> list[views.Flake]:
        """Those that have failed most often come first."""
        return sorted((flake for _, flake in self._recent(project)), key=lambda flake: -flake["failed"])

    def prune(self) -> None:
        self._database.change("DELETE FROM flakes WHERE at < ?", _oldest_kept())

    def _recent(self, project: str) -> list[tuple[NamedTest, views.Flake]]:
        query = "SELECT place, name, failed, passed, at FROM flakes WHERE project = ? AND at >= ?"
        found: list[tuple[NamedTest, views.Flake]] = []
        for *name, failed, passed, at in self._database.rows(
            f"{query} ORDER BY at DESC LIMIT ?", project, _oldest_kept(), MOST
        ):
            test = NamedTest(*name)
            found.append((test, {"test": str(test), "failed": failed, "passed": passed, "at": at}))
        return found


def _oldest_kept() -> str:
    return time_text(wall_time() - KEPT_DAYS * 24 * 3600)
