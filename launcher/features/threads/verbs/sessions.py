"""Verbs on a thread's sessions."""

from adapters.protocol.orders import Compact
from launcher.contract import tools, views
from launcher.contract.outcomes import Outcome
from launcher.contract.params import OnThread
from launcher.contract.refusal import AlreadyExists, CompactionFailed
from launcher.engine.runs.plan.mounts import working_directory
from launcher.engine.scheduler.access import actor_of, reach
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views, for_caller
from launcher.features.threads.sessions import SessionChanges
from launcher.records import Records
from launcher.records.threads import check_name
from launcher.records.turns import TurnKind
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb

COUNT_SECONDS = 30


class New(OnThread, frozen=True):
    name: str


class Use(OnThread, frozen=True):
    session: str


class SessionVerbs:
    def __init__(self, records: Records, scheduler: Scheduler, changes: SessionChanges, shown: Views) -> None:
        self._records = records
        self._changes = changes
        self._scheduler = scheduler
        self._views = shown

    @verb("session.list", Access.ANYONE, tool=tools.SESSIONS)
    async def list_sessions(self, call: Call, params: OnThread) -> list[dict[str, object]]:
        caller, threads = call.caller, self._records.threads
        if caller.agent:
            thread = reach(caller, threads, params.thread, also_own=True, also_any=caller.agent.role == "tester")
        else:
            thread = threads.named(params.thread)
        return [for_caller(caller, view) for view in await self._views.sessions(thread)]

    @verb("session.new", Access.WRITE)
    async def new(self, call: Call, params: New) -> list[views.Session]:
        """Adds an empty session, which is not the default, and lists them all."""
        thread = self._records.threads.named(params.thread)
        check_name("session", params.name)
        if any(params.name in (session.name, session.id) for session in self._records.sessions.of(thread)):
            raise AlreadyExists(f"{thread.name} has a session named {params.name}. Choose another name.")
        self._records.sessions.add(thread, params.name, str(working_directory(thread)))
        return await self._views.sessions(thread)

    @verb("session.use", Access.WRITE)
    async def use(self, call: Call, params: Use) -> list[views.Session]:
        """Makes the session with this id or name the default, restarting the run on it, and lists them all."""
        thread = self._records.threads.named(params.thread)
        await self._changes.use(thread, params.session)
        return await self._views.sessions(thread)

    @verb("session.clear", Access.WRITE)
    async def clear(self, call: Call, params: OnThread) -> views.Session:
        """Retires the default session for an empty successor, which takes over the run and the queue."""
        thread = self._records.threads.named(params.thread)
        return await self._views.session(thread, await self._changes.clear(thread))

    @verb("session.handoff", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def hand_off(self, call: Call, params: OnThread) -> views.Session:
        """Has the agent write a note, after the turn that is under way, and then clears. The successor gets the
        note with its first turn. If there is no note, nothing is cleared."""
        thread = self._records.threads.named(params.thread)
        return await self._views.session(thread, await self._changes.hand_off(thread))

    @verb(None, Access.WRITE, tool=tools.HANDOFF)
    async def ask_to_hand_off(self, call: Call, params: OnThread) -> dict[str, object]:
        thread = reach(call.caller, self._records.threads, params.thread)
        self._changes.ask_to_hand_off(thread, actor_of(call, self._records.threads))
        return {"thread": thread.name, "handingOff": True}

    @verb("thread.compact", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def compact(self, call: Call, params: OnThread) -> views.Thread:
        """Has the harness compact, after the turn that is under way. Returns once that is counted."""
        thread = self._records.threads.named(params.thread)
        async with self._scheduler.visit(thread) as run:
            end = await self._scheduler.take_turn(run, TurnKind.COMPACT, lambda run: run.harness.work(Compact()))
            await run.harness.count.caught_up(COUNT_SECONDS)
        if not (end and end.outcome is Outcome.ANSWERED):
            raise CompactionFailed(f"{thread.name} did not compact: {end.text if end else run.ending}")
        return await self._views.thread(thread)
