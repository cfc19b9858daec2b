"""Gathers what a run's harness says that it spent, so that recording it costs a turn no commit of its own."""

import math
from collections.abc import Callable

import trio

from adapters.reports import Usage
from launcher.records import Records
from launcher.records.feed import Notice
from launcher.records.sessions import Session
from launcher.records.threads import Thread

HOLD_SECONDS = 2


class Meter:
    def __init__(self, records: Records, thread: Thread, session: Session) -> None:
        self._records = records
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
            self._records.eventually(self.settlement())

    def settle_if_due(self) -> None:
        if self._held and trio.current_time() > self._due:
            self.begin_turn()
            self._records.eventually(self.settlement())

    def settlement(self) -> Callable[[], None]:
        held, self._held = self._held, []

        def write() -> None:
            for message, usage in held:
                self._records.spend.add(self._thread, self._session, message, usage)
            self._records.database.once_committed(
                lambda: self._records.feed.publish(Notice(self._thread.id, "changed", {}))
            )

        return write
