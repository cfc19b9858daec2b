"""Changes of a thread's memory, each of which needs the thread to have no run for a moment."""

from functools import partial

from launcher.contract.failures import logged
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import HandoffFailed, InvalidRequest, NotFound, StorageFailed
from launcher.engine.runs.clear import current_session
from launcher.engine.runs.counts import Counts
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.runs.workspace_lock import WorkspaceLocks
from launcher.engine.scheduler import handoff
from launcher.engine.scheduler.machine import ThreadMachine
from launcher.engine.scheduler.scheduler import Actor, Scheduler
from launcher.engine.scheduler.states import Event, Phase
from launcher.records import Records
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.records.turns import TurnKind


class SessionChanges:
    def __init__(self, records: Records, scheduler: Scheduler, locks: WorkspaceLocks, counts: Counts) -> None:
        self._records = records
        self._scheduler = scheduler
        self._locks = locks
        self._counts = counts

    async def clear(self, thread: Thread) -> Session:
        """Returns the successor."""
        machine = self._scheduler.machine(thread)
        async with machine.one_change_at_a_time:
            if not machine.run:
                self._locks.check_free(thread.workspace)
            self._records.sessions.request_clear(self._records.sessions.default(self._records.threads.get(thread.id)))
            was_up = is_up(machine)
            async with machine.halted(Ending(Cause.SESSION_CHANGE)), self._locks.hold(thread.workspace, thread.name):
                successor = await current_session(self._records, self._counts, thread)
        await restart(machine, was_up)
        return successor

    async def hand_off(self, thread: Thread) -> Session:
        """Clear it once its agent has written a note, after the turn that is under way. Returns the successor."""
        async with self._scheduler.visit(thread) as run:
            end = await self._scheduler.take_turn(run, TurnKind.HANDOFF, partial(handoff.ask_for_note, self._records))
        if not (end and end.outcome is Outcome.ANSWERED):
            advice = "Try again, or clear it without --handoff."
            raise HandoffFailed(f"{handoff.failure(thread, end.text if end else run.ending)}. {advice}")
        successors = (each for each in self._records.sessions.of(thread) if each.predecessor == run.session.id)
        if successor := next(successors, None):
            return successor
        raise StorageFailed("The note is written, but the disk is full. The next run finishes the job.")

    def ask_to_hand_off(self, thread: Thread, by: Actor) -> None:
        """A stopped thread does it when it is next resumed."""
        with self._records.transaction():
            by.confirm()
            self._records.sessions.set_handing_off(self._records.sessions.default(thread), True)
        self._scheduler.machine(thread).handle(Event.NEWS)

    async def use(self, thread: Thread, name: str) -> None:
        """Make the session with this id or name the default."""
        machine = self._scheduler.machine(thread)
        async with machine.one_change_at_a_time:
            named = [each for each in self._records.sessions.of(thread) if name in (each.id, each.name)]
            if not named:
                advice = f"`mosaic sessions {thread.name}` lists them."
                raise NotFound(f"{thread.name} has no session {name[:80]!r}. {advice}")
            if (session := named[-1]).retired:
                raise InvalidRequest(f"The session {session.id} was cleared. Use its successor.")
            if session.default:
                return
            was_up = is_up(machine)
            async with machine.halted(Ending(Cause.SESSION_CHANGE)):
                self._records.sessions.make_default(thread, session)
        await restart(machine, was_up)


def is_up(machine: ThreadMachine) -> bool:
    return machine.state.phase is not Phase.ASLEEP


async def restart(machine: ThreadMachine, was_up: bool) -> None:
    """If the new run is refused, the change stands all the same, and the next message is told the cause."""
    if was_up and machine.state.active:
        with logged("start the thread again"):
            await machine.when_admitted(lambda: None)
