"""Starts a new thread, and leaves nothing of it if it cannot run."""

from collections.abc import Awaitable, Callable

import trio

from adapters import registry
from launcher.config.load import LiveSettings
from launcher.contract.failures import logged
from launcher.contract.refusal import CalledOff, HarnessFailed, Refusal, SetupFailed, Unavailable
from launcher.engine.runs.plan import mcp_servers
from launcher.engine.scheduler.scheduler import Actor, Scheduler
from launcher.engine.scheduler.states import Phase
from launcher.features.threads.create import Creation, NewThread, Note
from launcher.features.threads.remove import Removal
from launcher.records import Records
from launcher.records.feed import Output
from launcher.records.messages import check_text
from launcher.records.threads import Standing, Thread

HANDSHAKE_SECONDS = 5
"""A harness that has neither answered nor died after this long counts as started."""


class Starter:
    def __init__(
        self, settings: LiveSettings, records: Records, scheduler: Scheduler, creation: Creation, removal: Removal
    ) -> None:
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._creation = creation
        self._removal = removal

    async def start(self, new: NewThread, note: Note, show: Callable[[Output], Awaitable[None]]) -> Thread:
        """For a person: returns once the set-up is done and the harness is up, or the thread waits for a slot."""
        thread = await self._creation.create(new, note)
        try:
            with self._scheduler.kept_awake(thread):
                await self._scheduler.resume(thread)
                await self._await_setup(thread, note, show)
                await self._await_harness(thread, note)
                await self._try_mcp_servers(thread, note)
        except Unavailable:  # After a shutdown, a repeat of the start goes on with the thread.
            raise
        except Refusal:
            await self._remove_unstarted(thread)
            raise
        return thread

    async def rejoin(self, thread: Thread, note: Note, show: Callable[[Output], Awaitable[None]]) -> None:
        """For a repeat of `start`: does what the first try may not have seen through."""
        try:
            with self._scheduler.kept_awake(thread):
                await self._await_setup(thread, note, show)
                if thread.active and not self._records.turns.last(thread):
                    await self._scheduler.resume(thread)
                    await self._await_harness(thread, note)
        except SetupFailed:
            await self._remove_unstarted(thread)
            raise

    async def launch(self, new: NewThread, note: Note, text: str, by: Actor) -> tuple[Thread, int]:
        """For a tool: returns once the first message is queued. A launch that is cut short leaves no thread."""
        check_text(text)
        thread = await self._creation.create(new, note)
        try:
            return thread, await self._scheduler.send(thread, text, by)
        except BaseException:
            await self._remove_unstarted(thread)
            raise

    async def _remove_unstarted(self, thread: Thread) -> None:
        """Remove a thread that did not start. One that somebody has stopped meanwhile stays, since they know of it."""
        with logged(f"remove {thread.name}, which did not start"):
            if not self._records.threads.get(thread.id).stopped:
                await self._removal.remove(thread)

    async def _await_setup(self, thread: Thread, note: Note, show: Callable[[Output], Awaitable[None]]) -> None:
        if not thread.needs_setup:
            return
        machine = self._scheduler.machine(thread)
        with self._records.feed.watch(thread.id) as watcher:
            lines = self._settings.current.config.project(thread.project).setup_lines
            await note(f"Setting up: {', then '.join(lines)}")
            while True:
                thread = self._records.threads.get(thread.id)
                for notice in watcher.take():
                    if isinstance(notice, Output) and notice.method == "progress":
                        await show(notice)
                if not thread.needs_setup:
                    return
                if thread.standing is Standing.FAILED:
                    cause = machine.setup_failure or SetupFailed(thread.why or "")
                    raise SetupFailed(f"{thread.name} was not started: {cause.message}", cause.log)
                if thread.stopped:
                    raise CalledOff(f"{thread.name} was stopped during its set-up.")
                blocked = machine.last_failure if machine.state.phase is Phase.BLOCKED else None
                if refusal := machine.closed or (blocked and blocked.refusal):
                    raise refusal
                await watcher.wait()

    async def _try_mcp_servers(self, thread: Thread, note: Note) -> None:
        sandbox, run = (
            self._settings.current.config.project(thread.project).sandbox,
            self._scheduler.machine(thread).live_run,
        )
        if run and (failures := await mcp_servers.failing_in_run(run, sandbox)):
            await note(" ".join([*failures, mcp_servers.ADVICE]))

    async def _await_harness(self, thread: Thread, note: Note) -> None:
        machine = self._scheduler.machine(thread)
        if (run := machine.live_run) and (adapter := registry.load(run.thread.adapter)).has_handshake:
            # The runner ends a strict harness that takes too long, so that one is waited for.
            with trio.move_on_after(HANDSHAKE_SECONDS + (run.plan.harness.start_seconds if adapter.is_strict else 0)):
                await machine.changed.until(lambda: run.harness.has_answered or run.ending)
            if run.ending and run.ending.is_death:
                advice = "`mosaic doctor` tries the harness in a sandbox."
                raise HarnessFailed(f"{thread.name} was not started: {run.ending}. {advice}")
            for notice in list(run.harness.notices):
                await note(notice)
