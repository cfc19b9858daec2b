"""How a turn can end. Code decides by a result's outcome, and never by its text."""

from enum import StrEnum


class Outcome(StrEnum):
    ANSWERED = "answered"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    """Somebody ended the turn on purpose: with `interrupt`, or by stopping, clearing or removing the thread."""
    TIMED_OUT = "timed-out"
    CUT_OFF = "cut-off"
    """The supervisor was shut down, or died, during the turn."""
