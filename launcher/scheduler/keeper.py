"""Keeps one thread's runs coming for as long as something wants one. A thread at rest has no task."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from enum import Enum, auto

import trio

from launcher.config.settings import Settings
from launcher.contract.refusal import Code, Refusal
from launcher.records import Records
from launcher.records.feed import Notice
from launcher.records.threads import Standing, Thread
from launcher.rpc.dispatch import as_refusal
from launcher.runs.clearing import finish_clear
from launcher.runs.ending import Cause, Ending
from launcher.runs.run import Run
from launcher.runs.sequence import Sequence
from launcher.scheduler.attendant import Attendant
from launcher.scheduler.budgets import exhausted
from launcher.scheduler.slots import Slots
from launcher.waiting import Signal, backoff

MAX_DEATHS = 5


class Phase(Enum):
    RESTING = auto()
    RUNNING = auto()
    QUEUED = auto()
    """For room under `maxRunning`."""
    BLOCKED = auto()
    """Its last run was refused, and messages are waiting."""
    BACKING_OFF = auto()


class Keeper:
    def __init__(
        self, sequence: Sequence, settings: Settings, room: Slots, tasks: trio.Nursery, thread_id: int
    ) -> None:
        self.control = trio.Lock()
        """Held by whoever starts, stops or changes the thread."""
        self.phase = Phase.RESTING
        self.why: str | None = None
        self.run: Run | None = None
        self.changed = Signal(also=lambda: sequence.records.feed.publish(Notice(thread_id, "changed", {})))
        self.closed = False
        """The supervisor is shutting down."""
        self._id = thread_id
        self._records: Records = sequence.records
        self._sequence = sequence
        self._settings = settings
        self._room = room
        self._tasks = tasks
        self._waiting = trio.CancelScope()
        self._halted = False
        self._holds = 0
        self._deaths = 0
        self._attendant = Attendant(sequence, self, self._on_idle)
        """That of the latest run."""
        self._refusal: Refusal | None = None

    @property
    def thread(self) -> Thread:
        return self._records.threads.get(self._id)

    @property
    def live(self) -> Run | None:
        return self.run if self.run and self.run.link and not self.run.ending else None

    @property
    def idle_since(self) -> float | None:
        return self._attendant.idle_since if self.live and not self.live.stirred and not self._holds else None

    @property
    def is_held(self) -> bool:
        return self._holds > 0

    @property
    def in_use(self) -> bool:
        return bool(self._holds or self._records.messages.unread_count(self._id) or (self.run and self.run.stirred))

    @property
    def leaving(self) -> bool:
        return bool(self.run and self.run.ending)

    def sleep(self) -> None:
        if self.run:
            self.run.end(Ending(Cause.SLEEP))

    def poke(self) -> None:
        """There may be a message for it."""
        self._attendant.idle_since = None
        self.changed.fire()
        if self.phase is Phase.RESTING and not self._halted and not self.closed and self._has_work():
            self._begin()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps a run from going to sleep, and that of a stopped thread from ending."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            self._attendant.idle_since = None
            self.changed.fire()

    async def wake(self) -> None:
        """Returns once a run is ready, or is sure to come. Call it with `control`, while `held`."""
        self._refusal = None
        if not self.thread.active:
            self._deaths = 0
        if self.phase is Phase.BLOCKED:
            self._waiting.cancel()
        while not (self.live or self.phase in (Phase.QUEUED, Phase.BACKING_OFF)):
            if self._refusal:
                raise self._refusal
            if self.closed:
                raise Refusal(Code.UNAVAILABLE, "The supervisor is shutting down. Try again in a moment.")
            if self.phase is Phase.RESTING:
                self._begin()
            await self.changed.wait()

    @asynccontextmanager
    async def visit(self) -> AsyncIterator[Run]:
        """A live run, kept up for the block. A stopped thread stays stopped: it takes no messages meanwhile."""
        with self.held():
            async with self.control:
                await self.wake()
            await self.changed.until(lambda: self.live or self.phase in (Phase.RESTING, Phase.BLOCKED))
            if not (run := self.live):
                raise self._refusal or Refusal(Code.SANDBOX_FAILED, "The thread's run ended before it was ready.")
            with run.visit():
                yield run
        if not self._holds and run.link and not self.thread.active:
            await self.changed.until(lambda: self.run is not run or self._holds)

    @asynccontextmanager
    async def halted(self, ending: Ending) -> AsyncIterator[None]:
        """Ends the run. During the block its lock is free and no other starts. Call it with `control`."""
        self._halted = True
        try:
            self._waiting.cancel()
            if self.run:
                self.run.end(ending)
            await self.changed.until(lambda: self.phase is Phase.RESTING)
            yield
        finally:
            self._halted = False
            self.poke()

    def _has_work(self) -> bool:
        if not (self._records.messages.unread_count(self._id) and (thread := self.thread).active):
            return False
        return not exhausted(self._records, thread) or self._records.messages.has_requests(thread)

    def _enter(self, phase: Phase, why: str | None = None) -> None:
        self.phase, self.why = phase, why
        self.changed.fire()

    def _begin(self) -> None:
        self._enter(Phase.RUNNING)
        self._tasks.start_soon(self._keep)

    async def _keep(self) -> None:
        refusals = 0
        try:
            while not self._halted and not self.closed:
                self._enter(Phase.RUNNING)
                ending, self._refusal = await self._run_once()
                if self._halted or self.closed or not self.thread.active:
                    return None
                full_disk = self._refusal and self._refusal.code == Code.STORAGE_FAILED
                if ending and ending.is_death and not full_disk:
                    self._deaths += 1
                    if self._deaths >= MAX_DEATHS:
                        return self.fail(f"its run died {MAX_DEATHS} times in a row, last because {ending}")
                    if self._deaths == 1 and not self._attendant.owner_waits:
                        self._tell_owner(f"Its run died, and is being restarted: {ending}")
                    phase = Phase.BLOCKED if self._refusal else Phase.BACKING_OFF
                    await self._pause(phase, f"it restarts soon: {ending}", backoff(self._deaths))
                elif not self._has_work():
                    return None
                elif self._refusal:
                    refusals += 1
                    await self._pause(Phase.BLOCKED, self._refusal.message, min(10, backoff(refusals)))
        except Exception as error:  # One thread's trouble must not end the supervisor.
            self._refusal = as_refusal(error)
        finally:
            self._enter(Phase.RESTING)

    async def _pause(self, phase: Phase, why: str, seconds: float) -> None:
        self._enter(phase, why)
        with trio.CancelScope() as self._waiting:
            await trio.sleep(seconds)

    async def _run_once(self) -> tuple[Ending | None, Refusal | None]:
        thread = self.thread
        if self._records.sessions.default(thread).clearing:  # It found the workspace busy.
            try:
                await finish_clear(self._sequence, thread)
            except Refusal as refusal:
                return None, refusal
        run = Run(self._records, thread, self._records.sessions.default(thread), self.changed)
        self._refusal, self._attendant = None, Attendant(self._sequence, self, self._on_idle)
        try:
            with trio.CancelScope() as self._waiting:
                if self._room.full:  # Refuse now, before another thread is put to sleep for nothing.
                    self._sequence.locks.check_free(thread.workspace)
                    await self._sequence.planner.launch(thread, run.session)
                async with self._room.place(self, lambda: self._enter(Phase.QUEUED, "it waits for room (maxRunning)")):
                    self._waiting, self.run = trio.CancelScope(), run
                    self._enter(Phase.RUNNING)
                    await self._sequence.perform(run, self._attendant.attend)
        except Exception as error:
            return run.ending, as_refusal(error)
        finally:
            self.run = None
            if self._attendant.healthy:
                self._deaths = 0
        return run.ending, None

    def _on_idle(self) -> float:
        self._room.changed.fire()
        return self._settings.config.idle_seconds

    def _tell_owner(self, text: str) -> None:
        if self.thread.owner_id:
            self._records.eventually(
                lambda: self._records.messages.remark(self.thread, text, ok=False, wake_owner=True)
            )

    def fail(self, why: str) -> None:
        def write() -> None:
            thread, messages = self.thread, self._records.messages
            self._records.threads.set_standing(thread, Standing.FAILED, why)
            self._records.events.add(thread, None, "failed", detail=why)
            failed = messages.fail_queued_requests(thread, f"the thread failed: {why}")
            if all(message.sender.id != thread.owner_id for message in failed):
                messages.remark(thread, f"The thread failed: {why}", ok=False, wake_owner=True)

        self._records.eventually(write)
