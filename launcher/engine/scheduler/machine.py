"""Drives one thread through the table in `states.py`: feeds it events, and carries out its effects.

Events are handled one at a time, and no step waits. An event that comes up during a step is handled after it. A
thread that is asleep has no task.
"""

from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import CalledOff, NotFound, Refusal, StorageError, StorageFailed
from launcher.engine.clones.checkpoints import Checkpointer
from launcher.engine.clones.prepare import Preparations
from launcher.engine.clones.setup import set_up
from launcher.engine.jobs import Jobs
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.runs.turn.harness import AgentRun
from launcher.engine.scheduler.callers import Callers
from launcher.engine.scheduler.deaths import mark_failed, tell_owner_of_death
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.slots import Slots
from launcher.engine.scheduler.states import MAX_DEATHS, UP, Effect, Event, Phase, State, slot_use, step, timer_seconds
from launcher.engine.scheduler.turns import DueTurn, TurnQueue
from launcher.records import Records
from launcher.records.feed import Moved
from launcher.records.threads import Thread
from launcher.records.turns import TurnKind
from launcher.system.waiting import Signal

T = TypeVar("T")

HEALTHY_SECONDS = 60
"""A run that lives this long makes earlier deaths count no more."""

ROOM_SECONDS = 1.0
"""How often a turn that waits for room on the disk looks again."""

SLEEP = Ending(Cause.SLEEP)


@dataclass(frozen=True)
class Runtime:
    """How runs are carried out. Tests of the scheduler put a scripted runtime here."""

    supervise: Callable[[AgentRun], Awaitable[None]]
    check_plan: Callable[[Thread], Callable[[], Awaitable[object]] | None]
    """Refuses if the thread's run could not start now. Returns the rest of the check, if that takes time."""
    workspace_was_replaced: Callable[[Thread], bool]
    lift_pause: Callable[[str], None]
    """Lets requests to the provider of this name be tried again now."""
    checkpointer: Checkpointer | None = None
    lack_of_room: Callable[[], str | None] = lambda: None
    """Says why the disk is too full for a new turn, if it is."""
    preparations: Preparations | None = None


@dataclass
class Holds:
    count: int = 0
    """How many restarts are waiting. Meanwhile no message gets a turn, and turns under way are parked."""


@dataclass(frozen=True)
class SchedulerParts:
    """What all threads' machines share."""

    settings: LiveSettings
    records: Records
    runtime: Runtime
    jobs: Jobs
    slots: Slots
    tasks: trio.Nursery
    holds: Holds = field(default_factory=Holds)


class ThreadMachine:
    def __init__(self, thread: Thread, parts: SchedulerParts) -> None:
        self.state = State(active=thread.active)
        self.run: AgentRun | None = None
        self.last_failure: Ending | None = None
        """Why its last run died or was refused."""
        self.setup_failure: Refusal | None = None
        self.closed: Refusal | None = None
        """What every caller is told once the thread is removed, or the supervisor shuts down."""
        self.activity = 0
        """This grows when a turn or a visit begins or ends, so it tells whether the workspace may have changed."""
        self.changed = Signal()
        self.one_change_at_a_time = trio.Lock()
        """Clearing, switching sessions and removing take turns under this. Nothing else waits for it."""
        self.turns = TurnQueue(parts.records, parts.runtime.checkpointer)
        self._id = thread.id
        self._parts = parts
        self._callers = Callers(lambda: self.handle(Event.WAKE))
        self._events: deque[tuple[Event, Ending | None]] = deque()
        self._stepping = self._wants_to_look = False
        self._due: DueTurn | None = None
        self._paused_for: float | None = None
        self._phase_task = trio.CancelScope()
        """This lies around the phase's timer or check, and is cancelled when the phase changes."""
        self._ready_at: float | None = None

    @property
    def live_run(self) -> AgentRun | None:
        return self.run if self.state.phase in UP and self.run and not self.run.ending else None

    @property
    def why(self) -> str | None:
        """What the thread is waiting for, in words."""
        return {
            Phase.QUEUED: "it waits for room (maxRunning)",
            Phase.PREPARING: "it runs its set-up",
            Phase.ENDING: "its sandbox is ending",
            Phase.BACKOFF: f"it restarts soon: {self.last_failure}",
            Phase.BLOCKED: str(self.last_failure),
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

    # What its run reports and asks

    def run_is_ready(self) -> None:
        self._ready_at = trio.current_time()
        self.handle(Event.RUN_READY)

    def run_is_ending(self, ending: Ending) -> None:
        self.handle(Event.RUN_ENDING, ending)

    def run_has_news(self) -> None:
        self.handle(Event.NEWS)

    def awaits_restart(self) -> bool:
        return self._parts.holds.count > 0

    def over_budget(self) -> str | None:
        return exhausted(self._parts.records, self._parts.records.threads.get(self._id))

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
                    self._parts.slots.report(self._id, slot_use(self.state))
        finally:
            self._stepping = False
        if (waits := self.state.phase is Phase.QUEUED) != (before is Phase.QUEUED):
            records = self._parts.records
            records.eventually(partial(records.history.note_slot_wait, self._id, waits, now()))
        self.changed.fire()
        if self.state.phase is not before or ending:
            self._parts.records.feed.publish(Moved(self._id))

    def _step(self, event: Event, ending: Ending | None) -> None:
        before = self.state.phase
        self.state, effects = step(self.state, event)
        if self.state.phase is not before:
            self._phase_task.cancel()
            self.activity += Phase.BUSY in (before, self.state.phase)
        if event is not Event.PAUSE_DUE:
            self._paused_for = None
        if event in (Event.RUN_DIED, Event.START_FAILED, Event.RUN_REFUSED):
            self.last_failure = ending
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
        parts, run = self._parts, self.run
        match effect:
            case Effect.LOOK_FOR_WORK:
                self._wants_to_look = True
            case Effect.ADMIT_CALLERS:
                self._callers.admit(run_is_live=self.live_run is not None)
            case Effect.REFUSE_CALLERS if ending and ending.refusal:
                self._callers.refuse(ending.refusal)
            case Effect.CHECK_PLAN:
                if parts.slots.full and (rest := parts.runtime.check_plan(parts.records.threads.get(self._id))):
                    self._phase_task = trio.CancelScope()
                    parts.tasks.start_soon(self._finish_check, self._phase_task, rest)
                else:
                    self.handle(Event.PLAN_CHECKED)
            case Effect.START_RUN:
                self.run, self._ready_at = AgentRun(parts.records.threads.get(self._id), self), None
                self.turns.unanswered = None
                parts.tasks.start_soon(self._supervise, self.run)
            case Effect.END_RUN if run and not ending and self.state.active and (why := parts.runtime.lack_of_room()):
                run.end(Ending(Cause.PARKED, why))
            case Effect.END_RUN if run:
                run.end(ending or Ending(Cause.PARKED if self.state.active else Cause.STOP))
            case Effect.CANCEL_JOBS if run:
                parts.jobs.cancel_owned_by(self._id, CalledOff(f"Given up, because {run.ending}."))
            case Effect.RUN_SETUP if run:
                run.start_soon(lambda: self._set_up(run))
            case Effect.START_HARNESS if run and not run.users and self._has_old_model(run):
                run.end(Ending(Cause.MODEL_CHANGE))
            case Effect.START_HARNESS if run and not run.harness.is_started:
                run.start_soon(run.harness.start)
            case Effect.BEGIN_TURN if run and self._due:
                due, self._due = self._due, None
                if due.message and parts.runtime.workspace_was_replaced(run.thread):
                    run.end(Ending(Cause.WORKSPACE_REPLACED))
                elif not (due.is_awaited or due.kind is TurnKind.UNASKED) and self._has_old_model(run):
                    run.end(Ending(Cause.MODEL_CHANGE))
                else:
                    self.turns.begin(run, due, self.handle)
            case Effect.INTERRUPT_TURN if run:
                run.harness.interrupt()
            case Effect.START_TIMER:
                self._phase_task.cancel()
                seconds = timer_seconds(self.state, parts.settings.current.config.idle_seconds, self._paused_for)
                self._phase_task = trio.CancelScope()
                parts.tasks.start_soon(self._ring, self._phase_task, trio.current_time() + seconds)
            case Effect.TELL_OWNER:
                tell_owner_of_death(parts.records, self._id, str(ending), self.turns.unanswered)
            case Effect.MARK_FAILED:
                why = str(ending) if run else f"its sandbox died {MAX_DEATHS} times in a row, last because {ending}"
                mark_failed(parts.records, self._id, why)

    def _has_old_model(self, run: AgentRun) -> bool:
        """A run's harness, gateway and key are all set up for one model and effort, so a change needs a new run."""
        thread = self._parts.records.threads.get(self._id)
        return (thread.model, thread.effort) != (run.thread.model, run.thread.effort)

    def _look_for_work(self) -> Event:
        if self._callers:
            return Event.WAKE
        try:
            thread = self._parts.records.threads.get(self._id)
            if self.state.active and thread.needs_setup:
                return Event.SETUP_DUE
            due = self.turns.due(thread, self.live_run, takes_messages=self.state.active and not self.awaits_restart())
        except (StorageError, NotFound):  # The database cannot be read. The next caller is told so.
            return Event.NOTHING_DUE
        is_new_work = isinstance(due, DueTurn) and not (due.is_awaited or due.kind is TurnKind.UNASKED)
        if is_new_work and self._parts.runtime.lack_of_room():
            due = ROOM_SECONDS
        if isinstance(due, float):
            self._paused_for = due
            return Event.PAUSE_DUE
        self._due = due
        return Event.TURN_DUE if due else Event.NOTHING_DUE

    # The effects that take time, each of which reports back with an event

    async def _ring(self, timer: trio.CancelScope, deadline: float) -> None:
        with timer:
            await trio.sleep_until(deadline)
        if not timer.cancel_called:  # It may have been cancelled in the instant in which it ran out.
            self.handle(Event.TIMER, SLEEP)

    async def _finish_check(self, scope: trio.CancelScope, rest: Callable[[], Awaitable[object]]) -> None:
        ending = None
        with scope:
            try:
                await rest()
            except Exception as error:
                ending = _refused(as_refusal(error))
        if not scope.cancel_called:
            self.handle(Event.RUN_REFUSED if ending else Event.PLAN_CHECKED, ending)

    async def _set_up(self, run: AgentRun) -> None:
        parts = self._parts
        project = parts.settings.current.config.project(run.thread.project)
        self.setup_failure = await set_up(parts.jobs, parts.records, parts.runtime.preparations, project, run)
        if self.setup_failure:
            self.handle(Event.SETUP_FAILED, Ending(Cause.ERROR, str(self.setup_failure)))
        else:
            self.handle(Event.SETUP_DONE)

    async def _supervise(self, run: AgentRun) -> None:
        refusal = None
        try:
            await self._parts.runtime.supervise(run)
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
        elif isinstance(ending.refusal, StorageFailed):  # A full disk is no fault of the thread's.
            self.handle(Event.RUN_REFUSED, ending)
        else:
            self.handle(Event.START_FAILED if ending.refusal and self._ready_at is None else Event.RUN_DIED, ending)


def _refused(refusal: Refusal) -> Ending:
    return Ending(Cause.ERROR, refusal.message, refusal)
