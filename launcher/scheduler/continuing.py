"""The one way to go on with a turn: the next turn names it, and the harness is told to go on.

A harness keeps a prompt and its finished tool calls, so nothing is run again. A message that is still in the queue
gets its next turn by itself. One that has had its result is followed by a new request, when a person asks for that.
"""

from dataclasses import replace

from adapters import registry
from launcher.compactions.files import list_streams
from launcher.contract.outcomes import Outcome
from launcher.records import Records
from launcher.records.messages import Kind, Message
from launcher.records.threads import Thread
from launcher.records.turns import Turn
from launcher.runs.run import Run

_CHECK_FIRST = "Check what is already done, so that you repeat nothing, and go on."
_CUT_OFF = (
    "Your last turn was cut off when the machine or the supervisor went down. Your files are as you left them, and "
    "your processes are gone."
)
_HELD_UP = (
    "Mosaic had to pause your work on this message, which you have above. You can go on with it now, from where you "
    "were. Do not repeat tool calls that have finished. Background processes of yours may be gone."
)
_NOT_FAILURES = (None, Outcome.ANSWERED, Outcome.INTERRUPTED, Outcome.PARKED)


def prompt_for(records: Records, run: Run, message: Message) -> str:
    """The message's own text, unless the harness has that in its memory from an earlier turn."""
    earlier = records.turns.continued_by(run.thread, message)
    adapter = registry.load(run.thread.adapter)
    if not (earlier and earlier.message == message.id and adapter.can_continue and adapter.transcripts):
        return message.text
    # Pi 0.85.1 writes no transcript until the model has first answered.
    has_transcript = any(list_streams(run.session.store / adapter.transcripts.folder, adapter.transcripts.depth))
    return _HELD_UP if has_transcript and earlier.session == run.session.id else message.text


def cut_off_turn(records: Records, thread: Thread) -> Turn | None:
    """The turn that `resume --interrupted` goes on with."""
    return records.turns.get(thread, thread.cut_off) if thread.cut_off and thread.active else None


def failed_turn(records: Records, thread: Thread) -> Turn | None:
    """The turn that `resume --failed` goes on with. A request that waits in the queue takes its place."""
    turn = records.turns.last_with_message(thread)
    if turn and turn.message and turn.outcome is Outcome.PARKED:  # Its request may have failed while it was parked.
        result = records.messages.result_of(records.messages.get(turn.message))
        turn = replace(turn, outcome=result.outcome) if result else turn
    if not turn or turn.outcome in _NOT_FAILURES or thread.stopped or records.messages.has_requests(thread):
        return None
    return turn


def ask_to_go_on(records: Records, thread: Thread, turn: Turn) -> None:
    """Queue the request. Its answer goes to whoever was waiting for that of the turn."""
    assert turn.message
    first = records.messages.get(turn.message)
    named = records.threads.find(first.sender.name) if first.kind is Kind.REQUEST else None
    sender = named if named and named.id == first.sender.id else None
    what = (
        _CUT_OFF if turn.outcome is Outcome.CUT_OFF else f"Your last turn did not finish: it ended as {turn.outcome}."
    )
    text = (
        f"The person asked Mosaic to tell you this. {what} {_CHECK_FIRST} "
        f"That turn's message, {first.id}, began:\n\n{first.text[:4000]}"
    )
    records.messages.request(sender, thread, text, continues=turn.number)
    records.threads.set_cut_off(thread, None)
