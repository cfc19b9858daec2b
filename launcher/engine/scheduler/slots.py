"""`maxRunning`: decides which threads get a sandbox when there are not enough for all. No I/O."""

from collections.abc import Callable
from enum import Enum, auto


class SlotUse(Enum):
    NONE = auto()
    ASKED = auto()
    QUEUED = auto()
    """The thread has asked for a slot, and knows that it has to wait."""
    HELD = auto()
    OFFERED = auto()
    """The thread is idle, and gives its slot up if another one wants it."""
    LEAVING = auto()
    """The thread's run is ending, so its slot is about to be free."""


class Decision(Enum):
    GRANTED = auto()
    DENIED = auto()
    """The thread has to wait until a busy one is done."""
    WANTED = auto()
    """The thread should go to sleep, to make room."""


class Slots:
    """Slots go first come, first served. The threads that have been idle longest make room."""

    def __init__(self, capacity: Callable[[], int], tell: Callable[[int, Decision], None]) -> None:
        self._capacity = capacity
        self._tell = tell
        self._line: dict[int, SlotUse] = {}
        """The threads that wait, by their ids, in the order in which they asked."""
        self._holders: dict[int, SlotUse] = {}
        """The threads that have a slot, in the order in which their use of it last changed."""
        self._telling = False

    @property
    def full(self) -> bool:
        return len(self._holders) + len(self._line) >= self._capacity()

    def report(self, thread: int, use: SlotUse) -> None:
        """Record what a thread now wants of a slot, or does with it."""
        if use is (self._holders.get(thread) or self._line.get(thread) or SlotUse.NONE):
            return
        self._holders.pop(thread, None)
        if use in (SlotUse.ASKED, SlotUse.QUEUED):
            self._line[thread] = use
        else:
            self._line.pop(thread, None)
            if use is not SlotUse.NONE:
                self._holders[thread] = use
        self.reconsider()

    def reconsider(self) -> None:
        """Make every decision that is due. A thread that is told one may report again from inside this call."""
        if self._telling:
            return
        self._telling = True
        try:
            while decided := self._decide():
                self._tell(*decided)
        finally:
            self._telling = False

    def _decide(self) -> tuple[int, Decision] | None:
        free = self._capacity() - len(self._holders)
        if free > 0 and self._line:
            del self._line[first := next(iter(self._line))]
            self._holders[first] = SlotUse.HELD
            return first, Decision.GRANTED
        if len(self._line) <= free:
            return None
        free_soon = free + sum(use is SlotUse.LEAVING for use in self._holders.values())
        if len(self._line) > free_soon:
            for thread, use in self._holders.items():
                if use is SlotUse.OFFERED:
                    self._holders[thread] = SlotUse.LEAVING
                    return thread, Decision.WANTED
        for thread, use in list(self._line.items())[max(0, free_soon) :]:
            if use is SlotUse.ASKED:
                self._line[thread] = SlotUse.QUEUED
                return thread, Decision.DENIED
        return None
