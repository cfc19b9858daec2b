"""Keeps the compaction count up to date while a harness runs."""

from collections.abc import Awaitable, Callable
from itertools import count

import trio

from launcher.contract.views import Compactions
from launcher.system.waiting import Signal


class LiveCount:
    def __init__(self, collect: Callable[[], Awaitable[bool]], read: Callable[[], Awaitable[Compactions]]) -> None:
        """`collect` makes one collection, and returns whether another could get further."""
        self._collect = collect
        self._read = read
        self._announced = 0
        self._counted = 0
        self._over = False
        self._changed = Signal()

    def announce(self) -> None:
        """The harness has compacted, or may have."""
        self._announced += 1
        self._changed.fire()

    async def so_far(self) -> int:
        """How many compactions the ledger has. Where the count is not exact, there may be more."""
        return (await self._read())["count"] or 0

    async def caught_up(self, seconds: float) -> None:
        """Wait, for so long at most, until every compaction that was announced is in the ledger."""
        with trio.move_on_after(seconds):
            await self._changed.until(lambda: self._counted == self._announced or self._over)

    async def keep_up(self) -> None:
        """Collect after each announcement until its entry is found. A harness's stdout runs ahead of its disk."""
        try:
            while True:
                await self._changed.until(lambda: self._counted < self._announced)
                for attempt in count():
                    announced = self._announced
                    if not await self._collect():
                        break
                    with trio.move_on_after(0.1 * 1.5 ** min(attempt, 16)):
                        await self._changed.wait()
                    await trio.sleep(0.02)
                self._counted = announced
                self._changed.fire()
        finally:
            self._over = True
            self._changed.fire()
