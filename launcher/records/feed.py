"""What is happening now, for whoever is watching. Nothing here is stored, and no watcher can hold it up."""

from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from launcher.waiting import Signal

BACKLOG_BYTES = 4 << 20
"""A watcher that falls further behind loses the oldest notices."""


@dataclass(frozen=True)
class Notice:
    thread_id: int
    kind: str
    details: dict[str, Any]

    @property
    def size(self) -> int:
        return 500 + len(self.details.get("text", ""))


class Watcher:
    def __init__(self) -> None:
        self._notices: deque[Notice] = deque()
        self._size = 0
        self._arrived = Signal()

    def put(self, notice: Notice) -> None:
        self._notices.append(notice)
        self._size += notice.size
        while self._size > BACKLOG_BYTES:
            self._size -= self._notices.popleft().size
        self._arrived.fire()

    def copy_from(self, other: "Watcher") -> None:
        self._notices, self._size = other._notices.copy(), other._size

    def take(self) -> list[Notice]:
        notices, self._notices, self._size = self._notices, deque(), 0
        return list(notices)

    async def wait(self) -> None:
        await self._arrived.until(lambda: self._notices)


class Feed:
    def __init__(self) -> None:
        self._watchers: defaultdict[int | None, set[Watcher]] = defaultdict(set)
        self._turns: defaultdict[int, Watcher] = defaultdict(Watcher)

    def publish_in_turn(self, notice: Notice) -> None:
        """Until the turn ends, whoever begins to watch gets this too."""
        self._turns[notice.thread_id].put(notice)
        self._deliver(notice, notice.thread_id)

    def end_turn(self, thread_id: int) -> None:
        self._turns.pop(thread_id, None)

    def publish(self, notice: Notice) -> None:
        self._deliver(notice, notice.thread_id)
        self._deliver(notice, None)

    def watch_records(self) -> AbstractContextManager[Watcher]:
        """Every thread's news, without what is said during turns."""
        return self.watch(None)

    def _deliver(self, notice: Notice, to: int | None) -> None:
        for watcher in self._watchers.get(to, ()):
            watcher.put(notice)

    @contextmanager
    def watch(self, thread_id: int | None) -> Iterator[Watcher]:
        watcher = Watcher()
        if thread_id and thread_id in self._turns:
            watcher.copy_from(self._turns[thread_id])
        self._watchers[thread_id].add(watcher)
        try:
            yield watcher
        finally:
            self._watchers[thread_id].discard(watcher)
            if not self._watchers[thread_id]:
                del self._watchers[thread_id]
