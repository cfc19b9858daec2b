"""Decides what a red check calls for next, until it is known whose fault it is. No I/O.

A change is blamed only if it fails twice and the branch passes without it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from launcher.contract.checks import CheckOutcome, NamedTest
from launcher.features.checks.steady import is_settled
from launcher.records.checks import CheckRun
from launcher.records.red_branches import RedBranch


class Step(Enum):
    CHECK = auto()
    CHECK_THE_BRANCH = auto()
    GO_ON = auto()
    """The check has passed."""
    HALVE = auto()
    WAIT = auto()
    """The branch is red by itself. This costs no try."""
    GO_LAST = auto()
    """It may hang, or only be slow. It gets all of `checkSeconds` once the others have had their turn."""
    SEND_BACK = auto()


@dataclass(frozen=True)
class Case:
    """What is known of a part of a batch."""

    is_shared: bool
    is_halving: bool = False
    """A larger part has failed already."""
    has_short_deadline: bool = False
    was_slow: bool = False
    is_to_mend_the_branch: bool = False
    """One of its changes is for the task that was added for the red branch."""
    runs: Sequence[CheckRun] = ()
    """Of its merge with the branch."""
    flaky: Sequence[NamedTest] = ()
    branch_is_checked: bool = False
    red: RedBranch | None = None


def next_step(case: Case) -> Step:
    if not case.runs:
        return Step.CHECK
    last = case.runs[-1]
    if last.ok:
        return Step.GO_ON
    if case.red and not case.is_to_mend_the_branch and _fails_as_the_branch_does(last, case.red):
        return Step.WAIT
    if case.is_shared and case.is_halving:
        return Step.HALVE
    has_timed_out = last.outcome is CheckOutcome.TIMED_OUT
    if has_timed_out and case.has_short_deadline and not case.is_shared:
        return Step.GO_LAST
    if not (is_settled(case.runs, case.flaky) or (has_timed_out and (case.is_shared or case.was_slow))):
        return Step.CHECK
    if not case.branch_is_checked:
        return Step.CHECK_THE_BRANCH
    if case.is_shared:
        return Step.HALVE
    return Step.WAIT if case.red and not case.is_to_mend_the_branch else Step.SEND_BACK


def short_deadline(usual_seconds: float | None, check_seconds: float) -> float | None:
    """Halving sixteen changes takes five checks, and with this deadline they fit into one `checkSeconds`."""
    if usual_seconds is None:
        return None
    seconds = 2 * usual_seconds + min(30, check_seconds / 20)
    return seconds if seconds < check_seconds else None


def _fails_as_the_branch_does(run: CheckRun, red: RedBranch) -> bool:
    """Otherwise one of the changes may mend the branch, while another has a fault of its own."""
    if run.outcome is not red.outcome:
        return False
    return not run.failing or all(test.is_among(run.failing) for test in red.failing)
