"""What can happen to a landing. An event is also the typed reason for the state that it leads to. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from launcher.contract import views
from launcher.records.landings import Alarm, Landing, LandingState


class Cause(Enum):
    """The reasons that need nothing but the landing itself to be put into words."""

    NO_CHECK = auto()
    NO_BRANCH = auto()
    REMOVED_IN_A_MOVE = auto()
    ALARM_IGNORED = auto()
    NO_NEW_COMMIT = auto()
    AFTER_THE_MERGE = auto()
    AS_BEFORE = auto()


@dataclass(frozen=True)
class Event:
    def record(self, landing: Landing) -> Landing:
        """The landing with what this event adds to its record. Its state is the table's business."""
        return landing


def _at(landing: Landing, tip: str) -> Landing:
    """A verdict, a check, evidence and an alarm are for one commit, so another tip voids them."""
    if tip == landing.tip:
        return landing
    return replace(
        landing, tip=tip, approved_by=None, rejection=None, checked=None, alarm=None, evidence_id=None, is_slow=False
    )


# What people and agents ask for.


@dataclass(frozen=True)
class AskedAgain(Event):
    """A person asks for what is queued already. That lifts it from a revocation."""

    is_extra: bool = False

    def record(self, landing: Landing) -> Landing:
        return replace(landing, asker_id=None, is_extra=landing.is_extra or self.is_extra)


@dataclass(frozen=True)
class Replaced(Event):
    """Somebody asks to land another commit in its place."""

    tip: str
    asker_id: int | None

    def record(self, landing: Landing) -> Landing:
        return replace(_at(landing, self.tip), asker_id=self.asker_id)


@dataclass(frozen=True)
class Approved(Event):
    by: str
    words: str = ""

    def record(self, landing: Landing) -> Landing:
        return replace(landing, approved_by=self.by)


@dataclass(frozen=True)
class Rejected(Event):
    by: str
    words: str

    def record(self, landing: Landing) -> Landing:
        """By now its `why` words this rejection."""
        return replace(landing, approved_by=None, rejection=landing.why)


@dataclass(frozen=True)
class AlarmWaived(Event):
    def record(self, landing: Landing) -> Landing:
        return replace(landing, alarm=Alarm.WAIVED)


@dataclass(frozen=True)
class Withdrawn(Event):
    pass


@dataclass(frozen=True)
class ThreadRemoved(Event):
    pass


@dataclass(frozen=True)
class TaskEnded(Event):
    doer: str | None
    """The thread whose work on the task has landed. None if the task was closed."""


# What a try at landing finds.


@dataclass(frozen=True)
class CheckBegan(Event):
    batch: Sequence[str] = ()
    """The threads that share the check. Empty if it is checked alone."""

    def record(self, landing: Landing) -> Landing:
        return replace(landing, batch=self.batch, checked=None)


@dataclass(frozen=True)
class SetAside(Event):
    """Its batch goes on without it, or has ended with no outcome for it."""


@dataclass(frozen=True)
class Impossible(Event):
    cause: Cause


@dataclass(frozen=True)
class NothingToLand(Event):
    carrier: str | None = None
    """The thread that has landed its commits along with its own."""


@dataclass(frozen=True)
class Obstructed(Event):
    """Something that is no fault of the change keeps it from being merged and checked, or from landing as merged."""

    problem: str


@dataclass(frozen=True)
class Conflicted(Event):
    problem: str


@dataclass(frozen=True)
class Alarmed(Event):
    problem: str

    def record(self, landing: Landing) -> Landing:
        return replace(landing, alarm=Alarm.RAISED)


@dataclass(frozen=True)
class CheckFailed(Event):
    command: str
    log: str
    failing: Sequence[str] = ()

    def record(self, landing: Landing) -> Landing:
        return replace(landing, checked=False)


@dataclass(frozen=True)
class NotAccepted(Event):
    """Its check has passed, and an acceptance line of its task has not."""

    line: str
    failing: Sequence[str]
    log: str | None
    """None if the line had files that the author may not see."""


@dataclass(frozen=True)
class Flaked(Event):
    """Tests that it has added or edited have both failed and passed."""

    tests: Sequence[str]

    def record(self, landing: Landing) -> Landing:
        """As after a rejection, it needs a new commit. Otherwise it would land at the first lucky try."""
        return replace(landing, checked=False, rejection=landing.why)


@dataclass(frozen=True)
class TookLong(Event):
    """Its check was ended long before `checkSeconds`, so as not to hold up the others."""

    def record(self, landing: Landing) -> Landing:
        return replace(landing, is_slow=True)


@dataclass(frozen=True)
class BranchIsRed(Event):
    problem: str


@dataclass(frozen=True)
class BranchChanged(Event):
    """The red branch has moved or has passed, or the settings have changed."""


@dataclass(frozen=True)
class Passed(Event):
    was_checked: bool
    """False if the project has no check."""
    base: str | None
    commits: Mapping[str, str]
    left_out: Mapping[str, str]
    evidence_id: int | None = None

    def record(self, landing: Landing) -> Landing:
        landing = replace(landing, checked=True if self.was_checked else None, evidence_id=self.evidence_id)
        return replace(landing, base=self.base, commits=self.commits, left_out=self.left_out)


@dataclass(frozen=True)
class Doubted(Event):
    """Its check has passed, but its evidence has a verdict that the project does not let through."""

    evidence: views.Evidence
    last_answer: str | None

    def record(self, landing: Landing) -> Landing:
        return replace(landing, was_doubted=True)


@dataclass(frozen=True)
class MovedOn(Event):
    """Its thread has made commits that whoever gives a verdict may not have seen."""

    tip: str

    def record(self, landing: Landing) -> Landing:
        return _at(landing, self.tip)


@dataclass(frozen=True)
class ReviewWanted(Event):
    pass


@dataclass(frozen=True)
class ApprovalWanted(Event):
    protected: Sequence[str] = ()
    """The protected files that it changes. Without any, the project has a person review each change."""


@dataclass(frozen=True)
class Cleared(Event):
    """Nothing is left but to move the branch to `merged`, or to push that for a pull request."""

    merged: str
    originals: Sequence[str]
    rules: str
    is_protected: bool = False

    def record(self, landing: Landing) -> Landing:
        landing = replace(landing, merged=self.merged, originals=self.originals)
        return replace(landing, rules=self.rules, is_protected=self.is_protected)


# What comes of moving the branch.


@dataclass(frozen=True)
class Moved(Event):
    branch_tip: str


@dataclass(frozen=True)
class MoveCalledOff(Event):
    """Its check no longer counts: the branch, the config or its batch has changed."""


@dataclass(frozen=True)
class MoveBlocked(Event):
    problem: str


# What becomes of its pull request.


@dataclass(frozen=True)
class Proposed(Event):
    """Its pull request has its commits."""

    pull_request_id: int
    link: str

    def record(self, landing: Landing) -> Landing:
        return replace(landing, pull_request_id=self.pull_request_id, earlier_tries=landing.attempts)


@dataclass(frozen=True)
class ProposedByHand(Event):
    """`mosaic pr` has pushed it, whatever its check says. So it has yet to pass the gates that a merge needs."""

    pull_request_id: int
    tip: str
    base: str | None
    checked: bool | None
    evidence_id: int | None

    def record(self, landing: Landing) -> Landing:
        landing = replace(_at(landing, self.tip), pull_request_id=self.pull_request_id, earlier_tries=landing.attempts)
        return replace(landing, base=self.base, checked=self.checked, evidence_id=self.evidence_id, rules=None)


@dataclass(frozen=True)
class FeedbackCame(Event):
    """People have written, or CI is red."""

    text: str


@dataclass(frozen=True)
class BaseMoved(Event):
    """It is to be merged onto the base as that is now, and checked there."""


@dataclass(frozen=True)
class Merged(Event):
    pull_request_id: int
    tip: str
    branch: str
    base: str | None
    commits: Mapping[str, str]
    originals: Sequence[str]
    checked: bool | None
    evidence_id: int | None

    @property
    def branch_tip(self) -> str:
        return [*self.commits][-1]

    def record(self, landing: Landing) -> Landing:
        return replace(landing, **vars(self), merged=self.branch_tip, batch=(), alarm=None)


@dataclass(frozen=True)
class Closed(Event):
    number: int


# What its reviewer and its author do.


@dataclass(frozen=True)
class ReviewerMade(Event):
    reviewer_id: int

    def record(self, landing: Landing) -> Landing:
        return replace(landing, reviewer_id=self.reviewer_id)


@dataclass(frozen=True)
class ReviewerReady(Event):
    reviewer: str
    request: str


@dataclass(frozen=True)
class NoReviewer(Event):
    problem: str


@dataclass(frozen=True)
class ReviewerSilent(Event):
    """Its turn has ended without a verdict."""

    reviewer: str
    failure: str | None
    may_be_reminded: bool


@dataclass(frozen=True)
class AuthorCutOff(Event):
    """The turn in which it was being mended was cut off: by the supervisor's end, a spent budget or a full disk."""


@dataclass(frozen=True)
class AuthorGaveUp(Event):
    reason: str


@dataclass(frozen=True)
class AuthorCommitted(Event):
    tip: str

    def record(self, landing: Landing) -> Landing:
        return replace(_at(landing, self.tip), attempts=landing.attempts + 1)


@dataclass(frozen=True)
class AuthorChangedNothing(Event):
    """It has ended its turn without a new commit."""

    def record(self, landing: Landing) -> Landing:
        return landing if landing.alarm is Alarm.RAISED else replace(landing, attempts=landing.attempts + 1)


# How the queue's work on it ends.


@dataclass(frozen=True)
class WorkEnded(Event):
    def record(self, landing: Landing) -> Landing:
        return replace(landing, troubles=0)


@dataclass(frozen=True)
class WorkFailed(Event):
    """An error that is not the author's, such as a remote that refuses the push."""

    problem: str

    def record(self, landing: Landing) -> Landing:
        return replace(landing, troubles=landing.troubles + 1)


@dataclass(frozen=True)
class WorkPutOff(Event):
    """A shutdown, a full disk and a forge's outage are no change's fault. They are waited out, however long."""

    seconds: float = 1
    problem: str | None = None

    def record(self, landing: Landing) -> Landing:
        """In any other state its reason is still needed."""
        is_silent = landing.state in (LandingState.QUEUED, LandingState.CHECKING, LandingState.MOVING)
        return replace(landing, why=self.problem) if self.problem and is_silent else landing
