"""Gathers what a run's harness says that it spent, so that recording it costs a turn no commit of its own."""

import math
from collections.abc import Callable

import trio

from adapters.reports import Usage
from launcher.bus import Bus
from launcher.bus.feed import Notice
from launcher.bus.sessions import Session
from launcher.bus.threads import Thread

HOLD_SECONDS = 2


class Meter:
    def __init__(self, bus: Bus, thread: Thread, session: Session) -> None:
        self._bus = bus
        self._thread = thread
        self._session = session
        self._held: list[tuple[int | None, Usage]] = []
        self._due = math.inf

    def begin_turn(self) -> None:
        self._due = trio.current_time() + HOLD_SECONDS

    def take(self, message: int | None, usage: Usage) -> None:
        figures = (*usage[:4], usage.cost, usage.context, usage.window)
        if all(0 <= (figure or 0) < 1 << 40 for figure in figures):  # Nothing that could buy a budget back.
            self._held.append((message, usage))
        if message is None:
            self._bus.eventually(self.settlement())

    def settle_if_due(self) -> None:
        if self._held and trio.current_time() > self._due:
            self.begin_turn()
            self._bus.eventually(self.settlement())

    def settlement(self) -> Callable[[], None]:
        held, self._held = self._held, []

        def write() -> None:
            for message, usage in held:
                self._bus.spend.add(self._thread, self._session, message, usage)
            self._bus.database.once_committed(lambda: self._bus.feed.publish(Notice(self._thread.id, "changed", {})))

        return write
