"""The real loop and verbs of `mosaic work` on the landing queue's world, with a wall clock that follows the mock one.

What a coder does in each of its turns is set in `world.turns` by its name. Any other turn commits after ten seconds.
"""

from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock, patch

import trio

from launcher.contract.tasks import Task, TaskState
from launcher.engine.views.needs import all_needs
from launcher.features.evidence.gathering import Candidate
from launcher.features.work.coders import Coders
from launcher.features.work.loop import WorkLoop
from launcher.features.work.steps import Steps
from launcher.features.work.verbs import StartWork, WorkVerbs
from launcher.features.work.view import shift_view
from tests.unit.features.landing.world import GIT_SECONDS, LandingWorld, open_landing_world

PROJECT = "stub"
EVENING = 1_800_000_000
CALL = SimpleNamespace(caller=SimpleNamespace(project=PROJECT), note=AsyncMock())


@dataclass(frozen=True)
class Turn:
    does: str = "answer 10"
    """As the scheduler's world reads it."""
    commits: bool = True
    is_faulty: bool = False
    cost: float = 0


NOTHING = Turn(commits=False)
FAULTY = Turn(is_faulty=True)


class ScriptedCreation:
    def __init__(self, world):
        self._world = world
        self.check_can_run = AsyncMock(return_value=("a harness", "a model"))

    def is_free(self, name):
        return not self._world.records.threads.find(name)

    async def create(self, new, note):
        await trio.sleep(GIT_SECONDS)
        with self._world.records.transaction():
            new.on_record(self._world.threads.add(new.name, source=new.source, task=new.task, model=new.model))
        self._world.begun[new.name] = trio.current_time()


class ScriptedVerbs(WorkVerbs):
    async def _destination(self, call):
        return "/repo", "main"


class WorkWorld(LandingWorld):
    def __init__(self, threads):
        self.turns, self.begun, self.sizes = defaultdict(list), {}, {}
        self.coders, creation = Coders(threads.records, threads.scheduler), ScriptedCreation(self)
        self._parts = (threads.settings, threads.records, threads.scheduler, self.coders, creation, AsyncMock())
        threads.script = self._take_turn
        super().__init__(threads)
        self.threads.configure(max_running=100)
        trackers = Mock(**{"of.return_value": None})
        self._verbs = ScriptedVerbs(
            threads.settings, self.records, creation, trackers, None, self.coders, self._steps(), None
        )

    def add(self, *refs, after=()):
        with self.records.transaction():
            self.records.tasks.add(PROJECT, [Task(ref, TaskState.OPEN, f"Do {ref}", after=(*after,)) for ref in refs])

    async def start(self, **options):
        return await self._verbs.start(CALL, StartWork(**options))

    async def stop(self):
        return await self._verbs.stop(CALL, None)

    async def work(self, budget="none", **options):
        await self.start(budget=budget, **options)
        return await self.end()

    async def end(self):
        with trio.fail_after(100_000), self.records.feed.watch() as watcher:
            while (shift := self.shift())["state"] == "running":
                await watcher.next_burst()
        return shift

    def shift(self):
        return shift_view(self.coders, self.records.shifts.of(PROJECT))

    def doing(self):
        return {coder["thread"]: coder["doing"] for coder in self.shift()["coders"]}

    def needs(self):
        return [(need["kind"], need["task"]) for need in all_needs(self.records, self.threads.settings)]

    def thread(self, name):
        return self.records.threads.named(name)

    def tip_of(self, name):
        return f"{name}.{self.commits[name]}" if self.commits[name] else None

    def _take_turn(self, thread, text):
        turn = self.turns[thread.name].pop(0) if self.turns[thread.name] else Turn()
        if turn.commits:
            commit = self.commit(thread.name)
            self.faulty |= {commit} if turn.is_faulty else set()
        if turn.cost:
            with self.records.transaction():
                self.records.spend.add(thread, self.records.sessions.default(thread), None, (1, 1, 0, 0), turn.cost)
        return turn.does

    def _steps(self):
        return Steps(*self._parts, self.requests, self, None, self)

    async def _serve(self, queue):
        async with trio.open_nursery() as nursery:
            nursery.start_soon(queue.work_forever)
            nursery.start_soon(WorkLoop(self.records, self.coders, self._steps()).work_forever)

    # These stand in for the rest of `Gathering`.

    async def present_candidate(self, thread, after_turn):
        tip = await self.mirrors.tip(thread)
        return Candidate(thread, tip, self.branch, f"{self.branch}+{tip}") if tip else None

    async def size_of(self, candidate):
        return {"files": 1, "added": self.sizes.get(candidate.thread.name, 1), "removed": 0}


@asynccontextmanager
async def open_work_world(folder):
    def wall_time():
        return EVENING + trio.current_time()

    with (
        patch("launcher.system.clock.time", SimpleNamespace(time=wall_time)),
        patch("adapters.protocol.prompt.time.time_ns", lambda: int(wall_time() * 1e9)),
    ):
        async with open_landing_world(folder, WorkWorld) as world:
            yield world
