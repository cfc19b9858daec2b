"""The alerts table: what Mosaic has stopped a thread for. An alert stands until a person writes to the thread."""

from dataclasses import dataclass
from enum import StrEnum

from adapters.protocol.prompt import now
from launcher.records.storage.database import Database
from launcher.records.threads import Thread


class AlertKind(StrEnum):
    LOOP = "loop"
    """The PM's team went round in circles. The PM gets no turn while the alert stands."""
    DISK = "disk"
    """Its run was ended, because it was filling the disk."""


@dataclass(frozen=True)
class Alert:
    at: str
    detail: str


class Alerts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of(self, thread: Thread, kind: AlertKind) -> Alert | None:
        row = self._database.row("SELECT at, detail FROM alerts WHERE thread_id = ? AND kind = ?", thread.id, kind)
        return Alert(*row) if row else None

    def add(self, thread: Thread, kind: AlertKind, detail: str) -> None:
        self._database.change("INSERT OR REPLACE INTO alerts VALUES (?, ?, ?, ?)", thread.id, kind, now(), detail)
