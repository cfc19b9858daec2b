"""Drives one thread through the table in `states.py`: feeds it events, and carries out its effects.

Events are handled one at a time, and no step waits. An event that comes up during a step is handled after it. A
thread that is asleep has no task.
"""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TypeVar

import trio

from launcher.config.settings import LiveSettings
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.jobs import Jobs
from launcher.jobs.setup import set_up
from launcher.records import Records
from launcher.records.feed import Moved
from launcher.records.threads import Thread
from launcher.runs.ending import Cause, Ending
from launcher.runs.run import Run
from launcher.scheduler.callers import Callers
from launcher.scheduler.deaths import mark_failed, tell_owner_of_death
from launcher.scheduler.slots import Slots
from launcher.scheduler.states import MAX_DEATHS, UP, Effect, Event, Phase, State, slot_use, step, timer_seconds
from launcher.scheduler.turns import DueTurn, TurnQueue
from launcher.waiting import Signal

T = TypeVar("T")

HEALTHY_SECONDS = 60
"""A run that lives this long makes earlier deaths count no more."""

SLEEP = Ending(Cause.SLEEP)


@dataclass(frozen=True)
class Runtime:
    """How runs are carried out. Tests of the scheduler put a scripted runtime here."""

    supervise: Callable[[Run], Awaitable[None]]
    check_plan: Callable[[Thread], None]
    """Refuses if the thread's run could not start now."""
    workspace_was_replaced: Callable[[Thread], bool]


@dataclass(frozen=True)
class Surroundings:
    """What all threads' machines share."""

    settings: LiveSettings
    records: Records
    runtime: Runtime
    jobs: Jobs
    slots: Slots
    tasks: trio.Nursery


class ThreadMachine:
    def __init__(self, thread: Thread, around: Surroundings) -> None:
        self.state = State(active=thread.active)
        self.run: Run | None = None
        self.setback: Ending | None = None
        """Why its last run died or was refused."""
        self.closed: Refusal | None = None
        """What every caller is told once the thread is removed, or the supervisor shuts down."""
        self.activity = 0
        """This grows with each caller and each turn, so that anyone can tell whether the thread was used meanwhile."""
        self.changed = Signal()
        self.one_change_at_a_time = trio.Lock()
        """Clearing, switching sessions and removing take turns under this. Nothing else waits for it."""
        self.turns = TurnQueue(around.records)
        self._id = thread.id
        self._around = around
        self._callers = Callers(lambda: self.handle(Event.WAKE))
        self._events: deque[tuple[Event, Ending | None]] = deque()
        self._stepping = self._wants_to_look = False
        self._due: DueTurn | None = None
        self._timer = trio.CancelScope()
        self._ready_at: float | None = None

    @property
    def live_run(self) -> Run | None:
        return self.run if self.state.phase in UP and self.run and not self.run.ending else None

    @property
    def why(self) -> str | None:
        """What the thread is waiting for, in words."""
        return {
            Phase.QUEUED: "it waits for room (maxRunning)",
            Phase.PREPARING: "it runs its set-up",
            Phase.ENDING: "its run is ending",
            Phase.BACKOFF: f"it restarts soon: {self.setback}",
            Phase.BLOCKED: str(self.setback),
        }.get(self.state.phase)

    # What callers ask of it

    async def when_admitted(self, action: Callable[[], T], *, needs_live_run: bool = False) -> T:
        """Wake the thread, and call `action` once a run is up or is sure to be tried. Refuses if none can start."""
        if self.closed:
            raise self.closed
        self.activity += 1
        return await self._callers.wait(action, needs_live_run)

    @contextmanager
    def kept_awake(self) -> Iterator[None]:
        self.handle(Event.VISIT)
        try:
            yield
        finally:
            self.handle(Event.LEAVE)

    @asynccontextmanager
    async def halted(self, ending: Ending) -> AsyncIterator[None]:
        """End the run. During the block its workspace lock is free, and no other run starts."""
        self.handle(Event.HALT, ending)
        try:
            await self.changed.until(lambda: self.state.phase is Phase.HALTED)
            yield
        finally:
            self.handle(Event.RELEASE)

    def close(self, ending: Ending, refusal: Refusal) -> None:
        """Halt the thread for good, and refuse its callers from now on."""
        self.closed = refusal
        self._callers.refuse(refusal)
        self.handle(Event.HALT, ending)

    # What its run reports

    def run_is_ready(self) -> None:
        self._ready_at = trio.current_time()
        self.handle(Event.RUN_READY)

    def run_is_ending(self, ending: Ending) -> None:
        self.handle(Event.RUN_ENDING, ending)

    def run_has_news(self) -> None:
        self.handle(Event.NEWS)

    # The loop

    def handle(self, event: Event, ending: Ending | None = None) -> None:
        """`ending` goes with an event that ends a run or tells of an end, and says why."""
        self._events.append((event, ending))
        if self._stepping:
            return
        self._stepping, before = True, self.state.phase
        try:
            while self._events:
                self._step(*self._events.popleft())
                # Looking comes last, so that what is found is still true when it is acted on.
                if not self._events and self._wants_to_look:
                    self._wants_to_look = False
                    self._events.append((self._look_for_work(), None))
                if not self._events:
                    self._around.slots.report(self._id, slot_use(self.state))
        finally:
            self._stepping = False
        self.changed.fire()
        if self.state.phase is not before or ending:
            self._around.records.feed.publish(Moved(self._id))

    def _step(self, event: Event, ending: Ending | None) -> None:
        before = self.state.phase
        self.state, effects = step(self.state, event)
        if self.state.phase is not before:
            self._timer.cancel()
        if event in (Event.RUN_DIED, Event.START_FAILED, Event.RUN_REFUSED):
            self.setback = ending
        for effect in effects:
            try:
                self._carry_out(effect, ending)
            except Exception as error:  # One thread's trouble, such as a full disk, must not reach any other.
                refusal = as_refusal(error)
                if self.run:
                    self.run.fail(refusal)
                else:
                    self.handle(Event.RUN_REFUSED, _refused(refusal))

    def _carry_out(self, effect: Effect, ending: Ending | None) -> None:
        around, run = self._around, self.run
        match effect:
            case Effect.LOOK_FOR_WORK:
                self._wants_to_look = True
            case Effect.ADMIT_CALLERS:
                self._callers.admit(run_is_live=self.live_run is not None)
            case Effect.REFUSE_CALLERS if ending and ending.refusal:
                self._callers.refuse(ending.refusal)
            case Effect.CHECK_PLAN if around.slots.full:
                around.runtime.check_plan(around.records.threads.get(self._id))
            case Effect.START_RUN:
                self.run, self._ready_at = Run(around.records.threads.get(self._id), self), None
                self.turns.unanswered = None
                around.tasks.start_soon(self._supervise, self.run)
            case Effect.END_RUN if run:
                run.end(ending or Ending(Cause.STOP))
            case Effect.CANCEL_JOBS if run:
                around.jobs.cancel_owned_by(self._id, Refusal(Code.CANCELLED, f"Given up, because {run.ending}."))
            case Effect.RUN_SETUP if run:
                run.start_soon(lambda: self._set_up(run))
            case Effect.START_HARNESS if run and not run.harness.is_started:
                run.start_soon(run.harness.start)
            case Effect.BEGIN_TURN if run and self._due:
                due, self._due = self._due, None
                if due.message and around.runtime.workspace_was_replaced(run.thread):
                    run.end(Ending(Cause.WORKSPACE_REPLACED))
                else:
                    self.activity += 1
                    self.turns.begin(run, due, self.handle)
            case Effect.INTERRUPT_TURN if run:
                run.harness.interrupt()
            case Effect.START_TIMER:
                self._timer.cancel()
                seconds = timer_seconds(self.state, around.settings.current.config.idle_seconds)
                self._timer = trio.CancelScope()
                around.tasks.start_soon(self._ring, self._timer, trio.current_time() + seconds)
            case Effect.TELL_OWNER:
                tell_owner_of_death(around.records, self._id, str(ending), self.turns.unanswered)
            case Effect.MARK_FAILED:
                died = f"its run died {MAX_DEATHS} times in a row, last because " * (run is None)
                mark_failed(around.records, self._id, f"{died}{ending}")

    def _look_for_work(self) -> Event:
        if self._callers:
            return Event.WAKE
        try:
            thread = self._around.records.threads.get(self._id)
            if self.state.active and thread.needs_setup:
                return Event.SETUP_DUE
            self._due = self.turns.due(thread, self.live_run, takes_messages=self.state.active)
        except Refusal:  # The database cannot be read. The next caller is told so.
            return Event.NOTHING_DUE
        return Event.TURN_DUE if self._due else Event.NOTHING_DUE

    # The effects that take time, each of which reports back with an event

    async def _ring(self, timer: trio.CancelScope, deadline: float) -> None:
        with timer:
            await trio.sleep_until(deadline)
        if not timer.cancel_called:  # It may have been cancelled in the instant in which it ran out.
            self.handle(Event.TIMER, SLEEP)

    async def _set_up(self, run: Run) -> None:
        if problem := await set_up(self._around.jobs, self._around.records, run):
            self.handle(Event.SETUP_FAILED, Ending(Cause.ERROR, problem))
        else:
            self.handle(Event.SETUP_DONE)

    async def _supervise(self, run: Run) -> None:
        refusal = None
        try:
            await self._around.runtime.supervise(run)
        except Exception as error:
            refusal = as_refusal(error)
        self.run, ending = None, run.ending
        if self._ready_at is not None and trio.current_time() - self._ready_at > HEALTHY_SECONDS:
            self.handle(Event.RUN_LASTED)
        if ending is None:
            assert refusal
            self.handle(Event.RUN_REFUSED, _refused(refusal))
        elif not ending.is_death:
            self.handle(Event.RUN_ENDED, ending)
        elif not ending.refusal:
            self.handle(Event.RUN_DIED, ending)
        else:  # A full disk is no fault of the thread's.
            self.handle(Event.RUN_REFUSED if ending.refusal.code == Code.STORAGE_FAILED else Event.START_FAILED, ending)


def _refused(refusal: Refusal) -> Ending:
    return Ending(Cause.START_FAILED, refusal.message, refusal)
