"""The checkpoints table, and the files that an undo or a fork has yet to put in place."""

import sqlite3
from dataclasses import dataclass, replace
from enum import StrEnum

import msgspec

from launcher.records.storage.database import Database
from launcher.records.threads import Thread


class Moment(StrEnum):
    BEFORE = "before"
    AFTER = "after"
    SAVED = "saved"
    """The present, as an undo or a fork found it."""
    RESTORED = "restored"
    """What an undo went back to."""


@dataclass(frozen=True)
class TranscriptPosition:
    """How far a transcript had been written."""

    folder: str
    stream: str
    bytes: int
    tail: str
    """A hash of the last of those bytes, by which a rewritten transcript is noticed."""


@dataclass(frozen=True)
class Checkpoint:
    turn: int
    moment: Moment
    last_turn: int
    """The latest turn whose work it holds. After an undo, that is not the thread's latest."""
    snapshot: str | None
    left_out: str
    """The work that the snapshot lacks, one place to a line. Without a snapshot, why there is none."""
    session: str
    place: TranscriptPosition | None
    id: int = 0


@dataclass(frozen=True)
class Restoration:
    present: str | None
    target: str
    branch: str | None = None


class Checkpoints:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, thread: Thread, checkpoint: Checkpoint) -> Checkpoint:
        place = msgspec.json.encode(checkpoint.place).decode() if checkpoint.place else None
        columns = vars(checkpoint) | {"id": None, "thread_id": thread.id, "place": place}
        return replace(checkpoint, id=self._database.insert("checkpoints", **columns))

    def of(self, thread: Thread) -> list[Checkpoint]:
        rows = self._database.rows("SELECT * FROM checkpoints WHERE thread_id = ? ORDER BY id", thread.id)
        return [_checkpoint(row) for row in rows]

    def last_turn(self, thread: Thread) -> int:
        """The latest turn that has begun and was not undone, or 0."""
        query = "SELECT iif(moment = ?, turn, last_turn) FROM checkpoints WHERE thread_id = ? ORDER BY id DESC LIMIT 1"
        return self._database.value(query, Moment.BEFORE, thread.id) or 0

    def undone_turns(self, thread: Thread) -> dict[int, bool]:
        """For each turn whose start is kept, whether it is undone."""
        starts = [each for each in self.of(thread) if each.moment is Moment.BEFORE]
        undone, standing = {}, self.last_turn(thread)
        for start in reversed(starts):
            if start.snapshot:
                undone[start.turn] = start.turn > standing
            if start.turn == standing:
                standing = start.last_turn
        return undone

    def prune(self, thread: Thread, up_to_turn: int) -> set[str]:
        """Returns the snapshots that no checkpoint needs any more."""
        return self._delete(thread, "turn <= ?2", up_to_turn)

    def drop_oldest(self, thread: Thread) -> set[str]:
        return self._delete(thread, "id = (SELECT min(id) FROM checkpoints WHERE thread_id = ?1)")

    def _delete(self, thread: Thread, condition: str, *values: object) -> set[str]:
        before = {each.snapshot for each in self.of(thread)}
        self._database.change(f"DELETE FROM checkpoints WHERE thread_id = ?1 AND {condition}", thread.id, *values)
        return {snapshot for snapshot in before - {each.snapshot for each in self.of(thread)} if snapshot}

    def restoration(self, thread: Thread) -> Restoration | None:
        row = self._database.row("SELECT present, target, branch FROM restorations WHERE thread_id = ?", thread.id)
        return Restoration(*row) if row else None

    def set_restoration(self, thread: Thread, restoration: Restoration | None) -> None:
        with self._database.transaction():
            self._database.change("DELETE FROM restorations WHERE thread_id = ?", thread.id)
            if restoration:
                self._database.insert("restorations", thread_id=thread.id, **vars(restoration))


def _checkpoint(row: sqlite3.Row) -> Checkpoint:
    place = msgspec.json.decode(row["place"], type=TranscriptPosition) if row["place"] else None
    return Checkpoint(
        row["turn"],
        Moment(row["moment"]),
        row["last_turn"],
        row["snapshot"],
        row["left_out"],
        row["session"],
        place,
        row["id"],
    )
