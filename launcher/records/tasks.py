"""The tasks table: a project's local tasks, and the last whole snapshot of its tracker."""

import re
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.records.database import Database

STATE_CAP = 50
LOCAL = "local"
BY_ID = "#id-"
"""Followed by a global id, this names a Vikunja task whose number is not known, or has gone to another task."""

MAX_TITLE, MAX_BODY = 500, 1 << 16


class TaskState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    DELETED = "deleted"
    """A tombstone, so that an agent that remembers the task learns what became of it."""


@dataclass(frozen=True)
class Task:
    ref: str
    state: TaskState
    title: str
    body: str = ""
    url: str | None = None
    origin: str = LOCAL


@dataclass(frozen=True)
class Snapshot:
    tasks: Sequence[Task]
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The new reference of each task whose reference has changed, by its old one. These tasks are among `tasks`."""


class Tasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, project: str) -> views.OpenTasks:
        where = "FROM tasks WHERE project = ? AND state = 'open'"
        rows = self._database.rows(f"SELECT ref, title {where} ORDER BY ref LIMIT ?", project, STATE_CAP)
        return {
            "open": [{"task_ref": ref, "title": " ".join(title.split())} for ref, title in rows],
            "total": self._database.value(f"SELECT count(*) {where}", project),
            "cap": STATE_CAP,
        }

    def all(self, project: str) -> list[Task]:
        return [
            _task(row) for row in self._database.rows("SELECT * FROM tasks WHERE project = ? ORDER BY ref", project)
        ]

    def find(self, project: str, ref: str) -> Task | None:
        row = self._database.row("SELECT * FROM tasks WHERE project = ? AND ref = ?", project, ref)
        return _task(row) if row else None

    def get(self, project: str, ref: str) -> Task:
        """A tracker's `#12` may be given as `12`, which a shell does not take for a comment."""
        if task := self.find(project, ref) or self.find(project, f"#{ref}") or self._find_by_id(project, ref):
            return task
        raise Refusal(Code.NOT_FOUND, f"The project {project} has no task {ref[:80]!r}.")

    def put(self, project: str, task: Task) -> None:
        self._database.change(
            "INSERT OR REPLACE INTO tasks VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(project, task.ref, task.origin, task.state, task.title[:MAX_TITLE], task.url, task.body[:MAX_BODY]),
        )

    def take_snapshot(self, project: str, origin: str, snapshot: Snapshot) -> None:
        """Tasks of the tracker that are not mentioned stay as they are. Those of any earlier tracker go."""
        with self._database.transaction():
            self._database.change(
                "DELETE FROM tasks WHERE project = ? AND origin NOT IN (?, ?)", project, LOCAL, origin
            )
            self._rename(project, snapshot.renamed)
            for task in (replace(task, origin=origin) for task in snapshot.tasks):
                if task != self.find(project, task.ref):
                    self.put(project, task)

    def _rename(self, project: str, renamed: Mapping[str, str]) -> None:
        """Drops the old references, and gives threads the new ones. Each thread changes once, as refs may swap."""
        for old in renamed:
            self._database.change("DELETE FROM tasks WHERE project = ? AND ref = ?", project, old)
        for thread_id, old in self._database.rows("SELECT id, task FROM threads WHERE project = ?", project):
            if old in renamed:
                self._database.change("UPDATE threads SET task = ? WHERE id = ?", renamed[old], thread_id)

    def _find_by_id(self, project: str, ref: str) -> Task | None:
        """`#id-N` still finds a task that has its number by now, because an agent may have been told that name."""
        if not (match := re.fullmatch(rf"{BY_ID}([0-9]{{1,20}})", "#" + ref.removeprefix("#"))):
            return None
        row = self._database.row("SELECT * FROM tasks WHERE project = ? AND url LIKE ?", project, f"%/tasks/{match[1]}")
        return _task(row) if row else None


def _task(row: sqlite3.Row) -> Task:
    return Task(row["ref"], TaskState(row["state"]), row["title"], row["body"], row["url"], row["origin"])
