"""Wakes those who watch a thread. Nothing here is stored, and no watcher can hold anything up."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import trio

from launcher.system.waiting import Signal

BACKLOG_BYTES = 4 << 20
"""A watcher that falls further behind than this loses the oldest notices."""
_JOINED_CHARACTERS = 4000


@dataclass(frozen=True)
class Logged:
    """The event log has grown, and this is the id of the thread's newest event."""

    thread_id: int | None
    event_id: int


@dataclass(frozen=True)
class Moved:
    """Something about the thread has changed that is not stored, such as its phase."""

    thread_id: int


@dataclass(frozen=True)
class Output:
    """A piece of what a turn or a set-up puts out, in the form of the notification that clients get."""

    thread_id: int
    method: str
    params: dict[str, Any]


Notice = Logged | Moved | Output


def _size(notice: Notice) -> int:
    return 500 + (len(notice.params.get("text", "")) if isinstance(notice, Output) else 0)


class Watcher:
    def __init__(self) -> None:
        self.fell_behind = False
        """Whether notices were lost. The watcher's owner resets this once it has caught up."""
        self._notices: deque[Notice] = deque()
        self._size = 0
        self._arrived = Signal()

    def put(self, notice: Notice) -> None:
        self._notices.append(notice)
        self._size += _size(notice)
        while self._size > BACKLOG_BYTES:
            self._size -= _size(self._notices.popleft())
            self.fell_behind = True
        self._arrived.fire()

    def put_joined(self, output: Output) -> None:
        """Join a piece of text to the piece before it. Thousands of single words would push out a turn's tool calls."""
        last = self._notices[-1] if self._notices else None
        if (
            isinstance(last, Output)
            and last.method == output.method == "text"
            and last.params["step"] == output.params["step"]
            and len(last.params["text"]) < _JOINED_CHARACTERS
        ):
            self._size -= _size(self._notices.pop())
            output = replace(output, params=output.params | {"text": last.params["text"] + output.params["text"]})
        self.put(output)

    def copy_from(self, other: "Watcher") -> None:
        self._notices, self._size = other._notices.copy(), other._size

    def take(self) -> list[Notice]:
        notices, self._notices, self._size = self._notices, deque(), 0
        return list(notices)

    async def wait(self) -> None:
        await self._arrived.until(lambda: self._notices)

    async def next_burst(self, seconds: float = 0, deadline: float = math.inf) -> list[Notice]:
        """The one way to follow the log: look at the records, wait here, and look again.

        Changes come in bursts. This returns so many seconds after the first, or at the deadline, with all so far.
        """
        with trio.move_on_at(deadline):
            await self.wait()
            await trio.sleep(seconds)
        return self.take()


class Feed:
    def __init__(self) -> None:
        self._watchers: defaultdict[int | None, set[Watcher]] = defaultdict(set)
        self._output_so_far: defaultdict[int, Watcher] = defaultdict(Watcher)

    def publish(self, notice: Logged | Moved) -> None:
        for key in {notice.thread_id, None}:
            for watcher in self._watchers.get(key, ()):
                watcher.put(notice)

    def stream(self, output: Output) -> None:
        """Only the watchers of that one thread get output. Until `end_stream`, so does anyone who joins late."""
        self._output_so_far[output.thread_id].put_joined(output)
        for watcher in self._watchers.get(output.thread_id, ()):
            watcher.put(output)

    def end_stream(self, thread_id: int) -> None:
        self._output_so_far.pop(thread_id, None)

    @contextmanager
    def watch(self, *thread_ids: int) -> Iterator[Watcher]:
        """Watch these threads, or with none all threads. The first one's output so far comes at once."""
        watcher, keys = Watcher(), thread_ids or (None,)
        if keys[0] in self._output_so_far:
            watcher.copy_from(self._output_so_far[thread_ids[0]])
        for key in keys:
            self._watchers[key].add(watcher)
        try:
            yield watcher
        finally:
            for key in keys:
                self._watchers[key].discard(watcher)
                if not self._watchers[key]:
                    del self._watchers[key]
