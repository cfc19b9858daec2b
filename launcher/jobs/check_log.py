"""A check's log while it runs."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager

from launcher.records.feed import Output, Watcher
from launcher.runs.sandbox_command import Tail

LOG_BYTES = 32 << 10


class CheckLog:
    """Keeps the end of the output, and passes all of it on to those who watch."""

    def __init__(self, thread_id: int) -> None:
        self._thread_id = thread_id
        self._watchers: list[Watcher] = []
        self.clear()

    def clear(self) -> None:
        self._tail = Tail(LOG_BYTES)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._line_is_open = False

    def __call__(self, data: bytes) -> None:
        self._tail(data)
        self._line_is_open = not data.endswith(b"\n")
        output = self._notice(self._decoder.decode(data))
        for watcher in self._watchers:
            watcher.put(output)

    def say(self, text: str) -> None:
        """Add a line of Mosaic's own."""
        self(b"\n" * self._line_is_open + f"mosaic: {text}\n".encode(errors="replace"))

    @contextmanager
    def shown_to(self, watcher: Watcher) -> Iterator[None]:
        """One who joins late gets what is kept so far."""
        if so_far := str(self):
            watcher.put(self._notice(so_far + "\n" * (not self._line_is_open)))
        self._watchers.append(watcher)
        try:
            yield
        finally:
            self._watchers.remove(watcher)

    def __str__(self) -> str:
        return str(self._tail)

    def _notice(self, text: str) -> Output:
        return Output(self._thread_id, "progress", {"text": text})
