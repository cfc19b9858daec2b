"""Whatever is asked of the threads and whatever befalls them, in whatever order, the scheduler keeps its promises."""

import logging
import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.protocol.orders import Compact
from launcher.contract.refusal import KeyMissing, Refusal, SandboxFailed
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.scheduler.scheduler import Actor
from launcher.records.turns import TurnKind
from tests.unit.engine.scheduler.world import open_world

SLOTS = 2
NAMES = ("pm", "a", "b", "c")
TEXTS = ("hello", "answer 0.125", "answer 3", "fail", "crash", "hang", "deaf")


class Day:
    """Each public method is one thing that can happen to a thread."""

    def __init__(self, world):
        self._world, self._scheduler = world, world.scheduler
        self._pm = world.add("pm")
        self._threads = {"pm": self._pm} | {name: world.add(name, owner=self._pm) for name in NAMES[1:]}
        self._requests = []

    async def send(self, thread, text):
        self._requests.append(await self._scheduler.send(thread, text))

    async def send_as_pm(self, thread, text):
        if thread != self._pm:
            self._requests.append(await self._scheduler.send(thread, text, Actor(self._pm)))

    async def send_and_leave(self, thread, text):
        with trio.move_on_after(0.0625):
            await self.send(thread, text)

    async def cancel(self, thread, text):
        if self._requests:
            await self._scheduler.cancel(self._world.records.messages.get(self._requests[-1]))

    async def stop(self, thread, text):
        await self._scheduler.stop(thread)

    async def resume(self, thread, text):
        await self._scheduler.resume(thread)

    async def interrupt(self, thread, text):
        await self._scheduler.interrupt(thread)

    async def visit(self, thread, text):
        async with self._scheduler.visit(thread):
            await trio.sleep(2)

    async def compact(self, thread, text):
        async with self._scheduler.visit(thread) as run:
            await self._scheduler.take_turn(run, TurnKind.COMPACT, lambda run: run.harness.work(Compact()))

    async def halt(self, thread, text):
        async with self._scheduler.machine(thread).halted(Ending(Cause.SESSION_CHANGE)):
            assert thread.name not in self._world.running
            await trio.sleep(0.5)
            assert thread.name not in self._world.running

    async def remove(self, thread, text):
        await self._world.removal.remove(thread)

    async def kill(self, thread, text):
        if (run := self._world.running.get(thread.name)) and run.link:
            self._world.kill_harness(thread)

    async def change_key_source(self, thread, text):
        self._world.slow_checks = not self._world.slow_checks

    async def lose_key(self, thread, text):
        await self._for_a_while(self._world.refusals, thread, KeyMissing("No key."))

    async def break_sandbox(self, thread, text):
        await self._for_a_while(self._world.broken_sandboxes, thread, SandboxFailed("No bwrap."))

    async def _for_a_while(self, troubles, thread, refusal):
        troubles[thread.name] = refusal
        await trio.sleep(5)
        troubles.pop(thread.name, None)

    async def _do(self, action, name, text):
        with suppress(Refusal):
            await getattr(self, action)(self._threads[name], text)


ACTIONS = [name for name in vars(Day) if not name.startswith("_")] + ["send"] * 4
PAUSES = (0, 0, 0.0625, 0.125, 0.25, 1, 4)
"""Some are exactly as long as a run's start or its end, so that events also fall into one instant."""


async def live_through(folder, script):
    async with open_world(folder) as world:
        world.configure(max_running=SLOTS, turn_seconds=20, idle_seconds=3)
        day = Day(world)
        with trio.fail_after(10_000):  # Every caller gets an answer.
            async with trio.open_nursery() as callers:
                for action, name, text, pause in script:
                    callers.start_soon(day._do, action, name, text)
                    await trio.sleep(pause)
        await trio.sleep(10_000)

        rows = world.records.database.rows
        requests = [number for (number,) in rows("SELECT id FROM messages WHERE kind = 'REQUEST'")]
        results = Counter(number for (number,) in rows("SELECT reply_to FROM messages WHERE reply_to"))
        assert results == Counter(requests)
        assert max(world.heard.values(), default=1) == 1, "a turn ran twice"
        assert rows("SELECT * FROM turns WHERE ended IS NULL") == []
        assert (world.most_running <= SLOTS, world.running) == (True, {})

        world.slow_checks = False
        # No slot has leaked if as many new threads as there are slots can all be busy at once.
        probes = [world.add(f"probe-{number}") for number in range(SLOTS)]
        for probe in probes:
            await world.scheduler.send(probe, "hang")
        assert [world.state(probe) for probe in probes] == ["busy"] * SLOTS


@settings(max_examples=60)
@given(
    st.lists(st.tuples(*map(st.sampled_from, (ACTIONS, NAMES, TEXTS, PAUSES))), min_size=15, max_size=60),
)
def test_slots_are_never_exceeded_or_leaked_and_every_request_gets_exactly_one_result(caplog, script):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, caplog.at_level(logging.ERROR):
        trio.run(live_through, Path(folder), script, clock=trio.testing.MockClock(autojump_threshold=0))
    assert caplog.text == ""
