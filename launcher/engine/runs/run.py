"""A run while it lives: what is known of it, and how it is ended."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Protocol

import trio

from launcher.config.hosts import HostPort
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import Refusal, SandboxFailed
from launcher.engine.runs.disk_limit import DiskWatch
from launcher.engine.runs.ending import SANDBOX_VANISHED, Cause, Ending, over_limit
from launcher.engine.runs.link import GRACE_SECONDS, Link
from launcher.engine.runs.plan.planner import RunPlan
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.system.waiting import Signal


class RunListener(Protocol):
    """Whoever decides what the run does: its thread's state machine."""

    changed: Signal
    """The run fires this at each of its changes."""

    def run_is_ready(self) -> None: ...

    def run_is_ending(self, ending: Ending) -> None: ...

    def run_has_news(self) -> None:
        """The harness has begun a turn by itself."""

    def awaits_restart(self) -> bool:
        """Whether the supervisor is about to restart, and wants the turn parked."""

    def over_budget(self) -> str | None:
        """Why the thread may spend no more, if it may not."""


class Run:
    # `supervise_run` sets these before the run is ready.
    id: int
    session: Session
    plan: RunPlan

    def __init__(self, thread: Thread, listener: RunListener) -> None:
        self.thread = thread
        self.listener = listener
        self.changed = listener.changed
        self.link: Link | None = None
        """Set from when the runner is ready until it is gone."""
        self.ending: Ending | None = None
        self.status: int | None = None
        """How the harness ended."""
        self.disk = DiskWatch()
        """Has no limit until the run is planned."""
        self.users = 0
        """How many commands, beside the harness, are using the sandbox."""
        self.denied: dict[HostPort, HostPort] = {}
        """Each host that the sandbox was denied, and the entry of `allowHosts` that would admit it."""
        self.syncing = trio.Lock()
        """Two imports into the clone would meet each other's git locks, so each holds this."""
        self.scope = trio.CancelScope()
        """Cancelling this ends a run whose runner is not up yet, or does not obey."""
        self._tasks: trio.Nursery | None = None

    def end(self, ending: Ending) -> None:
        """Ask the run to end. The first reason given stands."""
        if self.ending:
            return
        self.ending = ending
        if self.link:
            self.link.channel.hang_up()
            if ending.cause is Cause.DISK_FULL:  # It would go on writing for as long as it was given to end.
                self.link.sandbox.kill()
        self.scope.relative_deadline = GRACE_SECONDS if self.link else 0
        self.listener.run_is_ending(ending)

    def fail(self, error: Exception) -> None:
        refusal = as_refusal(error)
        cause = Cause.START_FAILED if isinstance(refusal, SandboxFailed) else Cause.ERROR
        self.end(Ending(cause, refusal.message, refusal, getattr(refusal, "traceback", None)))

    def end_if_over_limit(self) -> bool:
        if self.link and (breach := self.link.guard.recorded_breach()):
            self.end(over_limit(breach, self.link.guard.limits))
            return True
        return False

    def runner_is_gone(self) -> None:
        self.end_if_over_limit()
        self.end(SANDBOX_VANISHED)

    def live_link(self) -> Link:
        if self.ending or not self.link:
            raise self.ended_refusal()
        return self.link

    def ended_refusal(self) -> Refusal:
        return SandboxFailed(f"The sandbox ended: {self.ending}.")

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """The run's limits are watched closely during the block, as they are during a turn."""
        self.users += 1
        self.changed.fire()
        try:
            yield
        finally:
            self.users -= 1

    def start_soon(self, work: Callable[[], Awaitable[None]]) -> None:
        """Start a task that uses the live run. It has to return once the link is gone, and the run waits for that."""

        async def guarded() -> None:
            try:
                await work()
            except Exception as error:
                self.fail(error)

        assert self._tasks
        self._tasks.start_soon(guarded)

    @asynccontextmanager
    async def connected(self, link: Link) -> AsyncIterator[None]:
        """The run is up during the block, which lasts until its runner is gone."""
        async with trio.open_nursery() as self._tasks:
            self.link = link
            try:
                self.listener.run_is_ready()
                yield
            except Exception as error:
                self.fail(error)
            finally:
                self.runner_is_gone()
                self.link = None
                self.changed.fire()
