"""Views of a run of `mosaic work`, and of the coders that it has started."""

from typing import Literal, TypedDict

from launcher.contract.views.evidence import Verdict
from launcher.contract.views.messages import Cost


class Score(TypedDict):
    """What several attempts at one task are compared by, in this order."""

    commit: str
    checked: bool
    """Whether its merge with the branch passed the check."""
    accepted: bool | None
    """None if the task has no acceptance line, or the check failed."""
    verdict: Verdict | None
    lines: int
    """How many it adds and removes."""


class Attempt(TypedDict):
    thread: str
    coder: str
    """Its harness and its model."""
    landed: bool
    score: Score | None
    why: str | None
    """Why it did not land."""


class Coder(TypedDict):
    task: str
    thread: str
    doing: str
    """A few words for a person, such as "is at work" or "has landed"."""


class Shift(TypedDict):
    project: str
    branch: str
    state: Literal["running", "held", "ended", "stopped"]
    """It is `held` while launches are revoked."""
    why: str | None
    """Why it begins no task just now."""
    began: str
    ended: str | None
    budget: float | None
    taskBudget: float | None
    spent: Cost
    parallel: int
    bestOf: int
    harnesses: list[str]
    models: list[str]
    then: str | None
    until: str | None
    watch: bool
    tasks: list[str]
    """The only ones that it works on. Empty for all."""
    done: int
    """How many tasks were done since it began."""
    left: int
    """How many of its tasks are not done."""
    coders: list[Coder]
    """Those whose tasks are not done."""
