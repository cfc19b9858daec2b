"""A thread's turns: which one is due, and how each goes from its row in the database to its result."""

import logging
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import trio

from adapters import orders
from adapters.reports import StateUnreadable
from launcher.contract.events import EventKind
from launcher.contract.outcomes import Outcome
from launcher.records import Records
from launcher.records.messages import Kind, Message
from launcher.records.threads import Thread
from launcher.records.turns import Turn, TurnKind
from launcher.runs.harness import TurnEnd
from launcher.runs.run import Run
from launcher.scheduler.budgets import exhausted
from launcher.scheduler.states import Event

log = logging.getLogger(__name__)

Work = Callable[[Run], Awaitable[TurnEnd | StateUnreadable | None]]
"""What is done during a turn. It returns None if the run ended first."""


@dataclass(eq=False)
class DueTurn:
    kind: TurnKind
    work: Work
    message: Message | None = None
    began: bool = False
    over: trio.Event = field(default_factory=trio.Event)
    end: TurnEnd | None = None


class TurnQueue:
    def __init__(self, records: Records) -> None:
        self.unanswered: Message | None = None
        """The message of the turn under way. It stays here if the run ends first, and the exit then answers it."""
        self._records = records
        self._asked_for: deque[DueTurn] = deque()

    async def take(self, run: Run, kind: TurnKind, work: Work, announce: Callable[[], None]) -> TurnEnd | None:
        """Queue a turn that a person asks for, ahead of the messages, and wait for it. None if the run ends first."""
        self._asked_for.append(due := DueTurn(kind, work))
        try:
            announce()
            await run.changed.until(lambda: due.began or run.ending)
        finally:
            if not due.began:
                self._asked_for.remove(due)
        if due.began:
            await due.over.wait()
        return due.end

    def due(self, thread: Thread, run: Run | None, takes_messages: bool) -> DueTurn | None:
        if run and run.harness.in_unasked_turn:
            return DueTurn(TurnKind.UNASKED, lambda run: run.harness.work(None))
        if run and self._asked_for:
            return self._asked_for[0]
        if not (takes_messages and (message := self._records.messages.next_for(thread))):
            return None
        if why := exhausted(self._records, thread):  # Past a budget, requests fail and results wait.
            self._records.eventually(partial(self._fail_requests, thread, why))
            return None
        order = orders.Turn(message.id, message.sender.name, message.at, message.kind, message.text)
        return DueTurn(TurnKind.MESSAGE, lambda run: run.harness.work(order), message)

    def begin(self, run: Run, due: DueTurn, report: Callable[[Event], None]) -> None:
        """Record the turn, and start its work. `report` is told how it went, unless the run ends first."""
        turn = self._records.turns.begin(run.thread, run.session, run.id, due.kind, due.message)
        if due in self._asked_for:
            self._asked_for.remove(due)
        due.began, self.unanswered = True, due.message
        run.harness.open_turn(turn)
        run.start_soon(partial(self._perform, run, turn, due, report))

    async def _perform(self, run: Run, turn: Turn, due: DueTurn, report: Callable[[Event], None]) -> None:
        try:
            end = await due.work(run)
        finally:
            run.harness.close_turn()
            due.over.set()
        settle = run.harness.meter.settlement()

        def write() -> None:
            settle()
            thread = self._records.threads.get(run.thread.id)
            if isinstance(end, TurnEnd):
                self._records.turns.finish(thread, turn, end.outcome, end.text)
                self._tell_of_spent_budget(thread)
            elif end and due.message:
                self._record_unreadable_state(thread, run, turn, due.message, end.code)
            elif end:
                self._records.turns.end(turn, Outcome.FAILED)

        self._records.eventually(write)
        if end is not None:
            due.end, self.unanswered = end if isinstance(end, TurnEnd) else None, None
            postponed = isinstance(end, StateUnreadable) and due.message and due.message.kind is Kind.RESULT
            report(Event.TURN_POSTPONED if postponed else Event.TURN_ENDED)

    def _fail_requests(self, thread: Thread, why: str) -> None:
        self._records.messages.fail_queued_requests(thread, why)

    def _tell_of_spent_budget(self, thread: Thread) -> None:
        """A team's person is told, because the results that now wait would otherwise wait in silence."""
        records = self._records
        if (why := exhausted(records, thread)) and (thread.owner_id or records.threads.owned_by(thread)):
            leader = records.threads.get(thread.owner_id or thread.id)
            records.messages.remark(leader, f"The work has paused: {why}.", Outcome.FAILED)

    def _record_unreadable_state(self, thread: Thread, run: Run, turn: Turn, message: Message, code: str) -> None:
        """The harness has not seen the message. A request fails. A result is kept, as nobody would miss it."""
        log.warning("%s could not read the state for message %d: %s", thread.name, message.id, code)
        self._records.events.add(thread, run.id, EventKind.STATE_UNREADABLE, message=message.id, code=code)
        if message.kind is Kind.REQUEST:
            self._records.turns.finish(thread, turn, Outcome.FAILED, f"could not read the current state: {code}")
        else:
            self._records.turns.end(turn, Outcome.FAILED)
