"""What is recorded when a turn ends: usually its message's result, but some messages stay for another turn."""

import logging

from launcher.contract.events import EventKind
from launcher.contract.outcomes import Outcome
from launcher.engine.runs.turn.open_turn import TurnEnd
from launcher.engine.runs.turn.provider_wait import pause_after
from launcher.engine.scheduler.limits import exhausted
from launcher.records import Records
from launcher.records.messages import Kind, Message
from launcher.records.threads import Thread
from launcher.records.turns import Turn
from launcher.records.waits import Reason, Wait
from launcher.system import clock

log = logging.getLogger(__name__)

SHORTEST_PAUSE = 30
"""Seconds until a RESULT that was kept is tried again."""


def record_end(records: Records, thread: Thread, turn: Turn, message: Message | None, end: TurnEnd) -> bool:
    """Returns whether the turn's last words are now on record as its result."""
    has_asked = records.turns.hold_if_it_asked(thread, turn, end.outcome)
    is_finished = not has_asked and _finish_or_keep(records, thread, turn, message, end)
    if (why := exhausted(records, thread)) and (thread.owner_id or records.threads.owned_by(thread)):
        # The results that now wait would otherwise wait in silence.
        leader = records.threads.get(thread.owner_id or thread.id)
        records.messages.remark(leader, f"The work has paused: {why}.", Outcome.OVER_BUDGET)
    return is_finished


def unreadable_state_text(code: str) -> str:
    return f"could not read the current state: {code}"


def record_unreadable_state(
    records: Records, thread: Thread, run: int, turn: Turn, message: Message, code: str
) -> None:
    """The harness has not seen the message. A REQUEST fails, and a RESULT is kept."""
    log.warning("%s could not read the state for message %d: %s", thread.name, message.id, code)
    records.events.add(thread, run, EventKind.STATE_UNREADABLE, message=message.id, code=code)
    if message.kind is Kind.REQUEST:
        records.turns.finish(thread, turn, Outcome.FAILED, unreadable_state_text(code))
    elif records.turns.continued_by(thread, message):
        records.turns.set_aside(thread, turn, Outcome.FAILED)
    else:
        records.turns.end(turn, Outcome.FAILED)


def _finish_or_keep(records: Records, thread: Thread, turn: Turn, message: Message | None, end: TurnEnd) -> bool:
    """Nobody waits for the answer to a RESULT, so nobody would send it again. It is kept until the model answers."""
    is_result = message is not None and message.kind is Kind.RESULT
    if end.outcome is Outcome.PARKED or (is_result and end.outcome is Outcome.OVER_BUDGET):
        records.turns.set_aside(thread, turn, end.outcome)
    elif is_result and end.provider:
        _keep_for_provider(records, thread, turn, end, end.provider)
    else:
        records.turns.finish(thread, turn, end.outcome, end.text)
        return True
    return False


def _keep_for_provider(records: Records, thread: Thread, turn: Turn, end: TurnEnd, provider: str) -> None:
    """No request may overtake the RESULT, so those behind it fail for the same cause. The person is told once."""
    earlier, now = records.waits.of(thread.id), clock.wall_time()
    since = earlier.since if earlier else now
    until = now + max(SHORTEST_PAUSE, pause_after(now - since))
    words = " ".join(end.text[:600].partition("\n")[0].split())
    records.turns.set_aside(thread, turn, end.outcome)
    records.waits.put(Wait(thread.id, turn.message, provider, since, until, words, Reason.GAVE_UP, can_park=False))
    records.messages.fail_queued_requests(thread, end.text, end.outcome)
    if not (earlier and earlier.reason is Reason.GAVE_UP):
        text = f"The turn failed: {end.text}\nThe result that it was about is kept, and will be tried again."
        records.messages.remark(thread, text, end.outcome)
