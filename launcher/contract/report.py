"""The JSON of a project's report. Keys are only ever added."""

from typing import Literal, TypedDict

from launcher.contract.views import Attempt, Cost, Flag, Flake, Followed, Need, Shift, Size, Verdict

WorkStatus = Literal[
    "waiting",
    "ready",
    "working",
    "paused",
    "asking",
    "idle",
    "cut-off",
    "stopped",
    "failed",
    "landing",
    "in-review",
    "to-approve",
    "proposed",
    "blocked",
    "sent-back",
    "not-landed",
    "done",
    "reverted",
    "closed",
    "deleted",
    "removed",
]
SpanKind = Literal["work", "provider", "answer", "owner", "slot", "queue", "check", "review", "approval", "blocked"]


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
    checkedWith: list[str]
    """The other threads whose changes shared that check."""
    attempts: int
    cost: Cost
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
    other: list[Work]
    waited: dict[SpanKind, Waited]
    spent: Cost
    budgets: list[Budget]
    flakes: list[Flake]
    timeline: Timeline
