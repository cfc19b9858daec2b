"""What verbs may ask of threads. Each method changes the records, and tells the thread's state machine."""

from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

import trio

from launcher.config.load import LiveSettings
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import (
    AlreadyExists,
    CalledOff,
    LimitReached,
    NotFound,
    Refusal,
    StorageError,
    Unavailable,
)
from launcher.contract.views import ThreadState
from launcher.engine.jobs import Jobs
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.runs.turn.harness import AgentRun
from launcher.engine.runs.turn.open_turn import TurnEnd
from launcher.engine.runs.turn.steer import obstacle
from launcher.engine.scheduler.continuation import ask_to_go_on, who_waited
from launcher.engine.scheduler.limits import check_may_send, exhausted
from launcher.engine.scheduler.machine import SLEEP, Runtime, SchedulerParts, ThreadMachine
from launcher.engine.scheduler.slots import Decision, Slots
from launcher.engine.scheduler.states import SHOWN_AS, Event, Phase
from launcher.engine.scheduler.turns import Work
from launcher.records import Records
from launcher.records.feed import Moved
from launcher.records.messages import Message, check_text
from launcher.records.threads import Standing, Thread
from launcher.records.turns import Turn, TurnKind
from launcher.records.waits import Reason
from launcher.system import clock
from launcher.system.disk import no_room

_SLOT_EVENTS = {
    Decision.GRANTED: Event.SLOT_GRANTED,
    Decision.DENIED: Event.SLOT_DENIED,
    Decision.WANTED: Event.SLOT_WANTED,
}


@dataclass(frozen=True)
class Actor:
    """Who asks for a change."""

    thread: Thread | None = None
    """The agent's thread, or None for a person."""
    confirm: Callable[[], None] = lambda: None
    """This is called inside the change's transaction, and may refuse it."""


PERSON = Actor()


@dataclass(frozen=True)
class Status:
    state: ThreadState
    why: str | None = None
    pid: int | None = None
    turn_started: str | None = None


class Scheduler:
    def __init__(
        self, settings: LiveSettings, records: Records, runtime: Runtime, jobs: Jobs, tasks: trio.Nursery
    ) -> None:
        self._records = records
        self._jobs = jobs
        self._slots = Slots(lambda: settings.current.config.max_running, self._pass_on)
        self._parts = SchedulerParts(settings, records, runtime, jobs, self._slots, tasks)
        self._machines: dict[int, ThreadMachine] = {}
        self._closed: Refusal | None = None

    def open(self) -> None:
        """From now on a message wakes its thread. So does the work that an earlier supervisor left."""
        self._records.messages.on_queued = self._records.waits.on_due = self._bring_news
        self.reconsider(*self._records.threads.all())

    def reconsider(self, *threads: Thread) -> None:
        """A budget or the config has changed, so these threads, and those that wait for a slot, may now go on."""
        self._slots.reconsider()
        for thread in threads:
            machine = self.machine(thread)
            machine.handle(Event.WAKE if machine.state.phase is Phase.BLOCKED else Event.NEWS)
            self._records.feed.publish(Moved(thread.id))  # Its view may differ under new settings.

    async def shut_down(self) -> None:
        """End every run and every job. The threads stay active, so a message wakes them under the next supervisor."""
        self._closed = Unavailable("The supervisor is shutting down. Try again in a moment.")
        # Those that wait for a slot go first. They would otherwise be given the slots of the others.
        for machine in sorted(self._machines.values(), key=lambda machine: machine.run is not None):
            machine.close(Ending(Cause.SHUTDOWN), self._closed)
        await self._jobs.close(self._closed)
        for machine in list(self._machines.values()):
            await machine.changed.until(lambda: machine.run is None)  # noqa: B023
        with suppress(StorageError):  # This is the last chance for what a full disk has held back.
            self._records.database.urgently(lambda: None)

    @contextmanager
    def holding_turns(self) -> Iterator[None]:
        """During the block messages are accepted but get no turn, and turns are parked at their next model request."""
        self._parts.holds.count += 1
        try:
            yield
        finally:
            self._parts.holds.count -= 1
            with suppress(StorageError):  # The database cannot be read.
                self.reconsider(*self._records.threads.all())

    def hold_for_good(self) -> None:
        self._parts.holds.count += 1

    def in_turns(self) -> list[str]:
        """The names of the threads that have a turn under way."""
        return [each.run.thread.name for each in self._machines.values() if each.run and each.state.phase is Phase.BUSY]

    def at_work(self) -> list[str]:
        """What a shutdown would now cut off, in words."""
        kinds = {Phase.BUSY: "turn", Phase.PREPARING: "set-up"}
        working = ((each.run, kinds.get(each.state.phase)) for each in self._machines.values())
        unwritten = self._records.database.unwritten_answers()
        return [
            *(f"the {kind} of {run.thread.name}" for run, kind in working if run and kind),
            *(f"room on the disk for an answer of {answer['thread']}" for answer in unwritten),
        ]

    def machine(self, thread: Thread) -> ThreadMachine:
        """This is for the rest of this package. Verbs use the methods below."""
        return self._machine(thread.id)

    def forget(self, thread: Thread) -> None:
        self._machines.pop(thread.id).close(Ending(Cause.STOP), NotFound("The thread was removed."))

    def status(self, thread: Thread) -> Status:
        machine = self._machines.get(thread.id)
        phase, run = (machine.state.phase, machine.run) if machine else (Phase.ASLEEP, None)
        link, turn = (run.link, run.harness.turn) if run and run.link else (None, None)
        state, why = SHOWN_AS[phase], machine.why if machine else None
        if self._parts.holds.count and phase in (Phase.ASLEEP, Phase.IDLE):
            why = "it waits for the supervisor's restart" if self._records.messages.next_for(thread) else None
        if phase is Phase.ENDING:
            state = "busy" if turn else "idle" if link else "starting"
        if not (machine.state.active if machine else thread.active):
            state, why = "failed" if thread.standing is Standing.FAILED else "stopped", thread.why
        return Status(state, why, link.sandbox.pid if link else None, turn.record.began if turn else None)

    def has_work(self, thread: Thread) -> bool:
        """Whether it is in a turn, or has a request to answer."""
        return self._records.messages.has_requests(thread) or self.status(thread).state == "busy"

    def activity(self, thread: Thread) -> int:
        return self.machine(thread).activity

    async def send(
        self,
        thread: Thread,
        text: str,
        by: Actor = PERSON,
        key: str | None = None,
        *,
        now: bool = False,
        images: Mapping[str, str] = {},
    ) -> int:
        """Start the thread's run if none is up, and then queue the request. A refusal queues nothing.

        With `now` it goes to the front of the queue, from where a turn that can be steered takes it.
        """

        def check() -> int | None:
            if earlier := self._records.messages.with_key(key):
                if earlier.recipient.id != thread.id:
                    raise AlreadyExists(f"That key was used for a message to {earlier.recipient.name}.")
                return earlier.id
            if by.thread:
                check_may_send(self._records, by.thread, self._records.threads.get(thread.id))
            return None

        def queue() -> int:
            with self._records.transaction():
                if earlier := check():  # Waking takes time, in which a person may have revoked launches.
                    return earlier
                by.confirm()
                self._activate(thread)
                self._records.threads.set_cut_off(thread, None)
                request = self._records.messages.request(by.thread, thread, text, key)
                self._records.messages.set_delivery(request, now, images)
                return request

        check_text(text)
        return check() or await self.machine(thread).when_admitted(queue)

    def instruct(self, thread: Thread, text: str, continues: int | None = None) -> int:
        """Queue a request of Mosaic's own, in the caller's transaction. If no run can start, it waits in the queue."""
        with self._records.transaction():
            self._activate(thread)
            self._records.threads.set_cut_off(thread, None)
            return self._records.messages.instruct(thread, text, continues)

    def why_not_steered(self, thread: Thread, request: int) -> str | None:
        """A note for whoever has just sent a request with `now`, if it goes into no turn that was under way."""
        machine, message = self.machine(thread), self._records.messages.get(request)
        if self._records.steers.leader_of(message) or self._records.messages.result_of(message):
            return None
        has_own_turn = machine.turns.unanswered == message
        turn = machine.live_run.live_turn if machine.live_run and not has_own_turn else None
        why = obstacle(self._records, thread, turn)
        if why and not has_own_turn and self._records.messages.is_held(message):
            why = "it waits for an answer to its question first"
        return why and f"The message went to the front of {thread.name}'s queue, because {why}."

    async def resume(self, thread: Thread) -> None:
        """A thread that waits for its provider tries again now."""
        self._try_provider_again(thread)
        await self.machine(thread).when_admitted(lambda: self._activate(thread))

    async def continue_turn(self, thread: Thread, choose: Callable[[Records, Thread], Turn | None]) -> bool:
        """Have the thread go on with the turn that `choose` finds. Returns False if it finds none."""
        if not choose(self._records, thread):
            return False
        if why := exhausted(self._records, thread):
            raise LimitReached(f"{why}.")
        self._try_provider_again(thread)
        return await self.machine(thread).when_admitted(lambda: self.go_on(thread, choose))

    def go_on(self, thread: Thread, choose: Callable[[Records, Thread], Turn | None]) -> bool:
        """The same, in the caller's transaction. If no run can start, the request waits in the queue."""
        records = self._records
        with records.transaction():
            current = records.threads.get(thread.id)
            if not ((turn := choose(records, current)) and turn.message):  # Another call may have been quicker.
                return False
            self._activate(current)
            if not records.messages.is_queued(records.messages.get(turn.message)):
                ask_to_go_on(records, current, turn)
        return True

    async def follow_up(self, thread: Thread, text: str) -> int:
        """Queue a request of the person's, whose answer goes to whoever waited for that of the last turn."""
        records = self._records

        def queue() -> int:
            with records.transaction():
                self._activate(current := records.threads.get(thread.id))
                records.threads.set_cut_off(current, None)
                sender = who_waited(records, records.turns.last_with_message(current))
                return records.messages.request(sender, current, text)

        return await self.machine(thread).when_admitted(queue)

    async def stop(self, thread: Thread, by: Actor = PERSON) -> None:
        """Returns once the run has ended and the workspace lock is free."""
        machine = self.machine(thread)
        refusal = CalledOff(f"{thread.name} was stopped before its sandbox was ready.")

        def write() -> None:
            # A person's stop stands, so that the owner cannot undo it by stopping the thread and resuming it.
            by_person = not by.thread or self._records.threads.get(thread.id).standing is Standing.STOPPED_BY_HUMAN
            standing = Standing.STOPPED_BY_HUMAN if by_person else Standing.STOPPED_BY_OWNER
            self._records.threads.set_standing(thread, standing)
            self._records.messages.fail_queued_requests(thread, str(Ending(Cause.STOP)))

        if by.thread:
            with self._records.transaction():
                by.confirm()
                write()
        else:  # A person can stop a thread on a full disk too, since it may be the one that is filling it.
            self._records.eventually(write)
        run = machine.run
        machine.handle(Event.STOP, Ending(Cause.STOP, refusal=refusal))
        await machine.changed.until(lambda: run is None or machine.run is not run)

    async def interrupt(self, thread: Thread) -> None:
        """Returns once the harness has given up its turn, or its run has ended."""
        machine = self.machine(thread)
        if (run := machine.live_run) and (turn := run.harness.turn) and turn.record.kind is not TurnKind.TERMINAL:
            machine.handle(Event.INTERRUPT)
            await machine.changed.until(
                lambda: machine.run is not run or (run.harness.turn is not turn and not run.ending)
            )
        elif (wait := self._records.waits.of(thread.id)) and wait.message and wait.reason is not Reason.GAVE_UP:
            await self._interrupt_parked(thread, self._records.messages.get(wait.message))
        else:
            for question in self._records.questions.open(thread.id):
                await self._interrupt_parked(thread, self._records.messages.get(question.message))

    async def cancel(self, request: Message) -> None:
        """Take a request off its queue, or interrupt its turn."""
        with self._records.transaction():
            if not request.recipient.id or self._records.messages.result_of(request):
                return
            thread = self._records.threads.get(request.recipient.id)
            if self._records.messages.is_queued(request):
                # A steer that a turn has heard cannot be taken back alone, even if that turn is now set aside.
                joined = self._records.steers.leader_of(request)
                self._take_off_queue(thread, self._records.messages.get(joined or request.id))
                return
        if leader := self._records.steers.leader_of(request):
            self._records.steers.withdraw(request)
        if (under_way := self.machine(thread).turns.unanswered) and under_way.id == (leader or request.id):
            await self.interrupt(thread)

    def kept_awake(self, thread: Thread) -> AbstractContextManager[None]:
        """During the block the thread's run does not go to sleep. None is started for it."""
        return self.machine(thread).kept_awake()

    @asynccontextmanager
    async def visit(self, thread: Thread) -> AsyncIterator[AgentRun]:
        """A live run, which stays up for the block. A stopped thread stays stopped, and takes no messages."""
        machine = self.machine(thread)
        with machine.kept_awake():
            run = await machine.when_admitted(lambda: machine.run, needs_live_run=True)
            assert run
            try:
                with run.in_use():
                    yield run
            finally:
                machine.activity += 1
        if run.ending:  # The last visitor of a stopped thread finds its workspace free afterwards.
            await machine.changed.until(lambda: machine.run is not run)

    async def take_turn(self, run: AgentRun, kind: TurnKind, work: Work) -> TurnEnd | None:
        """During a visit, have a turn after the one under way. Once begun, it goes on even if the caller leaves."""
        machine = self.machine(run.thread)
        if why := self._parts.runtime.lack_of_room():
            raise no_room("turn", why)
        return await machine.turns.take(run, kind, work, lambda: machine.handle(Event.NEWS))

    def _take_off_queue(self, thread: Thread, message: Message) -> None:
        was_parked = (earlier := self._records.turns.continued_by(thread, message)) and earlier.message == message.id
        why = "interrupted" if was_parked else "interrupted before it began"
        self._records.messages.answer(thread, message, Outcome.INTERRUPTED, why)
        self._records.database.once_committed(lambda: self._bring_news(thread.id))

    async def _interrupt_parked(self, thread: Thread, message: Message) -> None:
        machine = self.machine(thread)
        await machine.changed.until(lambda: machine.state.phase is not Phase.ENDING)  # It may be parking just now.
        if self._records.messages.is_queued(message):
            self._take_off_queue(thread, message)

    def _try_provider_again(self, thread: Thread) -> None:
        if wait := self._records.waits.of(thread.id):
            self._parts.runtime.lift_pause(wait.provider)
            self._records.waits.cut_short(thread.id, clock.wall_time())

    def _bring_news(self, thread_id: int) -> None:
        self._machine(thread_id).handle(Event.NEWS)

    def _activate(self, thread: Thread) -> None:
        with self._records.transaction():
            if not self._records.threads.get(thread.id).active:
                self._records.threads.set_standing(thread, Standing.ACTIVE)
                self._records.database.once_committed(lambda: self.machine(thread).handle(Event.ACTIVATE))

    def _machine(self, thread_id: int) -> ThreadMachine:
        if thread_id not in self._machines:
            machine = self._machines[thread_id] = ThreadMachine(self._records.threads.get(thread_id), self._parts)
            if self._closed:
                machine.close(Ending(Cause.SHUTDOWN), self._closed)
        return self._machines[thread_id]

    def _pass_on(self, thread_id: int, decision: Decision) -> None:
        self._machines[thread_id].handle(_SLOT_EVENTS[decision], SLEEP if decision is Decision.WANTED else None)
