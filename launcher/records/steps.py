"""The steps table: what an agent ran and wrote in each turn. Every text in it came out of a sandbox."""

import sqlite3
from collections.abc import Collection
from dataclasses import dataclass

from launcher.contract import views
from launcher.records.storage.database import Database
from launcher.records.threads import Thread

KEPT_CALLS = 10_000
"""A thread keeps its newest calls, up to this many. Its passages are all kept, as its messages are."""

_PUT = """
INSERT INTO steps (thread_id, turn, position, began, name, summary, input, ended, failed, output, text)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (thread_id, turn, position)
DO UPDATE SET ended = excluded.ended, failed = excluded.failed, output = excluded.output, text = excluded.text
"""
_PRUNE = """
DELETE FROM steps WHERE thread_id = ?1 AND text IS NULL
AND id <= (SELECT id FROM steps WHERE thread_id = ?1 AND text IS NULL ORDER BY id DESC LIMIT 1 OFFSET ?2)
"""
_DELETE = "DELETE FROM steps WHERE thread_id = ? AND turn = ? AND position = ?"
_STEPS = """
SELECT s.*, t.message, CASE
    WHEN s.failed THEN 'failed' WHEN s.ended IS NOT NULL THEN 'ok' WHEN t.ended IS NULL THEN 'running' ELSE 'unfinished'
END AS state
FROM steps s JOIN turns t ON (t.thread_id, t.number) = (s.thread_id, s.turn)
WHERE s.thread_id = ?
"""
_CALLS = f"{_STEPS} AND s.text IS NULL"
_LAST_PASSAGES = """
SELECT * FROM (
    SELECT id, position, substr(text, 1, ?3) AS start, length(text) AS characters, ended,
        sum(text IS NULL) OVER earlier AS calls, total(failed) OVER earlier AS failed
    FROM steps WHERE thread_id = ?1 AND turn = ?2 WINDOW earlier AS (ORDER BY position)
) WHERE start IS NOT NULL AND (ended IS NOT NULL OR ?5) ORDER BY position DESC LIMIT ?4
"""


@dataclass(frozen=True)
class Step:
    """A tool call, or a passage if it has a `text`. A passage has `ended` once another step has followed it."""

    turn: int
    position: int
    began: str
    name: str = ""
    summary: str = ""
    input: str = ""
    ended: str | None = None
    failed: bool | None = None
    output: str | None = None
    text: str | None = None


class Steps:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, thread: Thread, steps: Collection[Step]) -> None:
        """Add the steps that are new, and bring the others up to date. A passage without words is deleted."""
        with self._database.transaction():
            for step in steps:
                if step.text == "":
                    self._database.change(_DELETE, thread.id, step.turn, step.position)
                else:
                    self._database.change(_PUT, thread.id, *vars(step).values())
            if any(step.text is None for step in steps):
                self._database.change(_PRUNE, thread.id, KEPT_CALLS)

    def put_without(self, answer: str, thread: Thread, turn: int, steps: Collection[Step]) -> None:
        """The same at a turn's end. Its last passages are left out as far as the answer ends with them."""
        query = "SELECT position, text FROM steps WHERE thread_id = ? AND turn = ? AND text IS NOT NULL"
        texts = {row["position"]: row["text"] for row in self._database.rows(query, thread.id, turn)}
        texts |= {step.position: step.text for step in steps if step.text is not None}
        last, rest = {step.position: step for step in steps}, answer.rstrip()
        for position in sorted(texts, reverse=True):
            if not rest.endswith(texts[position]):
                break
            rest = rest.removesuffix(texts[position]).rstrip()
            last[position] = Step(turn, position, "", text="")
        self.put(thread, last.values())

    def of(self, thread: Thread, after: int, *, with_text: bool) -> list[views.Step]:
        """The next page of the thread's steps, in the order in which they began."""
        return self._page(f"{_STEPS if with_text else _CALLS} AND s.id > ? ORDER BY s.id", thread.id, after)

    def of_turn(self, thread: Thread, turn: int, skip: int, count: int, *, with_text: bool) -> list[views.Step]:
        query = f"{_STEPS if with_text else _CALLS} AND s.turn = ? ORDER BY s.position LIMIT ? OFFSET ?"
        return self._page(query, thread.id, turn, count, skip)

    def last_calls(self, thread: Thread, turn: int, count: int) -> list[views.ToolCall]:
        query = f"{_CALLS} AND s.turn = ? ORDER BY s.position DESC LIMIT ?"
        return [_call(row) for row in reversed(self._database.rows(query, thread.id, turn, count))]

    def last_passages(
        self, thread: Thread, turn: int, count: int, characters: int, *, is_over: bool
    ) -> list[views.PassageExcerpt]:
        """Unless the turn `is_over`, the passage that its agent is still writing is left out."""
        rows = self._database.rows(_LAST_PASSAGES, thread.id, turn, characters, count, is_over)
        return [
            {
                "id": row["id"],
                "step": row["position"],
                "text": row["start"],
                "characters": row["characters"],
                "callsBefore": row["calls"],
                "failedCallsBefore": int(row["failed"]),
            }
            for row in reversed(rows)
        ]

    def count(self, thread: Thread, turn: int) -> tuple[int, int, int]:
        """How many calls of the turn are kept, how many of those failed, and how many passages it has."""
        query = "SELECT count(*), coalesce(sum(failed), 0), count(text) FROM steps WHERE thread_id = ? AND turn = ?"
        steps, failed, passages = self._database.rows(query, thread.id, turn)[0]
        return steps - passages, failed, passages

    def call_under_way(self, thread: Thread) -> str | None:
        """The name and the summary of its latest call, if that is still running."""
        row = self._database.row(f"{_CALLS} ORDER BY s.id DESC LIMIT 1", thread.id)
        return f"{row['name']}: {row['summary']}" if row and row["state"] == "running" else None

    def next_is_over(self, thread: Thread, after: int, *, with_text: bool) -> bool:
        """Whether a step follows the one with this id, and is no longer running."""
        query = f"{_STEPS if with_text else _CALLS} AND s.id > ? ORDER BY s.id LIMIT 1"
        row = self._database.row(query, thread.id, after)
        return row is not None and row["state"] != "running"

    def _page(self, query: str, *values: object) -> list[views.Step]:
        rows = self._database.page(
            query, *values, size=lambda row: len(row["input"]) + len(row["output"] or row["text"] or "")
        )
        return [_call(row) if row["text"] is None else _passage(row) for row in rows]


def _call(row: sqlite3.Row) -> views.ToolCall:
    return {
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


def _passage(row: sqlite3.Row) -> views.Passage:
    return {
        "id": row["id"],
        "at": row["began"],
        "class": "TEXT",
        "turn": row["turn"],
        "message": row["message"],
        "state": "running" if row["state"] == "running" else "ok",
        "text": row["text"],
    }
