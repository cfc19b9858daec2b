"""Why a check is run, how a run can end, and how a test is named."""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class CheckPurpose(StrEnum):
    ASKED = "asked"
    """A person or an agent asked for it."""
    LANDING = "landing"
    BATCH = "batch"
    """Several changes share it, so a failure is no one thread's."""
    PULL_REQUEST = "pull-request"
    BRANCH = "branch"
    """It is of the branch by itself."""
    EVIDENCE = "evidence"
    """It is of old tests on new code, or of new tests on old code."""
    ACCEPTANCE = "acceptance"
    """It is of one of a task's acceptance lines, in place of the check. No agent is shown such a run."""

    @property
    def is_the_threads(self) -> bool:
        """Whether a failure says something of one thread's commit."""
        return self in (CheckPurpose.ASKED, CheckPurpose.LANDING, CheckPurpose.PULL_REQUEST)


class CheckOutcome(StrEnum):
    PASSED = "passed"
    """The status of `check` was 0."""
    FAILED = "failed"
    """It was not."""
    SETUP_FAILED = "setup-failed"
    """`prepare` or `setup` failed, so the check itself did not run."""
    TIMED_OUT = "timed-out"
    """It took longer than `checkSeconds`."""
    OVER_LIMIT = "over-limit"
    """It met one of the sandbox's limits."""
    MACHINE_FAULT = "machine-fault"
    """It says nothing of the commit. Whoever asked gets an error."""


class NamedTest(NamedTuple):
    """A test function, with all the cases that its parameters give it."""

    place: str
    """Its file, or in Go its package's folder. Empty if the runner did not say."""
    name: str
    """With the classes or suites around it, joined by `::`."""

    def __str__(self) -> str:
        return f"{self.place}::{self.name}" if self.place and self.name else self.name or self.place

    @property
    def function(self) -> str:
        return self.name.rpartition("::")[2]

    def may_be(self, other: "NamedTest") -> bool:
        """A log often gives less of a name than a report does."""
        if self.place and other.place:
            return self == other
        return self.function == other.function

    def is_among(self, others: Iterable["NamedTest"]) -> bool:
        return any(map(self.may_be, others))


WHOLE_CHECK = NamedTest("", "(the check as a whole)")
"""Stands for the tests of a red check whose log names none."""
