"""Lets tasks wait for a condition on state that other tasks change."""

from collections.abc import Callable

import trio


class Pulse:
    """Nothing is lost between a check and a `wait` that follows it: trio switches tasks only at an await."""

    def __init__(self) -> None:
        self._lot = trio.lowlevel.ParkingLot()

    def fire(self) -> None:
        self._lot.unpark_all()

    async def wait(self) -> None:
        await self._lot.park()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.wait()


def backoff(failures: int) -> float:
    """Seconds to wait after this many failures in a row: 1, doubling to 60."""
    return min(60.0, 2.0 ** min(failures - 1, 6))
