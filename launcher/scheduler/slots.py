"""`maxRunning`: who gets a sandbox when there are not enough."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Protocol

from launcher.waiting import Signal


class Occupant(Protocol):
    @property
    def idle_since(self) -> float | None:
        """None while it may not be put to sleep."""

    @property
    def leaving(self) -> bool: ...

    def sleep(self) -> None: ...


class Slots:
    def __init__(self, capacity: Callable[[], int]) -> None:
        self._capacity = capacity
        self._inside: list[Occupant] = []
        self._line: list[Occupant] = []
        self.changed = Signal()
        """Fire it when an occupant becomes idle."""

    @property
    def full(self) -> bool:
        return len(self._inside) + len(self._line) >= self._capacity()

    @asynccontextmanager
    async def place(self, newcomer: Occupant, on_queued: Callable[[], None]) -> AsyncIterator[None]:
        """First come, first served. The longest idle make room, and only when none is idle does one queue."""
        self._line.append(newcomer)
        try:
            while (short := len(self._inside) + self._line.index(newcomer) + 1 - self._capacity()) > 0:
                idle = [occupant for occupant in self._inside if occupant.idle_since is not None]
                idle.sort(key=lambda occupant: occupant.idle_since or 0)
                short -= sum(occupant.leaving for occupant in self._inside)
                for occupant in idle[: max(0, short)]:
                    occupant.sleep()
                if short > len(idle):
                    on_queued()
                await self.changed.wait()
        finally:
            self._line.remove(newcomer)
            self.changed.fire()
        self._inside.append(newcomer)
        try:
            yield
        finally:
            self._inside.remove(newcomer)
            self.changed.fire()
