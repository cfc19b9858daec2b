"""A handoff: a turn in which the agent writes a note, after which its session is cleared. The successor gets the note.

The note and the wish to clear are written in one transaction, so a crash leaves both or neither.
"""

from adapters.protocol import orders
from adapters.protocol.prompt import now
from adapters.protocol.reports import StateUnreadable
from launcher.contract.outcomes import Outcome
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.runs.turn.harness import AgentRun
from launcher.engine.runs.turn.open_turn import TurnEnd
from launcher.engine.scheduler.results import unreadable_state_text
from launcher.records import Records
from launcher.records.messages import Kind
from launcher.records.threads import Thread
from launcher.records.turns import TurnKind

MAX_NOTE_CHARACTERS = 32_000

_REQUEST = (
    "Your memory is about to be cleared. A successor takes over your role, your workspace and your threads, and will "
    "know only what you answer now. Do no more work. Answer with a note for it: the goal, what is done, what was "
    "decided and why, and what is next. Name the files, commits, tasks and threads that matter, and any answer that "
    "you are waiting for."
)


async def ask_for_note(records: Records, run: AgentRun) -> TurnEnd | None:
    """A session that has had no message yet is given its predecessor's note, which would otherwise be lost."""
    end = await run.harness.work(orders.Turn(0, "Mosaic", now(), Kind.REQUEST, _REQUEST, note_for(records, run)))
    if isinstance(end, StateUnreadable):
        return TurnEnd(Outcome.FAILED, unreadable_state_text(end.code))
    if end and end.outcome is Outcome.ANSWERED and not 0 < len(end.text.strip()) <= MAX_NOTE_CHARACTERS:
        return TurnEnd(Outcome.FAILED, f"its note was empty, or longer than {MAX_NOTE_CHARACTERS} characters")
    return end


def is_wanted(records: Records, thread: Thread) -> bool:
    """A message whose turn was parked, or has asked, is first finished by the session that began it."""
    return records.sessions.default(thread).handing_off and not records.messages.half_done(thread)


class TurnHooks:
    """What handoffs add to a turn. After an ordinary one, the compaction count may call for a handoff."""

    def __init__(self, records: Records, run: AgentRun, is_awaited: bool) -> None:
        self._records = records
        self._run = run
        self._is_awaited = is_awaited
        self._limit_reached = False

    def record_begin(self) -> None:
        """This is called in the transaction that begins the turn."""

    async def after_work(self) -> None:
        limit = self._run.plan.handoff_after
        self._limit_reached = limit > 0 and await self._run.harness.count.so_far() >= limit

    def record_end(self, thread: Thread, end: TurnEnd | None) -> None:
        """This is called in the transaction that ends the turn."""
        if self._limit_reached:
            self._records.sessions.set_handing_off(self._run.session, True)

    def after_end(self, end: TurnEnd | None) -> None:
        """This is called once that transaction is written, or is held back by a full disk."""


class _HandoffHooks(TurnHooks):
    """The turn is the handoff itself. Its answer is the note, and the run then ends for the session to be cleared."""

    def record_begin(self) -> None:
        self._records.sessions.set_handing_off(self._run.session, False)

    async def after_work(self) -> None:
        """A handoff that has failed must not call for another at once."""

    def record_end(self, thread: Thread, end: TurnEnd | None) -> None:
        if end and end.outcome is Outcome.ANSWERED:
            self._records.sessions.request_clear(self._run.session, note=end.text.strip())
        elif end and not self._is_awaited:
            self._records.messages.remark(thread, failure(thread, end.text), end.outcome, wake_owner=True)

    def after_end(self, end: TurnEnd | None) -> None:
        if end and end.outcome is Outcome.ANSWERED:
            self._run.end(Ending(Cause.SESSION_CHANGE))


def hooks_for(records: Records, run: AgentRun, kind: TurnKind, is_awaited: bool) -> TurnHooks:
    return (_HandoffHooks if kind is TurnKind.HANDOFF else TurnHooks)(records, run, is_awaited)


def failure(thread: Thread, why: object) -> str:
    return f"{thread.name} wrote no note for a successor, so nothing was cleared: {why}"


def note_for(records: Records, run: AgentRun) -> str | None:
    """The predecessor's note goes with each turn until one is answered, as a turn that fails may leave no memory."""
    predecessor = run.session.predecessor
    note = records.sessions.get(run.thread, predecessor).note if predecessor else None
    return note if note and not records.turns.has_answered(run.thread, run.session) else None
