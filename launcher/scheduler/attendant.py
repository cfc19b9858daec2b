"""Gives one run its work, in order: the set-up, then each message. Ends the run when there is none."""

from collections.abc import Callable
from typing import Protocol

import trio

from adapters.reports import Finished, StateUnreadable
from launcher.jobs.setup import set_up
from launcher.records.messages import Message
from launcher.records.threads import Thread
from launcher.runs.ending import Cause, Ending
from launcher.runs.run import Run
from launcher.runs.sequence import Sequence
from launcher.scheduler.budgets import exhausted
from launcher.scheduler.turns import take_turn, watch_unasked_turn
from launcher.waiting import Signal, backoff

HEALTHY_SECONDS = 60


class Employer(Protocol):
    changed: Signal

    @property
    def thread(self) -> Thread: ...

    @property
    def is_held(self) -> bool: ...

    def fail(self, why: str) -> None: ...


class Attendant:
    def __init__(self, sequence: Sequence, keeper: Employer, on_idle: Callable[[], float]) -> None:
        """`on_idle` returns how many seconds the run may stay idle."""
        self.idle_since: float | None = None
        self.healthy = False
        """The run finished a turn, or lived for a while, which ends a row of deaths."""
        self.owner_waits = False
        """For the turn under way, whose failure will tell it of a death."""
        self._records = sequence.records
        self._locks = sequence.locks
        self._keeper = keeper
        self._on_idle = on_idle
        self._unreadable = 0

    async def attend(self, run: Run) -> None:
        keeper, began = self._keeper, trio.current_time()
        while not run.ending:
            thread = keeper.thread
            if not thread.active and not keeper.is_held:
                run.end(Ending(Cause.STOP))
            elif not thread.active or run.floor_taken:
                await keeper.changed.wait()
            elif thread.needs_setup:
                if problem := await set_up(self._records, run):
                    keeper.fail(problem)
            elif run.stirred:
                self.idle_since = None
                async with run.floor():
                    await watch_unasked_turn(self._records, run)
            elif message := self._next_message(thread):
                await self._deliver(run, thread, message)
            elif not run.warmed:
                await run.warm()
            elif keeper.is_held:
                await keeper.changed.wait()
            else:
                await self._idle(run)
        self.healthy |= trio.current_time() - began > HEALTHY_SECONDS

    def _next_message(self, thread: Thread) -> Message | None:
        """Past a budget, requests fail and results wait."""
        message = self._records.messages.next_for(thread)
        if message and (why := exhausted(self._records, thread)):
            self._records.messages.fail_queued_requests(thread, why)
            return None
        return message

    async def _deliver(self, run: Run, thread: Thread, message: Message) -> None:
        self.idle_since = None
        if self._locks.was_replaced(thread.workspace, thread.name):
            run.end(Ending(Cause.WORKSPACE_REPLACED))
            return
        async with run.floor():
            self.owner_waits = message.sender.id == thread.owner_id
            outcome = await take_turn(self._records, run, message)
            self.owner_waits &= outcome is None
        self.healthy |= isinstance(outcome, Finished)
        self._unreadable = self._unreadable + 1 if isinstance(outcome, StateUnreadable) else 0
        if self._unreadable and self._records.messages.is_queued(message):
            with trio.move_on_after(backoff(self._unreadable)):
                await self._keeper.changed.until(lambda: run.ending)

    async def _idle(self, run: Run) -> None:
        self.idle_since = self.idle_since or trio.current_time()
        with trio.move_on_at(self.idle_since + self._on_idle()) as patience:
            await self._keeper.changed.wait()
        # Unless something came up in the same instant.
        if patience.cancelled_caught and self.idle_since and not (run.stirred or self._keeper.is_held):
            run.end(Ending(Cause.SLEEP))
