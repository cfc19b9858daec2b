"""The tool_calls table: what an agent ran in each turn. Every text in it came out of a sandbox."""

from collections.abc import Iterable
from dataclasses import dataclass

from launcher.contract import views
from launcher.records.storage.database import Database
from launcher.records.threads import Thread

KEPT_CALLS = 10_000
"""A thread keeps its newest calls, up to this many."""

_PUT = """
INSERT INTO tool_calls (thread_id, turn, position, began, name, summary, input, ended, failed, output)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (thread_id, turn, position)
DO UPDATE SET ended = excluded.ended, failed = excluded.failed, output = excluded.output
"""
_PRUNE = """
DELETE FROM tool_calls WHERE thread_id = ?1
AND id <= (SELECT id FROM tool_calls WHERE thread_id = ?1 ORDER BY id DESC LIMIT 1 OFFSET ?2)
"""
_CALLS = """
SELECT c.*, t.message, CASE
    WHEN c.failed THEN 'failed' WHEN c.ended IS NOT NULL THEN 'ok' WHEN t.ended IS NULL THEN 'running' ELSE 'unfinished'
END AS state
FROM tool_calls c JOIN turns t ON (t.thread_id, t.number) = (c.thread_id, c.turn)
"""
_AFTER = f"{_CALLS} WHERE c.thread_id = ? AND c.id > ? ORDER BY c.id"


@dataclass(frozen=True)
class KeptCall:
    turn: int
    position: int
    began: str
    name: str
    summary: str
    input: str
    ended: str | None = None
    failed: bool | None = None
    output: str | None = None


class ToolCalls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, thread: Thread, calls: Iterable[KeptCall]) -> None:
        """Add the calls that are new, and record the end of those that are known."""
        with self._database.transaction():
            for call in calls:
                self._database.change(_PUT, thread.id, *vars(call).values())
            self._database.change(_PRUNE, thread.id, KEPT_CALLS)

    def of(self, thread: Thread, after: int) -> list[views.ToolCall]:
        """The next page of the thread's calls, in the order in which they began."""
        return self._page(_AFTER, thread.id, after)

    def of_turn(self, thread: Thread, turn: int, skip: int, count: int) -> list[views.ToolCall]:
        query = f"{_CALLS} WHERE c.thread_id = ? AND c.turn = ? ORDER BY c.position LIMIT ? OFFSET ?"
        return self._page(query, thread.id, turn, count, skip)

    def count(self, thread: Thread, turn: int) -> tuple[int, int]:
        """How many calls of the turn are kept, and how many of those failed."""
        query = "SELECT count(*), coalesce(sum(failed), 0) FROM tool_calls WHERE thread_id = ? AND turn = ?"
        calls, failed = self._database.rows(query, thread.id, turn)[0]
        return calls, failed

    def _page(self, query: str, *values: object) -> list[views.ToolCall]:
        rows = self._database.page(query, *values, size=lambda row: len(row["input"] + (row["output"] or "")))
        return [
            {
                "id": row["id"],
                "at": row["began"],
                "class": "TOOL",
                "turn": row["turn"],
                "message": row["message"],
                "name": row["name"],
                "summary": row["summary"],
                "input": row["input"],
                "state": row["state"],
                "ended": row["ended"],
                "output": row["output"],
            }
            for row in rows
        ]

    def under_way(self, thread: Thread) -> str | None:
        """The name and the summary of its latest call, if that is still running."""
        last = self._database.value("SELECT max(id) FROM tool_calls WHERE thread_id = ?", thread.id)
        row = self._database.row(_AFTER, thread.id, last - 1) if last else None
        return f"{row['name']}: {row['summary']}" if row and row["state"] == "running" else None

    def next_is_over(self, thread: Thread, after: int) -> bool:
        """Whether a call follows the one with this id, and is no longer running."""
        row = self._database.row(f"{_AFTER} LIMIT 1", thread.id, after)
        return row is not None and row["state"] != "running"
