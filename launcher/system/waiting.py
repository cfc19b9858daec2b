"""Ways for a task to wait: for a condition, for several pieces of work, for its share of a rate, or after a failure."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import trio

from launcher.system.clock import backoff

T = TypeVar("T")
U = TypeVar("U")


class Signal:
    """Nothing is lost between a check and a `wait` that follows it: trio switches tasks only at an await."""

    def __init__(self, also: Callable[[], None] | None = None) -> None:
        self._also = also
        self._lot = trio.lowlevel.ParkingLot()

    def fire(self) -> None:
        self._lot.unpark_all()
        if self._also:
            self._also()

    async def wait(self) -> None:
        await self._lot.park()

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self.wait()


class Throttle:
    def __init__(self, per_second: float, burst: int) -> None:
        self._interval = 1 / per_second
        self._credit = burst / per_second
        self.refill()

    def refill(self) -> None:
        self._due = float("-inf")

    async def wait(self) -> None:
        self._due = max(self._due, trio.current_time() - self._credit) + self._interval
        if self._due > trio.current_time():
            await trio.sleep_until(self._due)


async def side_by_side(works: Iterable[Callable[[], Awaitable[T]]], at_once: int = 4) -> list[T]:
    """The results, in the order of the works. The first error cancels the others, and is raised as it is."""
    results: dict[int, T] = {}
    errors: list[Exception] = []
    places = trio.Semaphore(at_once)

    async def perform(number: int, work: Callable[[], Awaitable[T]]) -> None:
        try:
            async with places:
                results[number] = await work()
        except Exception as error:
            errors.append(error)
            nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for number, work in enumerate(works):
            nursery.start_soon(perform, number, work)
    if errors:
        raise errors[0]
    return [results[number] for number in sorted(results)]


async def both(first: Callable[[], Awaitable[T]], second: Callable[[], Awaitable[U]]) -> tuple[T, U]:
    """`side_by_side` for two works whose results differ in type."""
    works: list[Callable[[], Awaitable[Any]]] = [first, second]
    one, other = await side_by_side(works)
    return one, other


async def first_of(works: Iterable[Callable[[], Awaitable[T]]]) -> T:
    """The result of the work that ends first. The others are cancelled."""
    results: list[T] = []

    async def perform(work: Callable[[], Awaitable[T]]) -> None:
        results.append(await work())
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for work in works:
            nursery.start_soon(perform, work)
    return results[0]


def next_multiple(seconds: float) -> float:
    """Tasks that all wait for it wake together."""
    return (trio.current_time() // seconds + 1) * seconds


log = logging.getLogger(__name__)

_HEALTHY_SECONDS = 600


async def keep_at(what: str, chore: Callable[[], Awaitable[object]]) -> None:
    """The one rule for background work: a failure is logged, and the work is started again, until it returns.

    An error would otherwise end the supervisor, and with it every run.
    """
    failures = 0
    while True:
        began = trio.current_time()
        try:
            await chore()
            return
        except Exception:
            failures = 1 if trio.current_time() - began > _HEALTHY_SECONDS else failures + 1
            log.exception("Failed to %s. The next try is in %g s.", what, backoff(failures))
        await trio.sleep(backoff(failures))
