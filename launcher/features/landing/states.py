"""A landing's whole life, as one table. Nothing here does I/O or reads a clock.

`step(landing, event, situation)` gives the landing as it is to be, and the effects to carry out. `machine.py` does both
in one transaction. The queue starts the work that each state calls for, and that work reports back as events.

An ordinary change is QUEUED, is merged and checked while CHECKING, is MOVING while the branch is, and has then LANDED.
If it needs a verdict, it waits for that after its check, and is QUEUED again once it has one. If it is unfit, it is
RETURNED to its author, and is QUEUED again after the author's turn. If the branch is red by itself, it AWAITS_BRANCH.

One that goes by a pull request is MOVING while it is pushed, and is then PROPOSED until the forge has news of it.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from launcher.features.landing import events, wording
from launcher.features.landing.events import Cause, Event
from launcher.records.landings import Alarm, Landing, LandingState
from launcher.records.threads import HUMAN
from launcher.system.clock import backoff

RETRY_SECONDS = 2
"""A blocked landing looks this often whether the way is clear."""
MOST_TROUBLES = 7
"""A landing fails after so many errors in a row. With the pauses between them that is about a minute."""


class Effect(Enum):
    SEND_BACK = auto()
    """`step` replaces this with what `_sent_back` decides."""
    ASK_AUTHOR = auto()
    ASK_REVIEWER = auto()
    REMIND_REVIEWER = auto()
    TELL_OF_FAILURE = auto()
    TELL_OF_LANDING = auto()
    """This also finishes its task."""
    TELL_OF_PULL_REQUEST = auto()
    FINISH_TASK = auto()
    NOTE_TAKEN_BACK = auto()
    PAUSE = auto()
    """The queue leaves it alone for `pause_seconds`."""
    REFUSE = auto()
    """Whoever asked is told why not, and nothing changes."""


@dataclass(frozen=True)
class Situation:
    """What a rule may need to know beyond the landing and the event."""

    most_tries: int
    author_is_stopped: bool = False


@dataclass(frozen=True)
class Rule:
    states: Collection[LandingState]
    to: LandingState | None = None
    """None leaves the state and its reason as they are."""
    do: Sequence[Effect] = ()
    when: Callable[[Landing, Event], bool] | None = None
    because: Cause | None = None
    """Without it, the event is the reason."""
    ignores: bool = False
    """The event is out of date, and leaves no trace."""


def _ignored(*states: LandingState) -> Rule:
    return Rule(states, ignores=True)


def _refused(*states: LandingState) -> Rule:
    return Rule(states, do=[Effect.REFUSE], ignores=True)


def is_a_revert(landing: Landing, event: Event) -> bool:
    return bool(landing.reverts)


def goes_by_pull_request(landing: Landing, event: Event) -> bool:
    return landing.via_forge


def has_no_pull_request_yet(landing: Landing, event: Event) -> bool:
    return landing.pull_request_id is None


def has_an_alarm(landing: Landing, event: Event) -> bool:
    return landing.alarm is Alarm.RAISED


def was_rejected(landing: Landing, event: Event) -> bool:
    return landing.rejection is not None


def was_doubted_before(landing: Landing, event: Event) -> bool:
    return landing.was_doubted


def last_trouble(landing: Landing, event: Event) -> bool:
    return landing.troubles + 1 >= MOST_TROUBLES


def another_landed_it(landing: Landing, event: Event) -> bool:
    return isinstance(event, events.NothingToLand) and event.carrier is not None


def may_be_reminded(landing: Landing, event: Event) -> bool:
    return isinstance(event, events.ReviewerSilent) and event.may_be_reminded


S, E = LandingState, Effect

UNCLEARED = (S.QUEUED, S.CHECKING, S.BLOCKED)
"""It has yet to be merged and checked."""
CLEARED = (S.MOVING, S.MOVE_BLOCKED)
"""It has its `merged` commit, and only the move of the branch is left."""
JUDGED = (S.FINDING_REVIEWER, S.IN_REVIEW, S.NEEDS_APPROVAL)
"""It waits for a verdict."""
ENDED = (S.LANDED, S.FAILED, S.WITHDRAWN)
PARKED = (S.AWAITS_BRANCH, S.PROPOSED)
"""It waits for the branch to be mended, or for the forge."""
WAITING = (S.RETURNED, *PARKED)
OPEN = (*UNCLEARED, *CLEARED, *JUDGED, *WAITING)
REPLACEABLE = (*UNCLEARED, S.MOVE_BLOCKED, *JUDGED, *PARKED)
"""After a kill in the middle of a move, nothing is decided until the queue has seen whether the branch has moved."""

_UNLESS_UNCLEARED = _ignored(*CLEARED, *JUDGED, *WAITING, *ENDED)
_UNLESS_CLEARED = _ignored(*UNCLEARED, *JUDGED, *WAITING, *ENDED)
_UNLESS_RETURNED = _ignored(*UNCLEARED, *CLEARED, *JUDGED, *PARKED, *ENDED)
_UNLESS_PROPOSED = _ignored(*UNCLEARED, *CLEARED, *JUDGED, S.RETURNED, S.AWAITS_BRANCH, *ENDED)
_UNLESS_FINDING_REVIEWER = _ignored(*UNCLEARED, *CLEARED, S.IN_REVIEW, S.NEEDS_APPROVAL, *WAITING, *ENDED)
_UNFIT = (Rule(UNCLEARED, S.RETURNED, [E.SEND_BACK]), _UNLESS_UNCLEARED)

# The first rule that fits is taken. Each event names every state, so that a new state has to be decided.
TABLE: dict[type[Event], tuple[Rule, ...]] = {
    events.AskedAgain: (
        Rule([S.AWAITS_BRANCH], S.QUEUED),
        Rule([*UNCLEARED, *CLEARED, *JUDGED, S.RETURNED, S.PROPOSED]),
        _ignored(*ENDED),
    ),
    events.Replaced: (
        Rule(REPLACEABLE, S.QUEUED),
        _ignored(S.RETURNED),  # It takes the newest commit by itself, when its author is done.
        _refused(S.MOVING, *ENDED),
    ),
    events.Approved: (
        Rule(JUDGED, S.QUEUED),
        Rule([*UNCLEARED, *CLEARED, S.AWAITS_BRANCH]),
        _refused(S.RETURNED, S.PROPOSED, *ENDED),
    ),
    events.Rejected: (Rule(REPLACEABLE, S.RETURNED, [E.SEND_BACK]), _refused(S.MOVING, S.RETURNED, *ENDED)),
    events.AlarmWaived: (
        Rule([S.RETURNED, S.QUEUED], S.QUEUED),
        _ignored(S.CHECKING, S.BLOCKED, *CLEARED, *JUDGED, *PARKED, *ENDED),
    ),
    events.Withdrawn: (
        Rule([*REPLACEABLE, S.RETURNED], S.WITHDRAWN, [E.TELL_OF_FAILURE]),
        Rule([S.MOVING], S.WITHDRAWN, [E.TELL_OF_FAILURE], when=goes_by_pull_request),
        Rule([S.FAILED], S.WITHDRAWN, because=Cause.AS_BEFORE),
        _refused(S.MOVING, S.LANDED, S.WITHDRAWN),
    ),
    events.ThreadRemoved: (
        Rule([*REPLACEABLE, S.RETURNED], S.WITHDRAWN),
        Rule([S.MOVING], S.WITHDRAWN, because=Cause.REMOVED_IN_A_MOVE),
        _ignored(*ENDED),
    ),
    events.TaskEnded: (Rule([*REPLACEABLE, S.RETURNED], S.WITHDRAWN, [E.TELL_OF_FAILURE]), _ignored(S.MOVING, *ENDED)),
    events.CheckBegan: (
        Rule([S.QUEUED, S.CHECKING], S.CHECKING),
        Rule([S.BLOCKED]),  # A person is not told anew at each try of one that stays blocked.
        _UNLESS_UNCLEARED,
    ),
    events.SetAside: (Rule([S.CHECKING, S.BLOCKED], S.QUEUED), _ignored(S.QUEUED), _UNLESS_UNCLEARED),
    events.Impossible: (Rule(UNCLEARED, S.FAILED, [E.TELL_OF_FAILURE]), _UNLESS_UNCLEARED),
    events.NothingToLand: (
        Rule(UNCLEARED, S.WITHDRAWN, [E.FINISH_TASK, E.TELL_OF_FAILURE], when=another_landed_it),
        Rule(UNCLEARED, S.WITHDRAWN, [E.TELL_OF_FAILURE]),
        _UNLESS_UNCLEARED,
    ),
    events.Obstructed: (Rule([*UNCLEARED, *CLEARED], S.BLOCKED), _ignored(*JUDGED, *WAITING, *ENDED)),
    events.Conflicted: _UNFIT,
    events.Alarmed: _UNFIT,
    events.CheckFailed: _UNFIT,
    events.NotAccepted: _UNFIT,
    events.Flaked: _UNFIT,
    events.TookLong: (Rule(UNCLEARED, S.QUEUED), _UNLESS_UNCLEARED),
    events.BranchIsRed: (Rule(UNCLEARED, S.AWAITS_BRANCH), _UNLESS_UNCLEARED),
    events.BranchChanged: (
        Rule([S.AWAITS_BRANCH], S.QUEUED),
        _ignored(*UNCLEARED, *CLEARED, *JUDGED, S.RETURNED, S.PROPOSED, *ENDED),
    ),
    events.Passed: (Rule(UNCLEARED), _UNLESS_UNCLEARED),
    events.Doubted: (Rule(UNCLEARED, S.NEEDS_APPROVAL, when=was_doubted_before), *_UNFIT),
    events.MovedOn: (Rule(REPLACEABLE, S.QUEUED), _ignored(S.MOVING, S.RETURNED, *ENDED)),
    events.ReviewWanted: (Rule(UNCLEARED, S.FINDING_REVIEWER), _UNLESS_UNCLEARED),
    events.ApprovalWanted: (Rule(UNCLEARED, S.NEEDS_APPROVAL), _UNLESS_UNCLEARED),
    events.Cleared: (Rule([S.CHECKING, S.BLOCKED], S.MOVING), _ignored(S.QUEUED), _UNLESS_UNCLEARED),
    events.Moved: (
        Rule(CLEARED, S.LANDED, [E.NOTE_TAKEN_BACK], when=is_a_revert),
        Rule(CLEARED, S.LANDED, [E.TELL_OF_LANDING]),
        _UNLESS_CLEARED,
    ),
    events.MoveCalledOff: (Rule(CLEARED, S.QUEUED), _UNLESS_CLEARED),
    events.MoveBlocked: (Rule(CLEARED, S.MOVE_BLOCKED), _UNLESS_CLEARED),
    events.Proposed: (
        Rule(CLEARED, S.PROPOSED, [E.TELL_OF_PULL_REQUEST], when=has_no_pull_request_yet),
        Rule(CLEARED, S.PROPOSED),
        _UNLESS_CLEARED,
    ),
    events.ProposedByHand: (Rule(REPLACEABLE, S.PROPOSED), _ignored(S.MOVING, S.RETURNED, *ENDED)),
    events.FeedbackCame: (Rule([S.PROPOSED], S.RETURNED, [E.ASK_AUTHOR]), _UNLESS_PROPOSED),
    events.BaseMoved: (Rule([S.PROPOSED], S.QUEUED), _UNLESS_PROPOSED),
    events.Merged: (
        Rule([*OPEN, S.FAILED, S.WITHDRAWN], S.LANDED, [E.NOTE_TAKEN_BACK], when=is_a_revert),
        Rule([*OPEN, S.FAILED, S.WITHDRAWN], S.LANDED, [E.TELL_OF_LANDING]),
        _ignored(S.LANDED),
    ),
    events.Closed: (
        Rule(OPEN, S.WITHDRAWN, [E.TELL_OF_FAILURE]),
        Rule([S.FAILED], S.WITHDRAWN),
        _ignored(S.LANDED, S.WITHDRAWN),
    ),
    events.ReviewerMade: (Rule([*OPEN, *ENDED]),),  # Whenever it comes, no agent may write to that thread.
    events.ReviewerReady: (Rule([S.FINDING_REVIEWER], S.IN_REVIEW, [E.ASK_REVIEWER]), _UNLESS_FINDING_REVIEWER),
    events.NoReviewer: (Rule([S.FINDING_REVIEWER], S.NEEDS_APPROVAL), _UNLESS_FINDING_REVIEWER),
    events.ReviewerSilent: (
        Rule([S.IN_REVIEW], do=[E.REMIND_REVIEWER], when=may_be_reminded),
        Rule([S.IN_REVIEW], S.NEEDS_APPROVAL),
        _ignored(*UNCLEARED, *CLEARED, S.FINDING_REVIEWER, S.NEEDS_APPROVAL, *WAITING, *ENDED),
    ),
    events.AuthorCutOff: (Rule([S.RETURNED], S.RETURNED, [E.SEND_BACK], because=Cause.AS_BEFORE), _UNLESS_RETURNED),
    events.AuthorGaveUp: (Rule([S.RETURNED], S.FAILED, [E.TELL_OF_FAILURE]), _UNLESS_RETURNED),
    events.AuthorCommitted: (Rule([S.RETURNED], S.QUEUED), _UNLESS_RETURNED),
    events.AuthorChangedNothing: (
        Rule([S.RETURNED], S.FAILED, [E.TELL_OF_FAILURE], when=has_an_alarm, because=Cause.ALARM_IGNORED),
        Rule([S.RETURNED], S.RETURNED, [E.SEND_BACK], when=was_rejected, because=Cause.NO_NEW_COMMIT),
        Rule([S.RETURNED], S.QUEUED),  # The branch may have been mended meanwhile.
        _UNLESS_RETURNED,
    ),
    events.WorkEnded: (
        Rule([S.BLOCKED, S.MOVE_BLOCKED], do=[E.PAUSE]),
        Rule([S.QUEUED, S.CHECKING, S.MOVING, *JUDGED, *WAITING]),
        _ignored(*ENDED),
    ),
    events.WorkFailed: (
        Rule(OPEN, S.FAILED, [E.TELL_OF_FAILURE, E.PAUSE], when=last_trouble),
        Rule(UNCLEARED, S.BLOCKED, [E.PAUSE]),
        Rule(CLEARED, S.MOVE_BLOCKED, [E.PAUSE]),
        Rule([*JUDGED, *WAITING], do=[E.PAUSE]),
        _ignored(*ENDED),
    ),
    events.WorkPutOff: (Rule(OPEN, do=[E.PAUSE]), _ignored(*ENDED)),
}


def step(landing: Landing, event: Event, situation: Situation) -> tuple[Landing, Sequence[Effect]]:
    """The landing after the event, and the effects to carry out in their order."""
    fitting = (rule for rule in TABLE[type(event)] if landing.state in rule.states)
    rule = next(rule for rule in fitting if not rule.when or rule.when(landing, event))
    if rule.ignores:
        return landing, rule.do
    if rule.to:
        landing = _enter(landing, rule.to, wording.why(rule.because or event, landing))
    landing = event.record(landing)
    return _sent_back(landing, event, situation) if Effect.SEND_BACK in rule.do else (landing, rule.do)


def _enter(landing: Landing, state: LandingState, why: str | None) -> Landing:
    """A merge counts only while it is cleared. The effect that sends a message puts that on record."""
    merged = landing.merged if state in (*CLEARED, S.LANDED) else None
    return replace(landing, state=state, why=why, merged=merged, message=None)


def _sent_back(landing: Landing, event: Event, situation: Situation) -> tuple[Landing, Sequence[Effect]]:
    """A person's words reach the author even after its last try or its stop. A turn that was cut off costs no try."""
    is_from_a_person = isinstance(event, events.Rejected) and event.by == HUMAN
    is_limited = not (is_from_a_person or isinstance(event, events.AuthorCutOff))
    if landing.reverts:
        why = wording.revert_has_no_author(landing)
    elif is_limited and landing.attempts - landing.earlier_tries >= situation.most_tries:
        why = wording.was_the_last_try(landing, situation.most_tries)
    elif situation.author_is_stopped and not is_from_a_person:
        why = wording.author_is_stopped(landing)
    else:
        return landing, [Effect.ASK_AUTHOR]
    if isinstance(event, events.Doubted):  # Its check has passed, so a person can still let it through.
        return _enter(landing, S.NEEDS_APPROVAL, landing.why), []
    return _enter(landing, S.FAILED, why), [Effect.TELL_OF_FAILURE]


def pause_seconds(landing: Landing, event: Event) -> float:
    if isinstance(event, events.WorkPutOff):
        return event.seconds
    return RETRY_SECONDS if isinstance(event, events.WorkEnded) else backoff(max(1, landing.troubles))
