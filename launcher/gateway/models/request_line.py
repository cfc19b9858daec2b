"""The line in which a provider's requests wait, first come first served, for its pause and for `maxConcurrent`."""

import random
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import trio

from launcher.gateway.models.errors import Trouble
from launcher.gateway.models.pause import Pause
from launcher.system import clock, waiting

LOOK_SECONDS = 1
"""A request that waits looks this often whether it has waited too long, or its turn can be parked."""


class Attempt:
    """One try of one request, which tells the gate how it went."""

    def __init__(self, pause: Pause, changed: waiting.Signal) -> None:
        self.was_answered = False
        self._pause = pause
        self._changed = changed
        self._round = pause.sent(clock.wall_time())

    def answered(self) -> bool:
        """Returns whether this shows that the provider is back."""
        self.was_answered = True
        self._changed.fire()
        return self._pause.answered(self._round)

    def failed(self, trouble: Trouble) -> None:
        self._pause.failed(self._round, trouble, clock.wall_time(), random.random())
        self._changed.fire()


class RequestLine:
    def __init__(self) -> None:
        self.pause = Pause()
        self._line: list[object] = []
        self._changed = waiting.Signal()

    def lift(self) -> None:
        self.pause.lift()
        self._changed.fire()

    @asynccontextmanager
    async def attempt(self, most_in_flight: int | None, still_waiting: Callable[[], None]) -> AsyncIterator[Attempt]:
        """Wait for the right to send. `still_waiting` is called meanwhile, and may raise to give up."""
        self._line.append(place := object())
        try:
            while not (self._line[0] is place and self.pause.may_send(clock.wall_time(), most_in_flight)):
                still_waiting()
                remaining = self.pause.until - clock.wall_time()
                with trio.move_on_after(min(LOOK_SECONDS, remaining) if remaining > 0 else LOOK_SECONDS):
                    await self._changed.wait()
            attempt = Attempt(self.pause, self._changed)
        finally:
            self._line.remove(place)
            self._changed.fire()
        try:
            yield attempt
        finally:
            self.pause.ended(attempt.was_answered)
            self._changed.fire()
