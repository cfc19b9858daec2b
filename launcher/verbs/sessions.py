"""Verbs on a thread's sessions."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import trio

from adapters.orders import Compact
from adapters.reports import Finished
from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.records.threads import Thread, check_name
from launcher.rpc.access import Access, reach
from launcher.rpc.dispatch import Call, verb
from launcher.runs.clearing import finish_clear
from launcher.runs.ending import Cause, Ending
from launcher.runs.mounts import working_directory
from launcher.runs.sequence import Sequence
from launcher.scheduler.keeper import Phase
from launcher.scheduler.scheduler import Scheduler
from launcher.verbs.params import OnThread
from launcher.verbs.views import Views, for_caller

COUNT_SECONDS = 30


class New(OnThread, frozen=True):
    name: str


class Use(OnThread, frozen=True):
    session: str


class SessionVerbs:
    def __init__(self, sequence: Sequence, scheduler: Scheduler, shown: Views) -> None:
        self._sequence = sequence
        self._records = sequence.records
        self._scheduler = scheduler
        self._views = shown

    @verb("session.list", Access.ANYONE, tool="sessions")
    async def list_sessions(self, call: Call, params: OnThread) -> list[dict[str, object]]:
        """A thread's sessions, oldest first, with how often the memory of each was compacted."""
        caller, threads = call.caller, self._records.threads
        if caller.thread:
            thread = reach(caller, threads, params.thread, also_own=True, also_any=caller.thread.role == "tester")
        else:
            thread = threads.named(params.thread)
        return [for_caller(caller, view) for view in await self._views.sessions(thread)]

    @verb("session.new", Access.WRITE)
    async def new(self, call: Call, params: New) -> list[views.Session]:
        """Adds an empty session, which is not the default, and lists them all."""
        thread = self._records.threads.named(params.thread)
        check_name("session", params.name)
        if any(params.name in (session.name, session.id) for session in self._records.sessions.of(thread)):
            raise Refusal(Code.EXISTS, f"{thread.name} has a session named {params.name}. Choose another name.")
        self._records.sessions.add(thread, params.name, str(working_directory(thread)))
        return await self._views.sessions(thread)

    @verb("session.use", Access.WRITE)
    async def use(self, call: Call, params: Use) -> list[views.Session]:
        """Makes the session with this id or name the default, restarting the run on it, and lists them all."""
        thread = self._records.threads.named(params.thread)
        async with self._scheduler.of(thread).control:
            named = [each for each in self._records.sessions.of(thread) if params.session in (each.id, each.name)]
            if not named:
                advice = f"`mosaic sessions {thread.name}` lists them."
                raise Refusal(Code.NOT_FOUND, f"{thread.name} has no session {params.session[:80]!r}. {advice}")
            if (session := named[-1]).retired:
                raise Refusal(Code.INVALID_REQUEST, f"The session {session.id} was cleared. Use its successor.")
            if not session.default:
                async with self._between_runs(thread):
                    self._records.sessions.make_default(thread, session)
        return await self._views.sessions(thread)

    @verb("session.clear", Access.WRITE)
    async def clear(self, call: Call, params: OnThread) -> views.Session:
        """Retires the default session for an empty successor, which takes over the run and the queue."""
        thread = self._records.threads.named(params.thread)
        keeper = self._scheduler.of(thread)
        async with keeper.control:
            if not keeper.run:
                self._sequence.locks.check_free(thread.workspace)
            self._records.sessions.request_clear(self._records.sessions.default(keeper.thread))
            async with self._between_runs(thread):
                successor = await finish_clear(self._sequence, thread)
        return await self._views.session(self._records.sessions.get(thread, successor.id))

    @verb("thread.compact", Access.WRITE, waits=True)
    async def compact(self, call: Call, params: OnThread) -> views.Thread:
        """Has the harness compact, after the turn that is under way. Returns once that is counted."""
        thread = self._records.threads.named(params.thread)
        async with self._scheduler.of(thread).visit() as run, run.floor():
            with trio.CancelScope(shield=True):  # The harness goes on, whether or not the caller waits.
                outcome = await run.ask(Compact())
            await run.counted(COUNT_SECONDS)
        if not (isinstance(outcome, Finished) and outcome.ok):
            why = outcome.text if isinstance(outcome, Finished) else run.ending
            raise Refusal(Code.COMPACTION_FAILED, f"{thread.name} did not compact: {why}")
        return await self._views.thread(thread)

    @asynccontextmanager
    async def _between_runs(self, thread: Thread) -> AsyncIterator[None]:
        """No run is up during the block. If one was, another is after it."""
        keeper = self._scheduler.of(thread)
        was_up = keeper.phase is not Phase.RESTING and keeper.thread.active
        async with keeper.halted(Ending(Cause.SESSION_CHANGE)):
            yield
        if was_up:
            with keeper.held(), suppress(Refusal):  # The change stands, and the next message is told the cause.
                await keeper.wake()
