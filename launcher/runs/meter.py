"""Gathers what a run's harness says that it spent, so that recording it costs a turn no commit of its own."""

import math
from collections.abc import Callable

import trio

from adapters.reports import Usage
from launcher.records import Records
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.records.turns import Turn

HOLD_SECONDS = 2


class Meter:
    def __init__(self, records: Records, thread: Thread, session: Session) -> None:
        self._records = records
        self._thread = thread
        self._session = session
        self._held: list[tuple[Turn | None, Usage]] = []
        self._due = math.inf

    def begin_turn(self) -> None:
        self._due = trio.current_time() + HOLD_SECONDS

    def take(self, turn: Turn | None, usage: Usage) -> None:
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
        """Hand over what is held, as a write for the caller to make."""
        held, self._held = self._held, []

        def write() -> None:
            for turn, usage in held:
                self._records.spend.add(self._thread, self._session, turn, usage)

        return write
