"""The check_runs table, and the files that hold the runs' logs."""

import json
import secrets
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from launcher.contract import views
from launcher.contract.checks import CheckOutcome, CheckPurpose, NamedTest
from launcher.contract.events import EventKind
from launcher.records.events import Events
from launcher.records.storage.database import Database
from launcher.system.paths import DataRoot

KEPT = 1000
"""This many runs are kept, for all projects together, and also each thread's latest."""
SHOWN_LOG_BYTES = 32 << 10

_OWN_PURPOSES = tuple(str(purpose) for purpose in CheckPurpose if purpose.is_the_threads)
_IS_THE_THREADS = (
    f"outcome != 'machine-fault' AND (purpose IN {_OWN_PURPOSES} OR (purpose = 'batch' AND outcome = 'passed'))"
)
"""Neither a fault of the machine nor a red batch says anything of one thread's work."""
_RAN = "NOT remembered AND outcome != 'machine-fault'"


@dataclass(frozen=True)
class CheckRun:
    """The migration explains each field."""

    thread_id: int | None
    purpose: CheckPurpose
    commit: str
    fingerprint: str | None
    outcome: CheckOutcome
    is_final: bool
    began: str | None
    seconds: float | None
    log_file: Path | None
    remembered: bool = False
    old_log: str | None = None
    project: str | None = None
    failing: Sequence[NamedTest] = ()
    merge_of: str | None = None

    @property
    def ok(self) -> bool:
        return self.outcome is CheckOutcome.PASSED

    def end_of_log(self, size: int = SHOWN_LOG_BYTES) -> str:
        """If the check is red, the last line says why."""
        whole = (self.old_log or "").encode()
        if self.log_file and self.log_file.exists():  # A snapshot of the database may name one that was pruned since.
            whole = self.log_file.read_bytes()
        return whole[-size:].decode(errors="ignore").strip()

    def view(self) -> views.CheckResult:
        return {
            "ok": self.ok,
            "outcome": self.outcome,
            "commit": self.commit,
            "seconds": self.seconds,
            "log": self.end_of_log(),
            "logFile": str(self.log_file) if self.log_file else None,
            "remembered": self.remembered,
            "failing": [str(test) for test in self.failing],
        }


class CheckRuns:
    def __init__(self, database: Database, events: Events, root: DataRoot) -> None:
        self._database = database
        self._events = events
        self._logs = root.check_logs

    def write_log(self, text: str) -> Path:
        """Add its run before the next await, or `prune` may delete it."""
        self._logs.mkdir(0o700, exist_ok=True)
        path = self._logs / f"{secrets.token_hex(8)}.log"
        path.write_bytes(text.encode())
        return path

    def add(self, run: CheckRun) -> None:
        columns = dict(vars(run), log_file=run.log_file.name if run.log_file else None)
        columns |= {"commit_id": columns.pop("commit"), "failing": json.dumps(run.failing)}
        with self._database.transaction():
            number = self._database.insert("check_runs", **columns)
            is_the_threads = self._database.value(f"SELECT {_IS_THE_THREADS} FROM check_runs WHERE id = ?", number)
            if run.thread_id and is_the_threads:
                seconds = 0 if run.remembered else run.seconds
                result = {"ok": run.ok, "outcome": run.outcome, "seconds": seconds, "remembered": run.remembered}
                self._events.add_by_id(run.thread_id, EventKind.CHECK, commit=run.commit, **result)

    def recall(self, fingerprint: str) -> CheckRun | None:
        """The latest run of this tree with these settings, if its outcome still holds."""
        run = self._latest(f"fingerprint = ? AND {_RAN}", fingerprint)
        return run if run and run.is_final else None

    def failures_since_a_pass(self, fingerprint: str) -> list[CheckRun]:
        """The latest runs of this tree with these settings in which the check itself failed."""
        query = f"SELECT * FROM check_runs WHERE fingerprint = ? AND {_RAN} ORDER BY id DESC LIMIT 20"
        failures = takewhile(lambda run: not run.ok, map(self._run, self._database.rows(query, fingerprint)))
        return [run for run in failures if run.is_final]

    def usual_seconds(self, project: str) -> float | None:
        """The longest of the project's last five green checks."""
        green = "project = ? AND outcome = 'passed' AND NOT remembered AND purpose != 'acceptance'"
        query = f"SELECT max(seconds) FROM (SELECT seconds FROM check_runs WHERE {green} ORDER BY id DESC LIMIT 5)"
        seconds: float | None = self._database.value(query, project)
        return seconds

    def last_of(self, thread_id: int) -> CheckRun | None:
        return self._latest(f"thread_id = ? AND {_IS_THE_THREADS}", thread_id)

    def prune(self) -> None:
        newest = "SELECT id FROM check_runs ORDER BY id DESC LIMIT ?"
        of_threads = f"SELECT max(id) FROM check_runs WHERE thread_id IN (SELECT id FROM threads) AND {_IS_THE_THREADS}"
        self._database.change(
            f"DELETE FROM check_runs WHERE id NOT IN ({newest}) AND id NOT IN ({of_threads} GROUP BY thread_id)", KEPT
        )
        needed = {name for (name,) in self._database.rows("SELECT log_file FROM check_runs")}
        for path in self._logs.glob("*.log"):
            if path.name not in needed:
                path.unlink()

    def _latest(self, condition: str, value: object) -> CheckRun | None:
        row = self._database.row(f"SELECT * FROM check_runs WHERE {condition} ORDER BY id DESC LIMIT 1", value)
        return self._run(row) if row else None

    def _run(self, row: sqlite3.Row) -> CheckRun:
        return CheckRun(
            row["thread_id"],
            CheckPurpose(row["purpose"]),
            row["commit_id"],
            row["fingerprint"],
            CheckOutcome(row["outcome"]),
            bool(row["is_final"]),
            row["began"],
            row["seconds"],
            self._logs / row["log_file"] if row["log_file"] else None,
            bool(row["remembered"]),
            row["old_log"],
            row["project"],
            [NamedTest(*test) for test in json.loads(row["failing"])],
            row["merge_of"],
        )
