"""How the supervisor's end reaches the verbs that wait, and who takes over after it."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import trio

from launcher.contract.refusal import Unavailable


@dataclass(frozen=True)
class Successor:
    """The supervisor that takes this process over after a restart."""

    command: list[str]
    environment: Mapping[str, str]


class Lifetime:
    def __init__(self) -> None:
        self.ending = trio.Event()
        self.successor: Successor | None = None
        self._waits: set[trio.CancelScope] = set()
        self._over = False

    def dismiss_waiters(self) -> None:
        self._over = True
        for scope in self._waits:
            scope.cancel()

    async def unless_over(self, wait: Callable[[], Awaitable[object]]) -> None:
        """Wait, but tell the caller of a shutdown, which it could otherwise not tell from a crash."""
        if not self._over:
            with trio.CancelScope() as scope:
                self._waits.add(scope)
                try:
                    await wait()
                finally:
                    self._waits.discard(scope)
            return  # A caller who was dismissed looks once more, since the last run's end may have brought its answer.
        raise Unavailable("The supervisor was shut down.")
