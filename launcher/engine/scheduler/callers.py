"""The callers who wait for a thread's run before they may go on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import trio

from launcher.contract.failures import as_refusal
from launcher.contract.refusal import Refusal

T = TypeVar("T")


@dataclass(eq=False)
class _Caller:
    action: Callable[[], object]
    needs_live_run: bool
    done: trio.Event = field(default_factory=trio.Event)
    result: Any = None
    refusal: Refusal | None = None


class Callers:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._waiting: list[_Caller] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    async def wait(self, action: Callable[[], T], needs_live_run: bool) -> T:
        """Wake the thread, and return what `action` gives once the caller is admitted.

        The action is called at the moment of admission, and not by the caller's task. So callers act in the order
        in which they came, and nothing can change between a check that the action makes and its write.
        """
        self._waiting.append(caller := _Caller(action, needs_live_run))
        try:
            self._wake()
            if not caller.done.is_set():
                await caller.done.wait()
        finally:
            if caller in self._waiting:
                self._waiting.remove(caller)
        if caller.refusal:
            raise caller.refusal
        result: T = caller.result
        return result

    def admit(self, run_is_live: bool) -> None:
        for caller in [each for each in self._waiting if run_is_live or not each.needs_live_run]:
            self._waiting.remove(caller)
            try:
                caller.result = caller.action()
            except Exception as error:
                caller.refusal = as_refusal(error)
            caller.done.set()

    def refuse(self, refusal: Refusal) -> None:
        refused, self._waiting = self._waiting, []
        for caller in refused:
            caller.refusal = refusal
            caller.done.set()
