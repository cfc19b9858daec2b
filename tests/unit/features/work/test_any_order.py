"""Whatever happens in the night, in whatever order, no task is begun twice, lands twice or is left hanging."""

import logging
import random
from collections import Counter

import pytest
import trio
import trio.testing

from launcher.contract.events import EventKind
from tests.unit.features.work.world import FAULTY, NOTHING, PROJECT, Turn, open_work_world

TASKS = "abcdefgh"
TURNS = (Turn(), Turn("answer 1"), Turn("answer 30"), NOTHING, FAULTY, Turn("fail"), Turn("crash"))
PAUSES = (0, 0.125, 0.25, 0.5, 2, 4, 10)


async def restart(world):
    await world.restart()


async def die_in_a_move(world):
    world.dies_in_next_move = True


async def stop_for_a_while(world):
    await world.stop()
    await trio.sleep(3)
    await world.start(go_on=True)


async def revoke_for_a_while(world):
    world.records.events.add_to_project(PROJECT, EventKind.LAUNCH_REVOKED)
    await trio.sleep(3)
    world.records.events.add_to_project(PROJECT, EventKind.LAUNCH_RESTORED)


async def move_the_branch(world):
    world.branch += f"+{world.commit('person')}"


MISHAPS = (restart, restart, restart, die_in_a_move, stop_for_a_while, revoke_for_a_while, move_the_branch)


async def live_through(folder, chance):
    async with open_work_world(folder) as world:
        order = {
            task: chance.sample(TASKS[:place], min(place, chance.randrange(2))) for place, task in enumerate(TASKS)
        }
        best_of = chance.choice([1, 1, 2])
        for task in TASKS:
            world.add(task, after=order[task])
            for name in (task, f"{task}-a", f"{task}-b"):
                world.turns[name] = chance.choices(TURNS, k=2)
        await world.start(budget="none", best_of=best_of, parallel=3)
        for _ in range(30):
            await trio.sleep(chance.choice(PAUSES))
            await chance.choice(MISHAPS)(world)
        await trio.sleep(1)
        shift = await world.end()

        landed = [commit[0] for commit in world.landed() if not commit.startswith("person")]
        assert len(landed) == len({*landed}) == len(TASKS) - shift["left"]
        assert all(landed.index(first) < landed.index(task) for task in landed for first in order[task])
        assert not world.faulty & {*world.landed()}
        attempts = [each for each in world.records.attempts.of_project(PROJECT) if each.state != "over"]
        assert {*Counter(each.task for each in attempts).values()} <= {best_of}
        ready = {task for task in TASKS if task not in landed and {*order[task]} <= {*landed}}
        assert ready == {task for _, task in world.needs()}


@pytest.mark.parametrize("seed", range(20))
def test_each_task_lands_once_or_is_a_need(tmp_path, caplog, seed):
    with caplog.at_level(logging.ERROR):
        trio.run(live_through, tmp_path, random.Random(seed), clock=trio.testing.MockClock(autojump_threshold=0))
    assert caplog.text == ""
