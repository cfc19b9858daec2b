"""Runs long work in a Python thread without slowing the event loop.

The loop lets go of Python's global lock at each system call and each step of SQLite, hundreds of times in a turn. A
thread that is busy takes the lock every time, and the loop then has to wait for it. So the thread rests instead
while the loop has work.
"""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

import trio

T = TypeVar("T")

# However busy the loop is, the thread works for the first of these after each rest of the second.
_WORK_SECONDS = 0.0005
_REST_SECONDS = 0.005


async def run_giving_way(work: Callable[[Callable[[], None]], T]) -> T:
    """`work` is given a function, which it has to call several times in each millisecond."""
    watch = _LoopWatch()
    trio.lowlevel.add_instrument(watch)
    try:
        return await trio.to_thread.run_sync(work, watch.give_way)
    finally:
        trio.lowlevel.remove_instrument(watch)


class _LoopWatch(trio.abc.Instrument):
    def __init__(self) -> None:
        self._is_idle = threading.Event()
        self._works_until = 0.0

    def before_io_wait(self, timeout: float) -> None:
        if timeout:
            self._is_idle.set()

    def after_io_wait(self, timeout: float) -> None:
        self._is_idle.clear()

    def give_way(self) -> None:
        if self._is_idle.is_set() or time.monotonic() < self._works_until:
            return
        if not self._is_idle.wait(_REST_SECONDS):
            self._works_until = time.monotonic() + _WORK_SECONDS
