"""The turns table. A turn is on disk before the harness hears of it, so that it can never run twice."""

import sqlite3
from dataclasses import dataclass
from enum import StrEnum

from adapters.protocol.prompt import now
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import StorageFailed
from launcher.records.messages import Message, Messages
from launcher.records.sessions import Session
from launcher.records.steers import Steers
from launcher.records.storage.database import Database
from launcher.records.threads import Thread


class TurnKind(StrEnum):
    MESSAGE = "message"
    """The agent works on a message."""
    COMPACT = "compact"
    """The harness compacts, because a person has asked for that."""
    HANDOFF = "handoff"
    """The agent writes a note for its successor."""
    TERMINAL = "terminal"
    """A person has the harness's own terminal UI open."""
    UNASKED = "unasked"
    """The agent began the turn by itself, because a background task of its own ended."""
    LOST = "lost"
    """It stands for the turns whose records were lost before a repair."""


@dataclass(frozen=True)
class Turn:
    thread_id: int
    number: int
    kind: TurnKind
    message: int | None
    session: str | None
    began: str
    ended: str | None = None
    outcome: Outcome | None = None


class Turns:
    def __init__(self, database: Database, messages: Messages, steers: Steers) -> None:
        self._database = database
        self._messages = messages
        self._steers = steers

    def begin(self, thread: Thread, session: Session, run: int, kind: TurnKind, message: Message | None) -> Turn:
        with self._database.transaction():
            if message and not self._messages.is_queued(message):  # A write that a full disk held back has answered it.
                raise StorageFailed("The disk was full.")
            last = self.last(thread)
            turn = Turn(
                thread.id, last.number + 1 if last else 1, kind, message.id if message else None, session.id, now()
            )
            continues = self._database.value("SELECT continues FROM unread WHERE message_id = ?", turn.message)
            self._database.insert("turns", **vars(turn), run=run, continues=continues)
        return turn

    def finish(self, thread: Thread, turn: Turn, outcome: Outcome, text: str) -> None:
        """End the turn, and give its message the result: the answer, or why there is none."""
        with self._database.transaction():
            self.end(turn, outcome)
            if turn.message:
                self._messages.answer(thread, self._messages.get(turn.message), outcome, text)

    def end(self, turn: Turn, outcome: Outcome) -> None:
        """End only the turn. Its message stays at the head of the queue."""
        statement = "UPDATE turns SET ended = ?, outcome = ? WHERE thread_id = ? AND number = ?"
        self._database.change(statement, now(), outcome, turn.thread_id, turn.number)

    def set_aside(self, thread: Thread, turn: Turn, outcome: Outcome) -> None:
        """End the turn, and leave its message at the head of the queue for a turn that goes on with this one.

        A steer of which nobody knows whether it was heard fails, because the later turn must not get it a second time.
        """
        with self._database.transaction():
            self._steers.fail_unheard(thread, turn.message)
            self.end(turn, outcome)
            self._database.change("UPDATE unread SET continues = ? WHERE message_id = ?", turn.number, turn.message)

    def hold_if_it_asked(self, thread: Thread, turn: Turn, outcome: Outcome) -> bool:
        """Set aside a turn that has asked a question, however it ended, unless somebody ended it on purpose."""
        asked = "SELECT 1 FROM questions WHERE thread_id = ? AND turn = ?"
        if outcome is Outcome.INTERRUPTED or not self._database.row(asked, turn.thread_id, turn.number):
            return False
        self.set_aside(thread, turn, Outcome.ASKED)
        self._database.change("DELETE FROM waits WHERE message = ?", turn.message)  # It waits for the answer now.
        return True

    def continued_by(self, thread: Thread, message: Message) -> Turn | None:
        """The earlier turn that a queued message goes on with."""
        number = self._database.value("SELECT continues FROM unread WHERE message_id = ?", message.id)
        return self.get(thread, number) if number else None

    def times_cut_off(self, turn: Turn) -> int:
        """How many were cut off, of this turn and all that it goes on with."""
        query = """
            WITH RECURSIVE chain (number) AS (
                SELECT ?2 UNION SELECT continues FROM turns JOIN chain USING (number) WHERE thread_id = ?1
            )
            SELECT count(*) FROM turns JOIN chain USING (number) WHERE thread_id = ?1 AND outcome = ?3"""
        return int(self._database.value(query, turn.thread_id, turn.number, Outcome.CUT_OFF))

    def was_cut_off_twice(self, thread: Thread) -> bool:
        """Whether both of its last two turns were cut off."""
        query = "SELECT outcome FROM turns WHERE thread_id = ? AND ended IS NOT NULL ORDER BY number DESC LIMIT 2"
        return [outcome for (outcome,) in self._database.rows(query, thread.id)] == [Outcome.CUT_OFF] * 2

    def has_answered(self, thread: Thread, session: Session) -> bool:
        query = "SELECT 1 FROM turns WHERE thread_id = ? AND session = ? AND outcome IN (?, ?) AND kind = ?"
        latest_first = f"{query} ORDER BY number DESC LIMIT 1"
        whole = (Outcome.ANSWERED, Outcome.ASKED)
        return bool(self._database.row(latest_first, thread.id, session.id, *whole, TurnKind.MESSAGE))

    def last_with_message(self, thread: Thread) -> Turn | None:
        """Lost turns count, since they may have had messages and may have gone on with any earlier turn."""
        query = "SELECT * FROM turns WHERE thread_id = ? AND (message IS NOT NULL OR kind = ?)"
        row = self._database.row(f"{query} ORDER BY number DESC LIMIT 1", thread.id, TurnKind.LOST)
        return _turn(row) if row else None

    def get(self, thread: Thread, number: int) -> Turn:
        return _turn(
            self._database.rows("SELECT * FROM turns WHERE thread_id = ? AND number = ?", thread.id, number)[0]
        )

    def last(self, thread: Thread) -> Turn | None:
        row = self._database.row("SELECT * FROM turns WHERE thread_id = ? ORDER BY number DESC LIMIT 1", thread.id)
        return _turn(row) if row else None

    def of(self, thread: Thread, after: int) -> list[Turn]:
        """The next page of the thread's turns."""
        query = "SELECT * FROM turns WHERE thread_id = ? AND number > ? ORDER BY number"
        return [_turn(row) for row in self._database.page(query, thread.id, after, size=lambda _: 0)]

    def between(self, thread: Thread, start: str | None, end: str | None) -> list[Turn]:
        """The turns that began from `start` and before `end`. With no end, also the one that is under way."""
        query = (
            "SELECT * FROM turns WHERE thread_id = ?1 AND (?3 IS NULL OR began < ?3)"
            " AND (?2 IS NULL OR began >= ?2 OR (?3 IS NULL AND ended IS NULL)) ORDER BY number DESC"
        )
        return [_turn(row) for row in reversed(self._database.page(query, thread.id, start, end, size=lambda _: 0))]


def _turn(row: sqlite3.Row) -> Turn:
    outcome = Outcome(row["outcome"]) if row["outcome"] else None
    return Turn(
        row["thread_id"],
        row["number"],
        TurnKind(row["kind"]),
        row["message"],
        row["session"],
        row["began"],
        row["ended"],
        outcome,
    )
