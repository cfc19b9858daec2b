"""The one way to go on with a turn: the next turn names it, and the harness is told to go on.

A harness keeps a prompt and its finished tool calls, so nothing is run again. A message that is still in the queue
gets its next turn by itself. One that has had its result is followed by a new request, when a person asks for that.
"""

from dataclasses import replace

from adapters import registry
from launcher.compactions.files import list_streams
from launcher.contract.outcomes import Outcome
from launcher.engine.runs.run import Run
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.questions import prompt_with_answers
from launcher.records import Records
from launcher.records.attempts import AttemptState
from launcher.records.messages import Kind, Message
from launcher.records.threads import Thread
from launcher.records.turns import Turn

_CHECK_FIRST = "Check what is already done, so that you repeat nothing, and go on."
_CUT_OFF = (
    "Your last turn was cut off when the machine or the supervisor went down. Your files are as you left them, and "
    "your processes are gone."
)
_HELD_UP = (
    "Mosaic had to pause your work on this message, which you have above. You can go on with it now, from where you "
    "were. Do not repeat tool calls that have finished. Background processes of yours may be gone."
)
MOST_RESUMES = 3
"""`resumeInterrupted` goes on with one piece of work this often, since that work may be bringing the machine down."""
_NOT_FAILURES = (None, Outcome.ANSWERED, Outcome.INTERRUPTED, Outcome.PARKED, Outcome.ASKED)


def prompt_for(records: Records, run: Run, message: Message) -> tuple[str, dict[str, str]]:
    """The text and images of the message and its steers, unless the harness remembers them from an earlier turn."""
    remembers = _remembers(records, run, message)
    parts = [] if remembers else [message, *records.messages.steers_of(message)]
    text = "\n\n".join(part.text for part in parts)
    images = {path: kind for part in parts for path, kind in records.messages.images_of(part).items()}
    if questions := records.questions.about(message):
        return prompt_with_answers(text, questions, remembers=remembers), images
    return _HELD_UP if remembers else text, images


def _remembers(records: Records, run: Run, message: Message) -> bool:
    earlier = records.turns.continued_by(run.thread, message)
    adapter = registry.load(run.thread.adapter)
    if not (earlier and earlier.message == message.id and adapter.can_continue):
        return False
    if not adapter.transcripts:
        return earlier.session == run.session.id
    # A harness may write no transcript until the model has first answered.
    has_transcript = any(list_streams(run.session.store / adapter.transcripts.folder, adapter.transcripts.depth))
    return has_transcript and earlier.session == run.session.id


def cut_off_turn(records: Records, thread: Thread) -> Turn | None:
    """The turn that `resume --interrupted` goes on with."""
    return records.turns.get(thread, thread.cut_off) if thread.cut_off and thread.active else None


def turn_to_resume_unasked(records: Records, thread: Thread) -> Turn | None:
    """The turn that `resumeInterrupted` goes on with."""
    turn = cut_off_turn(records, thread)
    return turn if turn and records.turns.times_cut_off(turn) <= MOST_RESUMES else None


def failed_turn(records: Records, thread: Thread) -> Turn | None:
    """The turn that `resume --failed` goes on with. A request that waits in the queue takes its place."""
    turn = records.turns.last_with_message(thread)
    if turn and turn.message and turn.outcome in (Outcome.PARKED, Outcome.ASKED):  # It may have failed since.
        result = records.messages.result_of(records.messages.get(turn.message))
        turn = replace(turn, outcome=result.outcome) if result else turn
    if not turn or turn.outcome in _NOT_FAILURES or thread.stopped or records.messages.has_requests(thread):
        return None
    return turn


def turn_left_undone(records: Records, thread: Thread) -> Turn | None:
    """A failed turn with which Mosaic does not go on by itself, as it does for a landing or for `mosaic work`."""
    if not ((turn := failed_turn(records, thread)) and turn.message and thread.active):
        return None
    attempt = records.attempts.of(thread.id)
    landing = records.landings.last_of(thread.id) or records.landings.reviewed_by(thread.id)
    ended = turn.ended or turn.began
    if attempt and (attempt.state is not AttemptState.OVER or attempt.since >= ended):
        return None
    if landing and (landing.message == turn.message or landing.since >= ended):
        return None
    is_forgotten = turn.session != records.sessions.default(thread).id
    return None if is_forgotten or records.messages.is_queued(records.messages.get(turn.message)) else turn


def turn_ended_by_a_budget(records: Records, thread: Thread) -> Turn | None:
    """The turn that goes on when a budget is raised."""
    turn = turn_left_undone(records, thread)
    return turn if turn and turn.outcome is Outcome.OVER_BUDGET and not exhausted(records, thread) else None


def who_waited(records: Records, turn: Turn | None) -> Thread | None:
    """The agent whose request the turn was on, if that agent is still there. None stands for the person."""
    first = records.messages.get(turn.message) if turn and turn.message else None
    named = records.threads.find(first.sender.name) if first and first.kind is Kind.REQUEST else None
    return named if first and named and named.id == first.sender.id else None


def ask_to_go_on(records: Records, thread: Thread, turn: Turn) -> None:
    """Queue the request. Its answer goes to whoever was waiting for that of the turn.

    An agent that has not yet read of the failure is spared it, or it would send the same request.
    """
    assert turn.message
    first = records.messages.get(turn.message)
    sender = who_waited(records, turn)
    what = (
        _CUT_OFF if turn.outcome is Outcome.CUT_OFF else f"Your last turn did not finish: it ended as {turn.outcome}."
    )
    text = (
        f"The person asked Mosaic to tell you this. {what} {_CHECK_FIRST} "
        f"That turn's message, {first.id}, began:\n\n{first.text[:4000]}"
    )
    if sender and (failure := records.messages.result_of(first)):
        records.messages.take_back(failure)
    records.messages.request(sender, thread, text, continues=turn.number)
    records.threads.set_cut_off(thread, None)
