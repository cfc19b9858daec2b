"""The turn that is under way: its clock, its tool calls, and how it ends."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import trio

from adapters.protocol import reports
from launcher.contract.outcomes import Outcome
from launcher.records.turns import Turn

INTERRUPT_SECONDS = 10
"""A harness that has not given up its turn this long after the first interrupt is ended."""
_MOST_RUNNING_TOOLS = 1000


@dataclass(frozen=True)
class TurnEnd:
    outcome: Outcome
    text: str = ""
    """The answer, or why there is none."""
    provider: str | None = None
    """The provider for whose sake the turn failed, if it did."""


class OpenTurn:
    def __init__(self, record: Turn, seconds: float) -> None:
        self.record = record
        self.report: reports.Finished | reports.StateUnreadable | None = None
        self.verdict: TurnEnd | None = None
        """Set when Mosaic itself ends the turn. It stands whatever the harness then reports."""
        self.interrupts = 0
        self.unheard: set[int] = set()
        """The steers that the harness was given, and has not yet reported as heard."""
        self.running_tools: set[str] = set()
        self._times_out_at, self._grace_ends_at = trio.current_time() + seconds, math.inf
        self.deadline = trio.CancelScope(deadline=self._times_out_at)
        self._stops, self._stopped_at = 0, 0.0
        self._last_call, self._repeats = "", 0

    def interrupt(self) -> None:
        self.interrupts += 1
        self._grace_ends_at = min(self._grace_ends_at, trio.current_time() + INTERRUPT_SECONDS)
        self._set_deadline()

    @contextmanager
    def clock_stopped(self) -> Iterator[None]:
        """The block's time does not count toward `turnSeconds`."""
        if not self._stops:
            self._stopped_at = trio.current_time()
        self._stops += 1
        self._set_deadline()
        try:
            yield
        finally:
            self._stops -= 1
            if not self._stops:
                self._times_out_at += trio.current_time() - self._stopped_at
            self._set_deadline()

    def give_back(self, seconds: float) -> None:
        self._times_out_at += seconds
        self._set_deadline()

    def tool_began(self, call: str) -> None:
        if call and len(self.running_tools) < _MOST_RUNNING_TOOLS:
            self.running_tools.add(call[:200])

    def tool_ended(self, call: str, digest: str) -> int:
        """Returns how many times in a row the same call has now had the same result."""
        self.running_tools.discard(call[:200])
        self._last_call, self._repeats = digest, self._repeats + 1 if digest == self._last_call else 1
        return self._repeats

    def _set_deadline(self) -> None:
        self.deadline.deadline = min(self._grace_ends_at, math.inf if self._stops else self._times_out_at)
