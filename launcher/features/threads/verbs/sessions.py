"""Verbs on a thread's past: its sessions and its checkpoints."""

from dataclasses import dataclass

from adapters.protocol.orders import Compact
from launcher.contract import tools, views
from launcher.contract.outcomes import Outcome
from launcher.contract.params import Id, OnThread
from launcher.contract.refusal import AlreadyExists, CompactionFailed, InvalidRequest
from launcher.engine.runs.plan.mounts import working_directory
from launcher.engine.scheduler.access import actor_of, reach
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views, for_caller
from launcher.features.threads.create import NewThread
from launcher.features.threads.sessions import SessionChanges
from launcher.features.threads.undo import Undoer
from launcher.git.mirror.patches import DIFF_BYTES
from launcher.records import Records
from launcher.records.feed import Output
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


class Undo(OnThread, frozen=True):
    to: Id | None = None
    saved: Id | None = None
    before: Id | None = None


class Fork(OnThread, frozen=True):
    name: str
    at: Id | None = None
    model: str | None = None


class TurnDiff(OnThread, frozen=True):
    turn: Id
    stat: bool = False


@dataclass(frozen=True)
class SessionVerbs:
    records: Records
    scheduler: Scheduler
    changes: SessionChanges
    shown: Views
    undoer: Undoer

    @verb("session.list", Access.ANYONE, tool=tools.SESSIONS)
    async def list_sessions(self, call: Call, params: OnThread) -> list[dict[str, object]]:
        caller, threads = call.caller, self.records.threads
        if caller.agent:
            thread = reach(caller, threads, params.thread, also_own=True, also_any=caller.agent.role == "tester")
        else:
            thread = threads.named(params.thread)
        return [for_caller(caller, view) for view in await self.shown.sessions(thread)]

    @verb("session.new", Access.WRITE)
    async def new(self, call: Call, params: New) -> list[views.Session]:
        """Adds an empty session, which is not the default, and lists them all."""
        thread = self.records.threads.named(params.thread)
        check_name("session", params.name)
        if any(params.name in (session.name, session.id) for session in self.records.sessions.of(thread)):
            raise AlreadyExists(f"{thread.name} has a session named {params.name}. Choose another name.")
        self.records.sessions.add(thread, params.name, str(working_directory(thread)))
        return await self.shown.sessions(thread)

    @verb("session.use", Access.WRITE)
    async def use(self, call: Call, params: Use) -> list[views.Session]:
        """Makes the session with this id or name the default, restarting the run on it, and lists them all."""
        thread = self.records.threads.named(params.thread)
        await self.changes.use(thread, params.session)
        return await self.shown.sessions(thread)

    @verb("session.clear", Access.WRITE)
    async def clear(self, call: Call, params: OnThread) -> views.Session:
        """Retires the default session for an empty successor, which takes over the run and the queue."""
        thread = self.records.threads.named(params.thread)
        return await self.shown.session(thread, await self.changes.clear(thread))

    @verb("session.handoff", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def hand_off(self, call: Call, params: OnThread) -> views.Session:
        """Has the agent write a note, after the turn that is under way, and then clears. The successor gets the
        note with its first turn. If there is no note, nothing is cleared."""
        thread = self.records.threads.named(params.thread)
        return await self.shown.session(thread, await self.changes.hand_off(thread))

    @verb(None, Access.WRITE, tool=tools.HANDOFF)
    async def ask_to_hand_off(self, call: Call, params: OnThread) -> dict[str, object]:
        thread = reach(call.caller, self.records.threads, params.thread)
        self.changes.ask_to_hand_off(thread, actor_of(call, self.records.threads))
        return {"thread": thread.name, "handingOff": True}

    @verb("thread.compact", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def compact(self, call: Call, params: OnThread) -> views.Thread:
        """Has the harness compact, after the turn that is under way. Returns once that is counted."""
        thread = self.records.threads.named(params.thread)
        async with self.scheduler.visit(thread) as run:
            end = await self.scheduler.take_turn(run, TurnKind.COMPACT, lambda run: run.harness.work(Compact()))
            await run.harness.count.caught_up(COUNT_SECONDS)
        if not (end and end.outcome is Outcome.ANSWERED):
            raise CompactionFailed(f"{thread.name} did not compact: {end.text if end else run.ending}")
        return await self.shown.thread(thread)

    @verb("thread.undo", Access.WRITE, at_restart=AtRestart.PUT_OFF)
    async def undo(self, call: Call, params: Undo) -> views.Undone:
        """Puts files, commits and memory back to before the last turn, to the end of the turn `to`, to the start of
        the turn `before`, or to a state that an earlier undo has `saved`."""
        if [params.to, params.saved, params.before].count(None) < 2:
            raise InvalidRequest("Give only one turn or saved state to go to.")
        thread = self.records.threads.named(params.thread)
        undone = await self.undoer.undo(thread, params.to, params.saved, params.before)
        return {
            "turn": undone.target.last_turn,
            "saved": undone.saved.id,
            "session": await self.shown.session(thread, undone.session),
            "warnings": undone.warnings,
        }

    @verb("thread.fork", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def fork(self, call: Call, params: Fork) -> views.Thread:
        """Starts the thread `name` with this thread's files and memory, as they are or as the turn `at` left them.
        The two share their task and their budget."""

        async def show(output: Output) -> None:
            await call.notify(output.method, **output.params)

        thread = self.records.threads.named(params.thread)
        new = NewThread(
            params.name,
            thread.project,
            thread.role,
            thread.harness,
            params.model or thread.model,
            thread.source,
            effort=thread.effort,
            task=thread.task,
            budget=thread.budget,
            payer_id=self.records.spend.payer_behind(thread),
            allow_hosts=thread.hosts,
        )
        return await self.shown.thread(await self.undoer.fork(thread, new, params.at, call.note, show))

    @verb("turn.diff", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF)
    async def diff(self, call: Call, params: TurnDiff) -> views.Diff:
        """What one turn changed in the files, committed or not, and the commits that it made."""
        return await self.undoer.diff(self.records.threads.named(params.thread), params.turn, params.stat, DIFF_BYTES)
