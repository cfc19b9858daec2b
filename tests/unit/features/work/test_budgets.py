"""The budget of the whole, and that of each task."""

import pytest

from tests.unit.features.work.world import Turn


@pytest.mark.parametrize(("tasks", "share"), [(1, 12), (3, 4), (4, 3), (30, 3)])
async def test_a_task_gets_a_quarter_or_an_even_share(world, autojump_clock, tasks, share):
    world.add(*map(str, range(tasks)))
    assert (await world.start(budget=12))["taskBudget"] == share


async def test_no_task_begins_once_the_budget_is_used_up(world, autojump_clock):
    world.add(*"abc")
    world.turns |= {name: [Turn(cost=3)] for name in "abc"}
    shift = await world.work(5, task_budget=4, parallel=1)
    assert (world.landed(), shift["spent"]["usd"], world.needs()) == (["a.1", "b.1"], 6, [("budget", None)])


async def test_a_larger_total_lets_it_go_on_with_what_was_spent(world, autojump_clock):
    world.add(*"ab")
    world.turns |= {name: [Turn(cost=3)] for name in "ab"}
    await world.work(2, parallel=1)
    shift = await world.work(10, go_on=True)
    assert (shift["left"], shift["spent"]["usd"], world.needs()) == (0, 6, [])


async def test_a_new_run_has_a_new_budget(world, autojump_clock):
    world.add(*"ab")
    world.turns |= {name: [Turn(cost=3)] for name in "ab"}
    await world.work(2, parallel=1)
    assert (await world.work(2))["spent"]["usd"] == 3


@pytest.mark.parametrize("turn", [Turn(commits=False, cost=3), Turn(is_faulty=True, cost=3)], ids=["coding", "mending"])
async def test_a_task_that_has_used_up_its_share_waits_for_more(world, autojump_clock, turn):
    world.add(*"abcd")
    world.turns["a"] = [turn]
    await world.work(8)
    assert (len(world.landed()), len(world.threads.prompts["a"]), world.needs()) == (3, 1, [("budget", "a")])
    await world.start(task_budget=5, go_on=True)
    assert ((await world.end())["left"], world.needs()) == (0, [])


async def test_the_attempts_of_a_task_share_its_budget(world, autojump_clock):
    world.add("t")
    world.turns |= {name: [Turn(commits=False, cost=2)] for name in ("t-a", "t-b")}
    await world.work(100, task_budget=3, best_of=2)
    assert (world.landed(), world.needs()) == ([], [("budget", "t")])


async def test_the_cheap_model_leaves_half_for_the_other(world, autojump_clock):
    world.add("t")
    world.turns["t"] = [Turn(commits=False, cost=5)]
    await world.work(10, then="big/model")
    assert (world.landed(), len(world.threads.prompts["t"])) == (["t.2.1"], 1)
