"""Keeps one thread's runs coming for as long as something wants one. A thread at rest has no task."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from enum import Enum, auto

import trio

from adapters.reports import Finished, StateUnreadable
from launcher.bus import Bus
from launcher.bus.feed import Notice
from launcher.bus.messages import Message
from launcher.bus.rpc import as_refusal
from launcher.bus.threads import Standing, Thread
from launcher.config import Settings
from launcher.pulse import Pulse, backoff
from launcher.refusal import Code, Refusal
from launcher.runs.ending import Cause, Ending
from launcher.runs.run import Run
from launcher.runs.sequence import Sequence
from launcher.supervisor.budgets import exhausted
from launcher.supervisor.clearing import finish_clear
from launcher.supervisor.room import Room
from launcher.supervisor.setup import set_up
from launcher.supervisor.turns import take_turn, watch_unasked_turn

MAX_DEATHS = 5
HEALTHY_SECONDS = 60
"""A run that lives this long, or finishes a turn, ends a row of deaths."""


class Phase(Enum):
    RESTING = auto()
    RUNNING = auto()
    QUEUED = auto()
    """For room under `maxRunning`."""
    BLOCKED = auto()
    """Its last run was refused, and messages are waiting."""
    BACKING_OFF = auto()


class Keeper:
    def __init__(self, sequence: Sequence, settings: Settings, room: Room, tasks: trio.Nursery, thread_id: int) -> None:
        self.control = trio.Lock()
        """Held by whoever starts, stops or changes the thread."""
        self.phase = Phase.RESTING
        self.why: str | None = None
        self.run: Run | None = None
        self.changed = Pulse(also=lambda: sequence.bus.feed.publish(Notice(thread_id, "changed", {})))
        self.closed = False
        """The supervisor is shutting down."""
        self._id = thread_id
        self._bus: Bus = sequence.bus
        self._sequence = sequence
        self._settings = settings
        self._room = room
        self._tasks = tasks
        self._waiting = trio.CancelScope()
        self._halted = False
        self._holds = 0
        self._deaths = 0
        self._owner_waits = False
        """For the turn under way, whose failure will tell it of a death."""
        self._idle_since: float | None = None
        self._refusal: Refusal | None = None

    @property
    def thread(self) -> Thread:
        return self._bus.threads.get(self._id)

    @property
    def live(self) -> Run | None:
        return self.run if self.run and self.run.link and not self.run.ending else None

    @property
    def idle_since(self) -> float | None:
        return self._idle_since if self.live and not self.live.stirred and not self._holds else None

    @property
    def in_use(self) -> bool:
        return bool(self._holds or self._bus.messages.unread_count(self._id) or (self.run and self.run.stirred))

    @property
    def leaving(self) -> bool:
        return bool(self.run and self.run.ending)

    def sleep(self) -> None:
        if self.run:
            self.run.end(Ending(Cause.SLEEP))

    def poke(self) -> None:
        """There may be a message for it."""
        self._idle_since = None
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
            self._idle_since = None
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
        if not (self._bus.messages.unread_count(self._id) and (thread := self.thread).active):
            return False
        return not exhausted(self._bus, thread) or self._bus.messages.has_requests(thread)

    def _next_message(self, thread: Thread) -> Message | None:
        """Past a budget, requests fail and results wait."""
        message = self._bus.messages.next_for(thread)
        if message and (why := exhausted(self._bus, thread)):
            self._bus.messages.fail_queued_requests(thread, why)
            return None
        return message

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
                        return self._fail(f"its run died {MAX_DEATHS} times in a row, last because {ending}")
                    if self._deaths == 1 and not self._owner_waits:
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
        if self._bus.sessions.default(thread).clearing:  # It found the workspace busy.
            try:
                await finish_clear(self._sequence, thread)
            except Refusal as refusal:
                return None, refusal
        run = Run(self._bus, thread, self._bus.sessions.default(thread), self.changed)
        self._refusal, self._owner_waits = None, False
        try:
            with trio.CancelScope() as self._waiting:
                if self._room.full:  # Refuse now, before another thread is put to sleep for nothing.
                    self._sequence.locks.check_free(thread.workspace)
                    await self._sequence.planner.launch(thread, run.session)
                async with self._room.place(self, lambda: self._enter(Phase.QUEUED, "it waits for room (maxRunning)")):
                    self._waiting, self.run = trio.CancelScope(), run
                    self._enter(Phase.RUNNING)
                    await self._sequence.perform(run, self._attend)
        except Exception as error:
            return run.ending, as_refusal(error)
        finally:
            self.run = self._idle_since = None
        return run.ending, None

    async def _attend(self, run: Run) -> None:
        began, unreadable = trio.current_time(), 0
        while not run.ending:
            thread = self.thread
            if not thread.active and not self._holds:
                run.end(Ending(Cause.STOP))
            elif not thread.active or run.floor_taken:
                await self.changed.wait()
            elif thread.needs_setup:
                self._enter(Phase.RUNNING, "it runs its set-up")
                if problem := await set_up(self._bus, run):
                    self._fail(problem)
                self._enter(Phase.RUNNING)
            elif run.stirred:
                self._idle_since = None
                async with run.floor():
                    await watch_unasked_turn(self._bus, run)
            elif message := self._next_message(thread):
                self._idle_since = None
                if self._sequence.locks.was_replaced(thread.workspace, thread.name):
                    return run.end(Ending(Cause.WORKSPACE_REPLACED))
                async with run.floor():
                    self._owner_waits = message.sender.id == thread.owner_id
                    outcome = await take_turn(self._bus, run, message)
                    self._owner_waits &= outcome is None
                if isinstance(outcome, Finished):
                    self._deaths = 0
                unreadable = unreadable + 1 if isinstance(outcome, StateUnreadable) else 0
                if unreadable and self._bus.messages.is_queued(message):
                    with trio.move_on_after(backoff(unreadable)):
                        await self.changed.until(lambda: run.ending)
            elif not run.warmed:
                await run.warm()
            else:
                await self._idle()
        if trio.current_time() - began > HEALTHY_SECONDS:
            self._deaths = 0
        return None

    async def _idle(self) -> None:
        if self._holds:
            return await self.changed.wait()
        self._idle_since = self._idle_since or trio.current_time()
        self._room.changed.fire()
        with trio.move_on_at(self._idle_since + self._settings.config.idle_seconds):
            return await self.changed.wait()
        if self.idle_since is not None:  # Unless something came up in the same instant.
            self.sleep()
        return None

    def _tell_owner(self, text: str) -> None:
        if self.thread.owner_id:
            self._bus.eventually(lambda: self._bus.messages.remark(self.thread, text, ok=False, wake_owner=True))

    def _fail(self, why: str) -> None:
        def write() -> None:
            thread, messages = self.thread, self._bus.messages
            self._bus.threads.set_standing(thread, Standing.FAILED, why)
            self._bus.events.add(thread, None, "failed", detail=why)
            failed = messages.fail_queued_requests(thread, f"the thread failed: {why}")
            if all(message.sender.id != thread.owner_id for message in failed):
                messages.remark(thread, f"The thread failed: {why}", ok=False, wake_owner=True)

        self._bus.eventually(write)
