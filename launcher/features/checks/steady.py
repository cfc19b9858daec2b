"""Decides when a red check has been repeated often enough to be believed. No I/O."""

from collections.abc import Sequence

from launcher.contract.checks import WHOLE_CHECK, CheckOutcome, NamedTest
from launcher.records.checks import CheckRun

MOST_RUNS = 4
"""A test that fails one run in five fails all of these once in 625 times."""


def is_settled(runs: Sequence[CheckRun], flaky: Sequence[NamedTest]) -> bool:
    """For the runs of one tree, oldest first. Two failures are enough, unless chance may explain them."""
    if runs and runs[-1].ok:
        return True
    if len(runs) < 2:
        return False
    if len(runs) >= MOST_RUNS or runs[-1].outcome is not CheckOutcome.FAILED:
        return True
    each_time = set.intersection(*({*(run.failing or [WHOLE_CHECK])} for run in runs))
    return any(not test.is_among(flaky) for test in each_time)
