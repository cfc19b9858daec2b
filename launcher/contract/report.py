"""The JSON of a project's report. Keys are only ever added."""

from typing import Literal, TypedDict

from launcher.contract.views import Attempt, Cost, Flag, Flake, Followed, Need, Shift, Size, Verdict

WorkStatus = Literal[
    "waiting",  # No thread has the task, and a task before it is not done.
    "ready",  # No thread has the task, and it could begin.
    "working",  # An agent is in a turn, or has a message queued.
    "paused",  # It waits for its provider, for a larger budget, or for you after going in circles.
    "asking",  # It has a question open.
    "idle",  # It has answered, and its work is not queued.
    "cut-off",  # Its last turn was cut off.
    "stopped",  # It was stopped.
    "failed",  # It, its last turn or its task has failed.
    "landing",  # Its work is queued, or is being checked.
    "in-review",  # Its work is with a reviewer.
    "to-approve",  # Its work waits for you.
    "proposed",  # Its work is in a pull request.
    "blocked",  # The branch cannot be moved now.
    "sent-back",  # Its author is mending a conflict, a red check, a weakened test or a rejection.
    "not-landed",  # The queue has given up on it, or its pull request was closed.
    "done",  # Its work has landed.
    "reverted",  # Its work had landed, and was taken off the branch.
    "closed",  # Somebody has closed the task, and nothing landed for it.
    "deleted",  # The same for a task that was deleted.
    "removed",  # A thread without a task was removed, and landed nothing.
]
SpanKind = Literal[
    "work",  # The thread was in a turn, which may hold a wait for its provider. `waited` leaves this kind out.
    "provider",  # It waited for its provider.
    "answer",  # It waited for your answer.
    "owner",  # It waited for its PM's answer.
    "slot",  # It waited for room under `maxRunning`.
    "queue",  # Its change waited in the landing queue.
    "check",  # Its change was merged and checked.
    "review",  # Its change was with a reviewer.
    "approval",  # Its change waited for you.
    "blocked",  # Its change found the branch blocked or red.
]


class Count(TypedDict):
    count: int | None
    """Unless it is known, this is a lower bound above zero or None."""
    known: bool


class LandedCommit(TypedDict):
    id: str
    subject: str
    branch: str


class Reading(TypedDict):
    reading: Literal["first", "backed"] | None
    """Whether to read it first, or it is backed by tests. None for work that has not landed and has no flag."""
    reason: str | None
    verdict: Verdict | None
    """Of several landings, that of the one that most needs reading."""
    size: Size | None
    flags: list[Flag]


class Work(Reading):
    """A task with all its threads and their reviewers, or one thread that has no task."""

    task: str | None
    title: str
    status: WorkStatus
    after: list[str]
    """The tasks that it still waits for."""
    threads: list[str]
    commits: list[LandedCommit]
    check: Literal["passed", "failed"] | None
    """The result on the merged tree at the last try. None if it landed unchecked."""
    checkedWith: list[str]
    """The other threads whose changes shared that check."""
    attempts: int
    """How often the queue took it up."""
    cost: Cost
    """That of all its threads and their reviewers, over their whole lives."""
    compactions: Count
    pullRequest: Followed | None
    """Its latest."""
    coders: list[Attempt]
    """If `mosaic work` has made several attempts at it: each, and why it did not land."""


class Waited(TypedDict):
    seconds: float
    """The time in which at least one thread waited."""
    threadSeconds: float
    """The sum over the threads."""


class Budget(TypedDict):
    thread: str
    budget: float
    spent: float
    """All that counts against it, whenever it was spent."""
    cost: Cost
    """The same, and how exact that is."""


class Stretch(TypedDict):
    thread: str
    task: str | None
    kind: SpanKind
    began: str
    ended: str | None


class Landed(TypedDict):
    thread: str
    task: str | None
    at: str
    branch: str
    commit: str | None


class SpendPoint(TypedDict):
    at: str
    usd: float
    """The known spend from the report's beginning up to that time."""


class Timeline(TypedDict):
    spans: list[Stretch]
    """A thread's spans of one kind that lie less than a thousandth of the timeline apart are joined."""
    landed: list[Landed]
    spend: list[SpendPoint]
    cut: bool
    """Whether the oldest spans or landings were left out."""


class Team(TypedDict):
    thread: str
    """Its PM."""
    branch: str | None
    """Where its work lands. None if it began on no branch, and the config names none."""


class Report(TypedDict):
    project: str
    since: str
    until: str
    teams: list[Team]
    work: Shift | None
    """The latest run of `mosaic work`, unless that ended before the report's time."""
    needs: list[Need]
    tasks: list[Work]
    """Those that are not done, and those to which anything has happened since then."""
    other: list[Work]
    """The threads without a task, likewise."""
    waited: dict[SpanKind, Waited]
    spent: Cost
    """Only since then. After 30 days a thread's spend is kept by the day, so an older report is exact to the day."""
    budgets: list[Budget]
    flakes: list[Flake]
    timeline: Timeline
