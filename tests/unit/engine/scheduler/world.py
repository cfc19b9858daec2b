"""The real scheduler and database on a mock clock. Only the sandbox is scripted.

A message's text says what its turn does: `answer SECONDS`, `fail`, `crash`, `hang` until it is interrupted, or stay
`deaf` to that too. Any other text is answered at once. `world.script` may put another text in its place.
"""

import shutil
from collections import Counter, defaultdict
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
import trio
import trio.testing

from adapters.protocol import orders, reports
from launcher.config.load import LiveSettings, Settings
from launcher.config.settings import Config
from launcher.engine.jobs import Jobs
from launcher.engine.runs.ending import Cause, Ending, record_exit
from launcher.engine.runs.turn.harness import Harness
from launcher.engine.runs.turn.live_count import LiveCount
from launcher.engine.scheduler.machine import Runtime
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.threads.remove import Removal
from launcher.records import Records
from launcher.system.paths import DataRoot

STOP_SECONDS = 0.25
"""How long a scripted run takes to end."""


class ScriptedLink:
    guard = SimpleNamespace(recorded_breach=lambda: None)
    sandbox = SimpleNamespace(pid=None)

    def __init__(self, world, run, tasks):
        self.channel = SimpleNamespace(hang_up=(hung_up := trio.Event()).set)
        self.hung_up = hung_up
        self._world, self._run, self._tasks = world, run, tasks
        self._interrupted = trio.Event()

    async def order(self, order):
        if isinstance(order, orders.Turn):
            self._interrupted = trio.Event()
            self._tasks.start_soon(self._turn, order, self._interrupted)
        elif isinstance(order, orders.Compact):
            self._run.harness.hear(reports.Finished(True, ""))
        elif isinstance(order, orders.Interrupt):
            self._interrupted.set()
        await trio.lowlevel.checkpoint()

    async def _turn(self, order, interrupted):
        hear = self._run.harness.hear
        if self._run.thread.name in self._world.state_unreadable:
            self._world.tries.append(trio.current_time())
            return hear(reports.StateUnreadable("storage-failed"))
        self._world.heard[order.message] += 1
        self._world.prompts[self._run.thread.name].append(order.text)
        match self._world.script(self._run.thread, order.text).split():
            case ["answer", seconds]:
                with trio.move_on_after(float(seconds)):
                    await interrupted.wait()
                return hear(reports.Finished(not interrupted.is_set(), "done"))
            case ["fail"]:
                return hear(reports.Finished(False, "it failed"))
            case ["crash"]:
                return hear(reports.HarnessEnded(-9, ""))
            case ["hang"]:
                await interrupted.wait()
                return hear(reports.Finished(False, "aborted"))
            case ["deaf"]:
                return None
        return hear(reports.Finished(True, "done"))


class World:
    def __init__(self, root, tasks):
        self.records = Records(root)
        self.records.database.rows("PRAGMA synchronous = OFF")
        self.settings = LiveSettings(Settings(root.path / "config.json", root.path, {}, Config(), [], {}))
        self.jobs = Jobs(tasks)
        runtime = Runtime(self._supervise, self._check_before_slot, lambda thread: False, lambda provider: None)
        self.scheduler = Scheduler(self.settings, self.records, runtime, self.jobs, tasks)
        counts = SimpleNamespace(forget=id, of_thread=AsyncMock(return_value={"count": 0, "known": True}))
        self.removal = Removal(root, self.records, self.scheduler, self.jobs, None, counts)
        self.tasks = tasks
        self.start_seconds, self.slow_checks = 0.125, False
        self.refusals, self.broken_sandboxes, self.state_unreadable = {}, {}, set()
        self.running, self.most_running = {}, 0
        self.starts, self.prompts = defaultdict(list), defaultdict(list)
        self.heard, self.tries = Counter(), []
        self.script = lambda thread, text: text
        self.scheduler.open()

    def configure(self, **keys):
        current = self.settings.current
        self.settings.current = replace(current, config=msgspec.structs.replace(current.config, **keys))
        self.scheduler.reconsider(*self.records.threads.all())

    def add(self, name, owner=None, **columns):
        plain = dict.fromkeys(("project", "role", "harness", "adapter"), "stub") | {"allow_hosts": "", "needs_setup": 0}
        thread = self.records.threads.add(name=name, folder=name, owner_id=owner and owner.id, **plain | columns)
        self.records.sessions.add(thread, "main", "/workspace")
        shutil.rmtree(thread.folder.path)
        return thread

    def state(self, thread):
        return self.scheduler.status(self.records.threads.get(thread.id)).state

    def result(self, request):
        return self.records.messages.result_of(self.records.messages.get(request))

    async def result_of(self, request):
        with self.records.feed.watch() as watcher:
            while not (result := self.result(request)):
                await watcher.wait()
                watcher.take()
        return result

    async def ask(self, thread, text):
        return await self.result_of(await self.scheduler.send(thread, text))

    def kill_harness(self, thread):
        self.running[thread.name].harness.hear(reports.HarnessEnded(-9, ""))

    def _check_before_slot(self, thread):
        async def slowly():
            await trio.sleep(0.5)
            self._check_plan(thread)

        return slowly if self.slow_checks else self._check_plan(thread)

    def _check_plan(self, thread):
        if thread.name in self.refusals:
            raise self.refusals[thread.name]

    async def _supervise(self, run):
        name = run.thread.name
        assert name not in self.running, "two runs of one thread"
        self.running[name] = run
        self.starts[name].append(trio.current_time())
        self.most_running = max(self.most_running, len(self.running))
        try:
            with run.scope:
                await trio.sleep(self.start_seconds)
                self._check_plan(run.thread)
                await self._live(run)
        finally:
            del self.running[name]

    async def _live(self, run):
        run.session = self.records.sessions.default(run.thread)
        spec = SimpleNamespace(_replace=dict)
        run.plan = SimpleNamespace(
            turn_seconds=self.settings.current.config.turn_seconds,
            harness=spec,
            setup=None,
            model=None,
            repeat_limit=10,
            handoff_after=0,
        )
        run.id = self.records.runs.open(run.thread, run.session)
        run.harness = Harness(run, self.records, LiveCount(None, None))
        try:
            if run.thread.name in self.broken_sandboxes:
                return run.fail(self.broken_sandboxes[run.thread.name])
            async with trio.open_nursery() as turns:
                async with run.connected(link := ScriptedLink(self, run, turns)):
                    await link.hung_up.wait()
                    await trio.sleep(STOP_SECONDS)
                turns.cancel_scope.cancel()
        finally:
            record_exit(self.records, run.thread, run.id, run.ending or Ending(Cause.SHUTDOWN), run.status)


@asynccontextmanager
async def open_world(folder):
    async with trio.open_nursery() as tasks:
        world = World(DataRoot(folder), tasks)
        with closing(world.records.database):
            yield world
            await world.scheduler.shut_down()
            await trio.testing.wait_all_tasks_blocked()
            tasks.cancel_scope.cancel()
