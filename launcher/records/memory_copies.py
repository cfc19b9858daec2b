"""The memory_copies table: where the memory of a fork, or of a thread after an undo, has come from."""

from launcher.contract import views
from launcher.records.checkpoints import Checkpoint
from launcher.records.sessions import Session
from launcher.records.storage.database import Database
from launcher.records.threads import Thread

_FORK = "FROM memory_copies WHERE thread_id = ?1 AND thread_id != origin_id"
_REMEMBERED = f"""
WITH RECURSIVE copied (origin_id, of_session, last_turn) AS (
    SELECT origin_id, of_session, last_turn {_FORK}
    UNION SELECT c.origin_id, c.of_session, c.last_turn
    FROM memory_copies c JOIN copied ON c.session = copied.of_session
), kept AS MATERIALIZED (
    SELECT t.* FROM copied c JOIN turns t ON t.thread_id = c.origin_id AND t.session = c.of_session
    WHERE t.number <= c.last_turn
), spans AS (
    SELECT thread_id, min(began) AS began, max(ended) AS ended FROM kept GROUP BY session
)
SELECT message AS id FROM kept WHERE message IS NOT NULL
UNION SELECT m.id FROM kept JOIN messages m ON m.reply_to = kept.message
UNION SELECT m.id FROM spans s JOIN messages m ON m.recipient_id = s.thread_id AND m.at BETWEEN s.began AND s.ended
    WHERE NOT EXISTS (SELECT 1 FROM turns WHERE message = m.id)
    AND NOT EXISTS (SELECT 1 FROM unread WHERE message_id = m.id)
    AND NOT EXISTS (SELECT 1 FROM messages WHERE reply_to = m.id AND dropped)
UNION SELECT m.id FROM spans s JOIN messages m ON m.sender_id = s.thread_id AND m.at BETWEEN s.began AND s.ended
    WHERE m.reply_to IS NULL AND NOT m.by_mosaic
ORDER BY id DESC LIMIT ?2
"""
"""The messages of the turns in the copied sessions and their results, and what was said in between without a turn of
its own: steers, questions and answers."""


class MemoryCopies:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, thread: Thread, session: Session, origin: Thread, point: Checkpoint) -> None:
        copied = {"last_turn": point.last_turn, "of_session": point.session if point.place else None}
        self._database.insert("memory_copies", session=session.id, thread_id=thread.id, origin_id=origin.id, **copied)

    def origin_of(self, fork: Thread) -> views.Origin | None:
        query = f"SELECT name, last_turn, removed FROM (SELECT * {_FORK}) JOIN roster ON roster.id = origin_id"
        row = self._database.row(query, fork.id)
        return {"thread": row["name"], "turn": row["last_turn"], "removed": bool(row["removed"])} if row else None

    def remembered_by(self, fork: Thread, count: int) -> list[int]:
        """The ids of the last messages that were in the memory with which it began, newest first."""
        return [number for (number,) in self._database.rows(_REMEMBERED, fork.id, count)]
