"""The tokens and the cost of each session and each turn, and how full each session's context is."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from adapters.protocol.prompt import now
from adapters.protocol.reports import Usage
from launcher.contract import views
from launcher.contract.phrases import dollars
from launcher.contract.sums import cost_figure
from launcher.records.attempts import Attempt, Attempts, AttemptState
from launcher.records.sessions import Session
from launcher.records.shifts import Shift, Shifts
from launcher.records.storage.database import Database
from launcher.records.threads import FORKS, Thread
from launcher.records.turns import Turn

_TOKENS = ("input", "output", "cacheRead", "cacheWrite")
_SUMS = f"SELECT {', '.join(f'sum({column})' for column in _TOKENS)}, sum(cost), max(unpriced), max(estimated) FROM"
_SPENT_BY_TEAM = f"FROM session_spend WHERE thread_id IN ({FORKS}) OR launched_by IN ({FORKS})"
_OF_TEAM = f"""
SELECT total(cost), max(estimated), total(unpriced) OR EXISTS (
    SELECT 1 FROM threads t WHERE (id = ?1 OR owner_id = ?1) AND model IS NULL
    AND EXISTS (SELECT 1 FROM turns WHERE thread_id = t.id)
    AND NOT EXISTS (SELECT 1 FROM session_spend WHERE thread_id = t.id AND cost IS NOT NULL)
)
{_SPENT_BY_TEAM}
"""
"""The gateway does not meter a thread without a model, so its work has a cost only if its harness reports one."""


@dataclass(frozen=True)
class Payer:
    """What has a budget: a thread, a project's run of `mosaic work`, or a task in that."""

    kind: Literal["thread", "shift", "task"]
    name: str
    project: str
    budget: float
    spent: float
    is_estimate: bool

    @property
    def is_exhausted(self) -> bool:
        return self.spent >= self.budget

    @property
    def whose(self) -> str:
        return "the work's" if self.kind == "shift" else f"{self.name}'s"

    @property
    def command(self) -> str:
        """That which raises it."""
        if self.kind == "thread":
            return f"mosaic budget {self.name} USD"
        return f"mosaic work --continue --{'task-' if self.kind == 'task' else ''}budget USD --project {self.project}"

    @property
    def spent_text(self) -> str:
        return f"{'about ' if self.is_estimate else ''}{dollars(self.spent)} spent"


class Spend:
    def __init__(self, database: Database, shifts: Shifts, attempts: Attempts) -> None:
        self._database = database
        self._shifts = shifts
        self._attempts = attempts

    def add(
        self,
        thread: Thread,
        session: Session,
        turn: Turn | None,
        tokens: Sequence[int],
        cost: float | None,
        *,
        is_estimate: bool = False,
    ) -> None:
        """Count the input, output, cache-read and cache-write tokens for the session, and for the turn if any."""
        self._ensure_row(thread, session)
        figures = (*tokens, cost, cost is None and any(tokens), is_estimate)
        self._add_to("session_spend", figures, "id = ?8", session.id)
        if cost or any(tokens):
            self._database.insert("charges", thread_id=thread.id, at=now(), cost=cost, estimated=is_estimate)
        if (cost or any(tokens)) and (attempt := self._attempt_behind(thread)):
            self._shifts.charge(thread.project, cost, is_estimate=is_estimate)
            self._attempts.update(attempt, spent=attempt.spent + (cost or 0))
        if turn:
            self._add_to("turns", figures, "thread_id = ?8 AND number = ?9", turn.thread_id, turn.number)

    def states_costs(self, provider: str) -> bool:
        return bool(self._database.row("SELECT 1 FROM providers_that_state_costs WHERE name = ?", provider))

    def note_stated_cost(self, provider: str) -> None:
        self._database.change("INSERT OR IGNORE INTO providers_that_state_costs VALUES (?)", provider)

    def note_report(self, thread: Thread, session: Session, usage: Usage) -> float | None:
        """Keep what the harness says of its context. Returns what it says it has spent since its last report."""
        cost = usage.cost
        if cost is not None and usage.cost_is_total:
            before = self._database.value("SELECT reported_cost FROM session_spend WHERE id = ?", session.id) or 0
            cost = max(0, cost - before)  # A total falls when the harness goes back to one that it saved earlier.
        self._ensure_row(thread, session)
        self._database.change(
            "UPDATE session_spend SET reported_cost = coalesce(?, reported_cost), context = coalesce(?, context),"
            " window = coalesce(?, window) WHERE id = ?",
            *(usage.cost if usage.cost_is_total else None, usage.context, usage.window, session.id),
        )
        return cost

    def begin_new_total(self, session: Session) -> None:
        self._database.change("UPDATE session_spend SET reported_cost = 0, context = NULL WHERE id = ?", session.id)

    def of_turn(self, turn: Turn) -> views.Usage | None:
        return self._sum("turns WHERE thread_id = ? AND number = ?", turn.thread_id, turn.number)

    def of_message(self, message: int | None) -> views.Usage | None:
        return self._sum("turns WHERE message = ?", message)

    def of_session(self, session: Session) -> views.Usage | None:
        return self._sum("session_spend WHERE id = ?", session.id)

    def of_thread(self, thread: Thread) -> views.Usage | None:
        return self._sum("session_spend WHERE thread_id = ?", thread.id)

    def context(self, session: Session) -> views.Context | None:
        row = self._database.row("SELECT context, window FROM session_spend WHERE id = ? AND context", session.id)
        return {"tokens": row["context"], "window": row["window"]} if row else None

    def of_team(self, thread: Thread) -> views.Cost:
        """What counts against its budget: its own cost, that of its forks and of all that they launched."""
        usd, is_estimate, is_partial = self._database.rows(_OF_TEAM, thread.id)[0]
        return cost_figure(usd, known=not is_partial, estimated=bool(is_estimate))

    def payers(self, thread: Thread) -> list[Payer]:
        """The budgets that cover the thread: its own, and that of its PM or those of `mosaic work`."""
        query = "SELECT id, name, budget FROM threads WHERE id IN (?, ?) AND budget IS NOT NULL ORDER BY id DESC"
        spent = f"SELECT total(cost), total(estimated) > 0 {_SPENT_BY_TEAM}"
        payers = [
            Payer("thread", name, thread.project, budget, *self._database.rows(spent, number)[0])
            for number, name, budget in self._database.rows(query, thread.id, thread.owner_id or thread.payer_id)
        ]
        return [*payers, *(self.payers_of(attempt) if (attempt := self._attempt_behind(thread)) else ())]

    def payers_of(self, attempt: Attempt) -> list[Payer]:
        """With `--then`, half of a task's budget is kept for the second attempt, until the first is queued."""
        if not (shift := self._shifts.of(attempt.project)):
            return []
        payers, project = [*filter(None, [self.of_shift(shift)])], shift.project
        if (budget := shift.terms.budget_of_a_task) is not None:
            is_queued = self._database.row("SELECT 1 FROM landings WHERE thread_id = ?", attempt.thread_id)
            budget /= 2 if shift.terms.then and attempt.round == 1 and not is_queued else 1
            spent = sum(each.spent for each in self._attempts.live_of_task(project, attempt.task))
            payers.append(Payer("task", attempt.task, project, budget, spent, shift.is_estimate))
        return payers

    def of_shift(self, shift: Shift) -> Payer | None:
        if shift.terms.budget is None:
            return None
        return Payer("shift", shift.project, shift.project, shift.terms.budget, shift.spent, shift.is_estimate)

    def counted_with(self, thread: Thread) -> str | None:
        """The name of an earlier thread whose `of_team` has this one's cost in it."""
        query = f"SELECT name FROM threads WHERE id < ?1 AND (id = ?2 OR id IN ({FORKS})) ORDER BY id LIMIT 1"
        name: str | None = self._database.value(query, thread.id, thread.owner_id or thread.payer_id)
        return name

    def payer_behind(self, thread: Thread) -> int | None:
        """The `payer_id` for a thread that is to spend from the budgets of this one's PM, or of `mosaic work`."""
        return thread.owner_id or thread.payer_id or (thread.id if self._attempts.of(thread.id) else None)

    def _attempt_behind(self, thread: Thread) -> Attempt | None:
        """Once an attempt is over, only a person sets its threads to work, and `mosaic work` does not pay for that."""
        attempt = self._attempts.of(thread.payer_id or thread.id)
        return attempt if attempt and attempt.state is not AttemptState.OVER else None

    def _ensure_row(self, thread: Thread, session: Session) -> None:
        statement = "INSERT OR IGNORE INTO session_spend (id, thread_id, launched_by) VALUES (?, ?, ?)"
        self._database.change(statement, session.id, thread.id, thread.owner_id or thread.payer_id)

    def _add_to(self, table: str, figures: Sequence[float | None], where: str, *keys: object) -> None:
        sums = ", ".join(f"{column} = coalesce({column}, 0) + ?" for column in _TOKENS)
        costs = "cost = coalesce(cost + ?5, cost, ?5), unpriced = unpriced OR ?6, estimated = estimated OR ?7"
        self._database.change(f"UPDATE {table} SET {sums}, {costs} WHERE {where}", *figures, *keys)

    def _sum(self, rows: str, *keys: object) -> views.Usage | None:
        fresh, output, read, written, cost, unpriced, estimated = self._database.rows(f"{_SUMS} {rows}", *keys)[0]
        if fresh is None:
            return None
        usage: views.Usage = {
            "input": fresh,
            "output": output,
            "cacheRead": read,
            "cacheWrite": written,
            "cost": cost and round(cost, 8),
        }
        if unpriced and cost is not None:
            usage["partial"] = True
        if estimated:
            usage["estimated"] = True
        return usage
