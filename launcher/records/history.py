"""What a project's threads did, spent and waited for, removed threads too. The report is made from this."""

from dataclasses import dataclass

from adapters.protocol.prompt import now
from launcher.contract.report import Count, SpanKind
from launcher.contract.sums import cost_figure
from launcher.contract.views import Cost
from launcher.records.storage.database import Database

_MEMBERS = """
SELECT r.*,
       (SELECT sum(cost) FROM session_spend WHERE thread_id = r.id) AS usd,
       EXISTS (SELECT 1 FROM charges WHERE thread_id = r.id AND cost IS NULL) AS unpriced,
       (SELECT max(estimated) FROM session_spend WHERE thread_id = r.id) AS estimated,
       (SELECT coalesce(ended, ?2) FROM turns WHERE thread_id = r.id ORDER BY number DESC LIMIT 1) AS worked
FROM roster r WHERE project = ?1 ORDER BY id
"""
_SPANS = """
SELECT thread_id, kind, began, ended FROM roster JOIN spans ON thread_id = id
WHERE project = ?1 AND coalesce(ended, ?2) >= ?2
UNION ALL
SELECT thread_id, 'work', began, ended FROM roster JOIN turns ON thread_id = id
WHERE project = ?1 AND coalesce(ended, ?2) >= ?2
ORDER BY began
"""


@dataclass(frozen=True)
class Member:
    """A thread that exists or was removed."""

    id: int
    name: str
    role: str
    task: str | None
    reviews: int | None
    """The thread whose change it was asked to review."""
    removed: bool
    worked: str | None
    """When it was last in a turn."""
    cost: Cost
    last_count: Count
    """Its compactions, as counted when it was removed."""


@dataclass(frozen=True)
class Span:
    thread_id: int
    kind: SpanKind
    began: str
    ended: str | None


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def members(self, project: str) -> list[Member]:
        """Oldest first. The cost of a thread that has worked and has no cost on record is unknown."""
        return [
            Member(
                *(row["id"], row["name"], row["role"], row["task"], row["reviews"], bool(row["removed"])),
                worked=row["worked"],
                cost=cost_figure(
                    row["usd"],
                    known=not row["unpriced"] and (row["usd"] is not None or row["worked"] is None),
                    estimated=bool(row["estimated"]),
                ),
                last_count={"count": row["compactions"], "known": bool(row["is_exact"])},
            )
            for row in self._database.rows(_MEMBERS, project, now())
        ]

    def spans(self, project: str, since: str) -> list[Span]:
        """The turns and the waits that had not ended by that time, by their beginnings."""
        return [Span(*row) for row in self._database.rows(_SPANS, project, since)]

    def charges(self, project: str, since: str) -> list[tuple[str, Cost]]:
        """The time and the cost of each, oldest first."""
        query = "SELECT at, cost, estimated FROM roster JOIN charges ON thread_id = id WHERE project = ? AND at >= ?"
        return [
            (at, cost_figure(cost, known=cost is not None, estimated=bool(estimated)))
            for at, cost, estimated in self._database.rows(f"{query} ORDER BY at", project, since)
        ]

    def thread_ids(self) -> list[int]:
        return [thread_id for (thread_id,) in self._database.rows("SELECT id FROM roster")]

    def last_removed(self, name: str) -> int | None:
        """The last removed thread with this name. One whose conversation is deleted gives way to an earlier one."""
        has_one = (
            "EXISTS (SELECT 1 FROM messages WHERE sender_id = r.id OR recipient_id = r.id)"
            " OR (SELECT count(*) FROM events WHERE thread_id = r.id AND shelf != 'news') > 1"
        )
        query = f"SELECT id FROM roster r WHERE name = ? AND removed ORDER BY ({has_one}) DESC, id DESC LIMIT 1"
        thread_id: int | None = self._database.value(query, name)
        return thread_id

    def fold_charges(self, thread_id: int, before: str) -> None:
        """Keep one charge for each day, in place of one for each request. What had no price stays apart."""
        old = "FROM charges WHERE thread_id = ? AND at < ?"
        sums = f"SELECT thread_id, max(at), sum(cost), max(estimated), count(*) {old} GROUP BY date(at), cost IS NULL"
        days = self._database.rows(sums, thread_id, before)
        if any(count > 1 for *_, count in days):
            with self._database.transaction():
                self._database.change(f"DELETE {old}", thread_id, before)
                statement = "INSERT INTO charges (thread_id, at, cost, estimated) VALUES (?, ?, ?, ?)"
                self._database.change_each(statement, [day[:4] for day in days])

    def keep_count(self, thread_id: int, count: Count) -> None:
        """A thread's ledgers go with it, so their sum is kept when it is removed."""
        statement = "UPDATE roster SET compactions = ?, is_exact = ? WHERE id = ?"
        self._database.change(statement, count["count"] or 0, count["known"], thread_id)

    def note_slot_wait(self, thread_id: int, waits: bool, at: str) -> None:
        """The line for a slot is only in memory, so no trigger sees it."""
        begin = "INSERT INTO spans VALUES (?1, 'slot', ?2, NULL) ON CONFLICT DO UPDATE SET ended = NULL"
        end = "UPDATE spans SET ended = ?2 WHERE thread_id = ?1 AND kind = 'slot' AND ended IS NULL"
        self._database.change(begin if waits else end, thread_id, at)

    def end_slot_waits(self) -> None:
        """The line of a supervisor that was killed ended with it, at about the time of its last event."""
        last_event = "coalesce((SELECT at FROM events ORDER BY id DESC LIMIT 1), began)"
        self._database.change(
            f"UPDATE spans SET ended = max(began, {last_event}) WHERE kind = 'slot' AND ended IS NULL"
        )
