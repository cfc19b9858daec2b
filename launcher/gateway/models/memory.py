"""Bounds the memory that model requests take. Each is kept whole until it is answered, so that it can be sent again."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from launcher.system.waiting import Signal

MAX_BODY_BYTES = 64 << 20
MAX_BYTES_OF_ONE_RUN = 160 << 20
MAX_BYTES_OF_ALL_RUNS = 256 << 20


class RequestMemory:
    def __init__(self, size: int) -> None:
        self._free = size
        self._freed = Signal()

    @asynccontextmanager
    async def taken(self, size: int) -> AsyncIterator[Callable[[int], None]]:
        """A request takes at most half of what is free, so a few large ones do not keep the small ones waiting.

        The block gets a function by which it keeps only so many bytes, once it knows how many it needs.
        """

        def keep_only(needed: int) -> None:
            nonlocal size
            self._free, size = self._free + size - needed, needed
            self._freed.fire()

        await self._freed.until(lambda: 2 * size <= self._free)
        self._free -= size
        try:
            yield keep_only
        finally:
            keep_only(0)
