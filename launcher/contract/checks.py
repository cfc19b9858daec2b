"""Why a check is run, and how a run can end."""

from enum import StrEnum


class CheckPurpose(StrEnum):
    ASKED = "asked"
    """A person or an agent asked for it."""
    LANDING = "landing"
    BATCH = "batch"
    """Several changes share it, so a failure is no one thread's."""
    PULL_REQUEST = "pull-request"


class CheckOutcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SETUP_FAILED = "setup-failed"
    """`prepare` or `setup` failed, so the check itself did not run."""
    TIMED_OUT = "timed-out"
    OVER_LIMIT = "over-limit"
    MACHINE_FAULT = "machine-fault"
    """It says nothing of the commit. Whoever asked gets an error."""
