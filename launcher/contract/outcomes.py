"""How a turn can end. Code decides by a result's outcome, and never by its text."""

from enum import StrEnum

FAILURE_PREFIX = "The turn failed: "
"""How the text of a result begins that is no answer."""


class Outcome(StrEnum):
    ANSWERED = "answered"
    """The agent gave its answer. Only then is a result's `ok` true."""
    FAILED = "failed"
    """It ended with an error, or its sandbox died. A request that a stop took off the queue has this outcome too."""
    INTERRUPTED = "interrupted"
    """Somebody ended it on purpose, with `interrupt`, `cancel`, `stop`, `clear`, `undo` or `rm`."""
    TIMED_OUT = "timed-out"
    """It took longer than `turnSeconds`."""
    CUT_OFF = "cut-off"
    """The supervisor was shut down, or died, during the turn."""
    LIMITED = "limited"
    """The provider would not serve it, and waiting could not help or took too long."""
    OVER_BUDGET = "over-budget"
    """It reached a budget, or never began because of that."""
    LOOPING = "looping"
    """It made the same tool call with the same result `repeatLimit` times in a row."""
    TRUNCATED = "truncated"
    """The model's output limit cut its answer short."""
    PARKED = "parked"
    """It waits for its provider, and a later turn goes on with it. No result has this outcome."""
    ASKED = "asked"
    """The agent asked a question, and a later turn goes on with the answer. No request's result has this outcome."""
