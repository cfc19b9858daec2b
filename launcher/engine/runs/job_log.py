"""The log of a check, a set-up or a preparation while it runs."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from launcher.contract.text import split_off_open_escape, without_escapes
from launcher.engine.runs.sandbox_command import Tail

LOG_BYTES = 32 << 10


class JobLog:
    """Keeps the end of the output, and passes all of it on to those who watch. Colour codes are dropped."""

    def __init__(self, size: int = LOG_BYTES) -> None:
        self._size = size
        self._watchers: list[Callable[[str], None]] = []
        self.clear()

    def clear(self) -> None:
        self._tail = Tail(self._size)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._open_escape = ""
        self._line_is_open = False

    def __call__(self, data: bytes) -> None:
        text, self._open_escape = split_off_open_escape(self._open_escape + self._decoder.decode(data))
        if not (text := without_escapes(text)):
            return
        self._tail(text.encode())
        self._line_is_open = not text.endswith("\n")
        for watcher in self._watchers:
            watcher(text)

    def say(self, text: str) -> None:
        """Add a line of Mosaic's own."""
        self._open_escape = ""
        if self._line_is_open:
            self(b"\n")
        self(f"mosaic: {text}\n".encode(errors="replace"))

    @contextmanager
    def shown_to(self, watcher: Callable[[str], None]) -> Iterator[None]:
        """One who joins late gets what is kept so far."""
        if so_far := str(self):
            watcher(so_far if self._line_is_open else f"{so_far}\n")
        self._watchers.append(watcher)
        try:
            yield
        finally:
            self._watchers.remove(watcher)

    def __str__(self) -> str:
        return str(self._tail)
