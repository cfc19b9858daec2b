"""The results of checks: those that are remembered for a tree and its settings, and each thread's latest."""

from dataclasses import dataclass

from launcher.contract.events import EventKind
from launcher.records.events import Events
from launcher.records.storage.database import Database
from launcher.records.threads import Thread

KEPT = 1000
"""How many results are remembered, for all projects together."""


@dataclass(frozen=True)
class Checked:
    ok: bool
    commit: str
    log: str
    """The end of the output. If the check is red, its last line says why."""
    remembered: bool
    """Nothing was run, because the same tree was checked before with the same settings."""


class CheckResults:
    def __init__(self, database: Database, events: Events) -> None:
        self._database = database
        self._events = events

    def recall(self, fingerprint: str, commit: str) -> Checked | None:
        """The remembered result, as one for `commit`."""
        row = self._database.row("SELECT ok, log FROM check_results WHERE fingerprint = ?", fingerprint)
        return Checked(bool(row["ok"]), commit, row["log"], remembered=True) if row else None

    def remember(self, fingerprint: str, checked: Checked) -> None:
        with self._database.transaction():
            self.forget(fingerprint)
            self._database.insert("check_results", fingerprint=fingerprint, ok=checked.ok, log=checked.log)
            oldest_kept = "SELECT id FROM check_results ORDER BY id DESC LIMIT 1 OFFSET ?"
            self._database.change(f"DELETE FROM check_results WHERE id < ({oldest_kept})", KEPT - 1)

    def forget(self, fingerprint: str) -> None:
        self._database.change("DELETE FROM check_results WHERE fingerprint = ?", fingerprint)

    def add(self, thread: Thread, checked: Checked, seconds: float) -> None:
        """Make it the thread's latest check, and log that."""
        ok, commit, remembered = checked.ok, checked.commit, checked.remembered
        with self._database.transaction():
            statement = "INSERT OR REPLACE INTO last_checks SELECT id, ?, ?, ?, ? FROM threads WHERE id = ?"
            self._database.change(statement, ok, commit, checked.log, remembered, thread.id)
            self._events.add_by_id(
                thread.id, EventKind.CHECK, ok=ok, commit=commit, seconds=round(seconds, 1), remembered=remembered
            )

    def last_of(self, thread_id: int) -> Checked | None:
        """None if the thread was never checked, or has been removed."""
        row = self._database.row("SELECT * FROM last_checks WHERE thread_id = ?", thread_id)
        return Checked(bool(row["ok"]), row["commit_id"], row["log"], bool(row["remembered"])) if row else None
