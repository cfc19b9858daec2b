"""A handoff: a turn in which the agent writes a note, after which its session is cleared. The successor gets the note.

The note and the wish to clear are written in one transaction, so a crash leaves both or neither.
"""

from adapters import orders
from adapters.reports import StateUnreadable
from adapters.request import now
from launcher.contract.outcomes import Outcome
from launcher.records import Records
from launcher.records.messages import Kind
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.runs.open_turn import TurnEnd
from launcher.runs.run import Run

MAX_NOTE_CHARACTERS = 32_000

_REQUEST = (
    "Your memory is about to be cleared. A successor takes over your role, your workspace and your threads, and will "
    "know only what you answer now. Do no more work. Answer with a note for it: the goal, what is done, what was "
    "decided and why, and what is next. Name the files, commits, tasks and threads that matter, and any answer that "
    "you are waiting for."
)


async def ask_for_note(records: Records, run: Run) -> TurnEnd | None:
    """A session that has had no message yet is given its predecessor's note, which would otherwise be lost."""
    end = await run.harness.work(orders.Turn(0, "Mosaic", now(), Kind.REQUEST, _REQUEST, note_for(records, run)))
    if isinstance(end, StateUnreadable):
        return TurnEnd(Outcome.FAILED, f"could not read the current state: {end.code}")
    if end and end.outcome is Outcome.ANSWERED and not 0 < len(end.text.strip()) <= MAX_NOTE_CHARACTERS:
        return TurnEnd(Outcome.FAILED, f"its note was empty, or longer than {MAX_NOTE_CHARACTERS} characters")
    return end


def is_wanted(records: Records, thread: Thread) -> bool:
    """A message whose turn was parked, or has asked, is first finished by the session that began it."""
    return records.sessions.default(thread).handing_off and not records.messages.halfway(thread)


async def count_calls_for_one(run: Run) -> bool:
    limit = run.plan.handoff_after
    return limit > 0 and await run.harness.count.so_far() >= limit


def record_note(records: Records, thread: Thread, session: Session, end: TurnEnd, *, is_awaited: bool) -> None:
    if end.outcome is Outcome.ANSWERED:
        records.sessions.request_clear(session, note=end.text.strip())
    elif not is_awaited:
        records.messages.remark(thread, failure(thread, end.text), end.outcome, wake_owner=True)


def failure(thread: Thread, why: object) -> str:
    return f"{thread.name} wrote no note for a successor, so nothing was cleared: {why}"


def note_for(records: Records, run: Run) -> str | None:
    """The predecessor's note goes with each turn until one is answered, as a turn that fails may leave no memory."""
    predecessor = run.session.predecessor
    note = records.sessions.get(run.thread, predecessor).note if predecessor else None
    return note if note and not records.turns.has_answered(run.thread, run.session) else None
