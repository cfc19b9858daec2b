"""The tasks table."""

from launcher.bus.database import Database
from launcher.client import views

STATE_CAP = 50


class Tasks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, project: str) -> views.OpenTasks:
        where = "FROM tasks WHERE project = ? AND state = 'open'"
        rows = self._database.rows(f"SELECT ref, title {where} ORDER BY ref LIMIT ?", project, STATE_CAP)
        return {
            "open": [{"task_ref": ref, "title": title} for ref, title in rows],
            "total": self._database.value(f"SELECT count(*) {where}", project),
            "cap": STATE_CAP,
        }
