"""A thread's turns: which one is due, and how each goes from its row in the database to its result."""

from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import trio

from adapters.protocol import orders
from adapters.protocol.reports import StateUnreadable
from launcher.contract.outcomes import Outcome
from launcher.engine.clones.checkpoints import Checkpointer
from launcher.engine.runs.turn.harness import AgentRun
from launcher.engine.runs.turn.open_turn import TurnEnd
from launcher.engine.scheduler import handoff
from launcher.engine.scheduler.continuation import prompt_for
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.loops import is_paused
from launcher.engine.scheduler.results import record_end, record_unreadable_state
from launcher.engine.scheduler.states import Event
from launcher.records import Records
from launcher.records.messages import Kind, Message
from launcher.records.threads import Thread
from launcher.records.turns import Turn, TurnKind
from launcher.records.waits import Reason
from launcher.system import clock

Work = Callable[[AgentRun], Awaitable[TurnEnd | StateUnreadable | None]]
"""What is done during a turn. It returns None if the run ended first."""


@dataclass(eq=False)
class DueTurn:
    kind: TurnKind
    work: Work
    message: Message | None = None
    is_awaited: bool = False
    """Whether a person's command waits to hear how it went."""
    began: bool = False
    over: trio.Event = field(default_factory=trio.Event)
    end: TurnEnd | None = None


class TurnQueue:
    def __init__(self, records: Records, checkpointer: Checkpointer | None) -> None:
        self.unanswered: Message | None = None
        """The message of the turn under way. It stays here if the run ends first, and the exit then answers it."""
        self._records = records
        self._checkpointer = checkpointer
        self._asked_for: deque[DueTurn] = deque()

    async def take(self, run: AgentRun, kind: TurnKind, work: Work, announce: Callable[[], None]) -> TurnEnd | None:
        """Queue a turn that a person asks for, ahead of the messages, and wait for it. None if the run ends first."""
        self._asked_for.append(due := DueTurn(kind, work, is_awaited=True))
        try:
            announce()
            await run.changed.until(lambda: due.began or run.ending)
        finally:
            if not due.began:
                self._asked_for.remove(due)
        if due.began:
            await due.over.wait()
        return due.end

    def due(self, thread: Thread, run: AgentRun | None, takes_messages: bool) -> DueTurn | float | None:
        """The turn to take next, or for how many seconds it has to wait for its provider, or None."""
        if run and run.harness.in_unasked_turn:
            return DueTurn(TurnKind.UNASKED, lambda run: run.harness.work(None))
        if run and self._asked_for:
            return self._asked_for[0]
        takes_messages = takes_messages and not is_paused(self._records, thread)
        if takes_messages and handoff.is_wanted(self._records, thread) and not exhausted(self._records, thread):
            return DueTurn(TurnKind.HANDOFF, partial(handoff.ask_for_note, self._records))
        if not (takes_messages and (message := self._records.messages.next_for(thread))):
            return None
        if why := exhausted(self._records, thread):  # Past a budget, requests fail and results wait.
            self._records.eventually(partial(self._fail_requests, thread, why))
            return None
        wait = self._records.waits.of(thread.id)
        if wait and thread.model and not thread.model.startswith(f"{wait.provider}/"):
            wait = None  # The thread was given another provider's model while it waited.
        remaining = (wait.until or 0) - clock.wall_time() if wait and wait.message == message.id else 0
        # Whoever sends a request wants to know now whether a provider that was given up on is back.
        if (
            wait
            and remaining > 0
            and not (wait.reason is Reason.GAVE_UP and self._records.messages.has_requests(thread))
        ):
            return float(remaining)
        return DueTurn(TurnKind.MESSAGE, partial(self._deliver, message), message)

    async def _deliver(self, message: Message, run: AgentRun) -> TurnEnd | StateUnreadable | None:
        text, images = prompt_for(self._records, run, message)
        note = handoff.note_for(self._records, run)
        order = orders.Turn(message.id, message.sender.name, message.at, message.kind, text, note, images)
        return await run.harness.work(order)

    def begin(self, run: AgentRun, due: DueTurn, report: Callable[[Event], None]) -> None:
        """Record the turn, and start its work. `report` is told how it went, unless the run ends first."""
        hooks = handoff.hooks_for(self._records, run, due.kind, due.is_awaited)
        with self._records.transaction():
            turn = self._records.turns.begin(run.thread, run.session, run.id, due.kind, due.message)
            hooks.record_begin()
        if due in self._asked_for:
            self._asked_for.remove(due)
        due.began, self.unanswered = True, due.message
        run.harness.open_turn(turn)
        run.start_soon(partial(self._perform, run, turn, due, hooks, report))

    async def _perform(
        self, run: AgentRun, turn: Turn, due: DueTurn, hooks: handoff.TurnHooks, report: Callable[[Event], None]
    ) -> None:
        opened = run.harness.turn
        try:
            end = await self._between_checkpoints(run, turn, due.work)
            await hooks.after_work()
        finally:
            steps = run.harness.steps.end_turn()
            run.harness.close_turn()
            due.over.set()
        finished = end if isinstance(end, TurnEnd) else None
        settle = run.harness.meter.settlement()

        def write() -> None:
            settle()
            thread, answer = self._records.threads.get(run.thread.id), ""
            if end and turn.message and opened and opened.report:
                self._records.steers.release_unheard(thread, turn.message)
            elif end and turn.message:
                self._records.steers.fail_unheard(thread, turn.message)
            if isinstance(end, TurnEnd):
                answer = end.text if record_end(self._records, thread, turn, due.message, end) else ""
            elif end and due.message:
                record_unreadable_state(self._records, thread, run.id, turn, due.message, end.code)
            elif end:
                self._records.turns.end(turn, Outcome.FAILED)
            self._records.steps.put_without(answer, thread, turn.number, steps)
            hooks.record_end(thread, finished)

        if isinstance(end, TurnEnd) and end.text:
            self._records.eventually(write, {"thread": run.thread.name, "message": turn.message, "text": end.text})
        else:
            self._records.eventually(write)
        hooks.after_end(finished)
        if end is not None:
            due.end, self.unanswered = finished, None
            postponed = isinstance(end, StateUnreadable) and due.message and due.message.kind is Kind.RESULT
            report(Event.TURN_POSTPONED if postponed else Event.TURN_ENDED)

    async def _between_checkpoints(self, run: AgentRun, turn: Turn, work: Work) -> TurnEnd | StateUnreadable | None:
        if not self._checkpointer:
            return await work(run)
        try:
            return await work(run) if await self._checkpointer.before_turn(run, turn) else None
        finally:
            self._checkpointer.after_turn(run, turn)

    def _fail_requests(self, thread: Thread, why: str) -> None:
        self._records.messages.fail_queued_requests(thread, why, Outcome.OVER_BUDGET)
