"""A poll loop, and a writer that never blocks it."""

import os
import select
import time
from collections.abc import Callable

Callback = Callable[[], None]


class Loop:
    def __init__(self) -> None:
        self.readers: dict[int, Callback] = {}
        self.writers: dict[int, Callback] = {}
        self._timers: list[tuple[float, Callback]] = []

    def after(self, seconds: float, callback: Callback) -> None:
        self._timers.append((time.monotonic() + seconds, callback))
        self._timers.sort(key=lambda timer: timer[0])

    def close(self, descriptor: int) -> None:
        self.readers.pop(descriptor, None)
        self.writers.pop(descriptor, None)
        os.close(descriptor)

    def step(self) -> None:
        timeout = max(0.0, self._timers[0][0] - time.monotonic()) if self._timers else None
        # `select` would not do: inherited descriptors keep the supervisor's numbers, which may exceed its 1023.
        poll, tables = select.poll(), ((self.writers, select.POLLOUT), (self.readers, select.POLLIN))
        for descriptor in self.readers.keys() | self.writers.keys():
            poll.register(descriptor, sum(event for table, event in tables if descriptor in table))
        # Look up every callback before running any. One may close a descriptor, and another reuse its number.
        due = [
            (table, descriptor, table[descriptor])
            for descriptor, happened in poll.poll(timeout and timeout * 1000)
            for table, event in tables
            if descriptor in table and happened & (event | select.POLLHUP | select.POLLERR)
        ]
        for table, descriptor, callback in due:
            if table.get(descriptor) is callback:
                callback()
        while self._timers and self._timers[0][0] <= time.monotonic():
            self._timers.pop(0)[1]()


class Outbox:
    """Owns a descriptor and writes to it as fast as its reader reads. It closes quietly if the reader leaves."""

    def __init__(self, loop: Loop, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self._loop = loop
        self._descriptor: int | None = descriptor
        self._pending = bytearray()
        self._last = False

    def write(self, data: bytes, *, last: bool = False) -> None:
        self._pending += data
        self._last = last
        self._flush()

    def close(self) -> None:
        if self._descriptor is not None:
            self._loop.close(self._descriptor)
        self._descriptor = None
        self._pending.clear()

    def _flush(self) -> None:
        if self._descriptor is None:
            return self.close()
        try:
            del self._pending[: os.write(self._descriptor, self._pending)]
        except BlockingIOError:
            pass
        except ConnectionError:
            return self.close()
        if self._pending:
            self._loop.writers[self._descriptor] = self._flush
        elif self._last:
            self.close()
        else:
            self._loop.writers.pop(self._descriptor, None)
        return None
