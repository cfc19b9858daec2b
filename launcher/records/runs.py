"""The runs that have no recorded exit: what a supervisor that starts has to sweep."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from launcher.records.sessions import Session
from launcher.records.storage.database import Database
from launcher.records.threads import Thread
from sandbox.identity import Identity


@dataclass(frozen=True)
class OpenRun:
    id: int
    thread_id: int
    session: str
    processes: list[Identity]


class Runs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def open(self, thread: Thread, session: Session) -> int:
        return self._database.insert("runs", thread_id=thread.id, session=session.id)

    def set_processes(self, run: int, processes: Sequence[Identity]) -> None:
        self._database.change("UPDATE runs SET processes = ? WHERE id = ?", msgspec.json.encode(processes), run)

    def close(self, run: int) -> None:
        self._database.change("DELETE FROM runs WHERE id = ?", run)

    def still_open(self) -> list[OpenRun]:
        return [
            OpenRun(run, thread_id, session, msgspec.json.decode(processes, type=list[Identity]))
            for run, thread_id, session, processes in self._database.rows("SELECT * FROM runs ORDER BY id")
        ]
