"""Views of what was found by running a change's tests, and of what its agents want the person to know."""

from typing import Literal, TypedDict

Verdict = Literal[
    "weakened",  # An old test fails on the new code and its new form passes on the old, or it is gone or skipped.
    "changes-behaviour",  # An old test fails on the new code, and its new form fails on the old.
    "tested",  # A test fails without the change, and passes with it.
    "untested",  # Code has changed, and no test misses it.
    "no-code",  # Only tests or documents have changed.
    "unknown",  # The runs could not tell, and `why` and `log` say why.
]
BY_URGENCY: tuple[Verdict, ...] = ("weakened", "changes-behaviour", "unknown", "untested", "tested", "no-code")
"""The order in which landed changes are worth reading."""
Finding = Literal["gone", "skipped", "fewer-cases", "loosened", "broken", "rewritten", "misses-the-change"]


class FoundTest(TypedDict):
    name: str
    finding: Finding
    """`rewritten` is a changed expectation, and `misses-the-change` a test of the change. The others weaken."""
    message: str | None
    """How the old test fails on the new code. For `misses-the-change`, how the test fails on the old code."""
    byAssertion: bool


class Counts(TypedDict):
    passed: int
    failed: int
    skipped: int


class Size(TypedDict):
    files: int
    added: int
    removed: int


class Mutant(TypedDict):
    file: str
    line: int
    source: str
    """That line, as the change has it."""
    text: str
    replacement: str
    outcome: Literal["killed", "survived", "invalid"]
    """An invalid one does not build, or its run does not end."""
    killedBy: list[str]


class Flag(TypedDict):
    by: str
    at: str
    text: str
    givesUp: bool


class Found(TypedDict):
    """What the runs have shown."""

    verdict: Verdict
    why: str
    tests: list[FoundTest]
    """Those behind the verdict come first. There are at most 100."""
    before: Counts | None
    after: Counts | None
    """Both count cases, and are None if the project has no `tests` or its runner wrote no report."""
    flaky: list[str]
    log: str | None
    """The end of the log of the run that could not tell."""


class Gathered(Found):
    size: Size
    notes: list[str]
    """They name changed dependencies, large files and binary files."""
    uncommitted: list[str]
    killed: list[Mutant]
    survivors: list[Mutant]


class Evidence(Gathered):
    thread: str
    commit: str
    base: str | None
    """The commit whose tests and code are the old ones."""
    complete: bool
    """False while runs or mutants are still to come."""
    flags: list[Flag]
    backed: bool
    """It is `tested`, with a failed assertion on the old code or a killed mutant, and has no flag."""


class Flake(TypedDict):
    test: str
    failed: int
    passed: int
    """Both count runs of trees on which it has failed as well as passed."""
    at: str
    """When that was last seen."""
