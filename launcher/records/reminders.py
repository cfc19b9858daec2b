"""The reminders table: how often each PM has been reminded of ready tasks since its team last made progress."""

from dataclasses import dataclass

from launcher.contract.tasks import LOCAL
from launcher.records.storage.database import Database
from launcher.records.threads import HUMAN, Thread


@dataclass(frozen=True)
class Reminded:
    """The migration that makes the table explains each field."""

    count: int | None
    progress: str
    gave_up: str | None = None


class Reminders:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, pm: Thread) -> Reminded | None:
        row = self._database.row("SELECT count, progress, gave_up FROM reminders WHERE thread_id = ?", pm.id)
        return Reminded(**row) if row else None

    def put(self, pm: Thread, reminded: Reminded) -> None:
        statement = "INSERT OR REPLACE INTO reminders VALUES (?, ?, ?, ?)"
        self._database.change(statement, pm.id, reminded.count, reminded.progress, reminded.gave_up)

    def forget(self, pm: Thread) -> None:
        self._database.change("DELETE FROM reminders WHERE thread_id = ?", pm.id)

    def last_progress(self, pm: Thread) -> str:
        """When a task was last done, or a person last wrote to the PM.

        A launch is no progress, since a PM can launch for ever. Nor is it when other people close the tracker's tasks,
        or when an agent adds a task and closes it with no thread having had it.
        """
        teams = "SELECT task FROM threads WHERE owner_id = ?1 UNION SELECT task FROM landings WHERE project = ?2"
        given = "(origin = ?3 AND added_by IS NULL)"
        done = f"SELECT max(done) FROM tasks WHERE project = ?2 AND ({given} OR ref IN ({teams}))"
        wrote = "SELECT at FROM messages WHERE recipient_id = ? AND sender = ? AND kind = 'REQUEST' ORDER BY id DESC"
        return max(
            self._database.value(done, pm.id, pm.project, LOCAL.kind) or "",
            self._database.value(f"{wrote} LIMIT 1", pm.id, HUMAN) or "",
        )
