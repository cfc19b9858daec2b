"""The evidence table: what was found by running each change's tests."""

import json
import sqlite3
from dataclasses import dataclass
from enum import IntEnum

from adapters.protocol.prompt import now
from launcher.contract import views
from launcher.contract.evidence_words import is_shown_by_a_test
from launcher.records.flags import Flags
from launcher.records.storage.database import Database
from launcher.records.threads import Thread


class Stage(IntEnum):
    BEGUN = 0
    CLEARED = 1
    """It cannot turn out to be `weakened`."""
    JUDGED = 2
    """It has its verdict."""
    COMPLETE = 3
    """Its mutants have been run too."""


@dataclass(frozen=True)
class EvidenceRecord:
    """The migration explains each field."""

    id: int
    thread_id: int
    thread: str
    key: str
    tip: str
    base: str | None
    merged: str
    stage: Stage
    gathered: views.Gathered
    at: str


class EvidenceRecords:
    def __init__(self, database: Database, flags: Flags) -> None:
        self._database = database
        self._flags = flags

    def add(
        self, thread: Thread, key: str, tip: str, base: str | None, merged: str, gathered: views.Gathered
    ) -> EvidenceRecord:
        columns = {"key": key, "tip": tip, "base": base, "merged": merged, "gathered": json.dumps(gathered)}
        whose = {"thread_id": thread.id, "thread": thread.name}
        return self.get(self._database.insert("evidence", **whose, **columns, stage=Stage.BEGUN, at=now()))

    def renew(self, record: EvidenceRecord, tip: str) -> EvidenceRecord:
        """The thread has this change at another commit, or has come back to it."""
        if tip != record.tip or self.last_of(record.thread_id) != record:
            self._database.change("UPDATE evidence SET tip = ?, at = ? WHERE id = ?", tip, now(), record.id)
        return self.get(record.id)

    def update(self, number: int, stage: Stage | None = None, **gathered: object) -> None:
        record = self.get(number)
        stage, merged = record.stage if stage is None else stage, {**record.gathered, **gathered}
        if (stage, merged) != (record.stage, record.gathered):
            statement = "UPDATE evidence SET stage = ?, gathered = ? WHERE id = ?"
            self._database.change(statement, stage, json.dumps(merged), number)

    def get(self, number: int) -> EvidenceRecord:
        return self._where("id = ?", number)[0]

    def find(self, thread_id: int, key: str) -> EvidenceRecord | None:
        return next(iter(self._where("thread_id = ? AND key = ? ORDER BY id DESC LIMIT 1", thread_id, key)), None)

    def last_of(self, thread_id: int) -> EvidenceRecord | None:
        return next(iter(self._where("thread_id = ? ORDER BY at DESC, id DESC LIMIT 1", thread_id)), None)

    def verdict_of(self, number: int | None) -> views.Verdict | None:
        query = "SELECT json_extract(gathered, '$.verdict') FROM evidence WHERE id = ? AND stage >= ?"
        verdict: views.Verdict | None = self._database.value(query, number, Stage.JUDGED) if number else None
        return verdict

    def is_of_a_landing(self, record: EvidenceRecord) -> bool:
        query = "SELECT 1 FROM landings WHERE thread_id = ? AND evidence_id = ?"
        return bool(self._database.row(query, record.thread_id, record.id))

    def unfinished_of_landings(self) -> list[EvidenceRecord]:
        """Those whose threads still exist."""
        landings = "SELECT evidence_id FROM landings WHERE thread_id IN (SELECT id FROM threads)"
        return self._where(f"id IN ({landings}) AND stage < ?", Stage.COMPLETE)

    def view(self, record: EvidenceRecord) -> views.Evidence:
        gathered, flags = record.gathered, self._flags.about(record.thread_id)
        return {
            **gathered,
            "thread": record.thread,
            "commit": record.tip,
            "base": record.base,
            "complete": record.stage is Stage.COMPLETE,
            "flags": flags,
            "backed": gathered["verdict"] == "tested" and is_shown_by_a_test(gathered) and not flags,
        }

    def prune(self, before: str) -> None:
        """Those of landings stay, and so does each thread's latest."""
        of_landings = "SELECT evidence_id FROM landings WHERE evidence_id IS NOT NULL"
        of_threads = "SELECT id, max(at) FROM evidence WHERE thread_id IN (SELECT id FROM threads) GROUP BY thread_id"
        kept = f"{of_landings} UNION SELECT id FROM ({of_threads})"
        self._database.change(f"DELETE FROM evidence WHERE at < ? AND id NOT IN ({kept})", before)

    def _where(self, condition: str, *values: object) -> list[EvidenceRecord]:
        return [_record(row) for row in self._database.rows(f"SELECT * FROM evidence WHERE {condition}", *values)]


def _record(row: sqlite3.Row) -> EvidenceRecord:
    plain = {name: row[name] for name in ("id", "thread_id", "thread", "key", "tip", "base", "merged", "at")}
    return EvidenceRecord(stage=Stage(row["stage"]), gathered=json.loads(row["gathered"]), **plain)
