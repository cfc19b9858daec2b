"""Records what a run spends. The gateway's figures count. A harness's own count only if its thread has no model."""

import math
from collections.abc import Callable
from functools import partial

import trio

from adapters.protocol.reports import Usage
from launcher.gateway.models.usage import Tokens
from launcher.records import Records
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.records.turns import Turn

HOLD_SECONDS = 2
"""The harness's reports are held for so long, so that those of a short turn go into the commit of its result."""


class Meter:
    def __init__(self, records: Records, thread: Thread, session: Session, harness_counts: bool) -> None:
        self._records = records
        self._thread = thread
        self._session = session
        self._harness_counts = harness_counts
        self._held: list[tuple[Turn | None, Usage]] = []
        self._due = math.inf

    def count(self, turn: Turn | None, tokens: Tokens, cost: float | None) -> None:
        """Record a request that has passed the gateway. That is done at once, because budgets are checked by it."""
        counts = (tokens.input, tokens.output, tokens.cache_read, tokens.cache_write)
        add = partial(self._records.spend.add, is_estimate=tokens.is_estimate)
        self._records.eventually(lambda: add(self._thread, self._session, turn, counts, cost))

    def begin_turn(self) -> None:
        self._due = trio.current_time() + HOLD_SECONDS

    def take_report(self, turn: Turn | None, usage: Usage) -> None:
        figures = (*usage[:4], usage.cost, usage.context, usage.window)
        if all(0 <= (figure or 0) < 1 << 40 for figure in figures):  # A negative figure would win budget back.
            self._held.append((turn, usage))
        if turn is None:
            self._records.eventually(self.settlement())

    def settle_if_due(self) -> None:
        if self._held and trio.current_time() > self._due:
            self.begin_turn()
            self._records.eventually(self.settlement())

    def settlement(self) -> Callable[[], None]:
        """Hand over the reports that are held, as a write for the caller to make."""
        held, self._held = self._held, []

        def write() -> None:
            for turn, usage in held:
                cost = self._records.spend.note_report(self._thread, self._session, usage)
                if self._harness_counts:
                    self._records.spend.add(self._thread, self._session, turn, usage[:4], cost)

        return write
