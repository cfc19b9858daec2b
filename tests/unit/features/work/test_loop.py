"""What `mosaic work` begins and when, and what it does about a coder that does not get its task done."""

from datetime import UTC, datetime

import pytest
import trio

from launcher.contract.events import EventKind
from tests.unit.features.work.world import EVENING, FAULTY, NOTHING, PROJECT, Turn


async def test_the_head_of_the_longest_chain_begins_first(world, autojump_clock):
    world.add("alone", "short", "long")
    world.add("after-short", after=["short"])
    world.add("middle", after=["long"])
    world.add("last", after=["middle"])
    await world.work(parallel=1)
    assert list(world.begun)[:2] == ["long", "short"]
    assert len(world.landed()) == 6


async def test_a_task_begins_only_once_all_before_it_have_landed(world, autojump_clock):
    world.add("quick", "slow")
    world.add("both", after=["quick", "slow"])
    world.turns["slow"] = [Turn("answer 100")]
    await world.work()
    assert world.begun["both"] > 100 and world.landed() == ["quick.1", "slow.1", "both.1"]


async def test_a_place_is_filled_as_soon_as_a_turn_has_ended(world, autojump_clock):
    world.add(*"abcde")
    await world.work(parallel=2)
    assert [round(seconds / 10.5) for seconds in world.begun.values()] == [0, 0, 1, 1, 2]


async def test_more_places_are_used_at_once(world, autojump_clock):
    world.add(*"abc")
    await world.start(budget=5, parallel=1)
    await trio.sleep(3)
    assert (await world.start(parallel=3))["budget"] == 5
    await trio.sleep(1)
    assert world.doing() == dict.fromkeys("abc", "is at work")


@pytest.mark.parametrize("watch", [False, True])
async def test_nothing_begins_after_its_time_but_what_has_begun_lands(world, autojump_clock, watch):
    world.add(*"abc")
    shift = await world.work(parallel=1, watch=watch, until=datetime.fromtimestamp(EVENING + 15, UTC))
    assert (world.landed(), shift["left"], shift["why"]) == (["a.1", "b.1"], 1, "its time is up")


async def test_a_watch_with_nothing_to_do_ends_at_its_time(world, autojump_clock):
    await world.work(watch=True, until=datetime.fromtimestamp(EVENING + 8 * 3600, UTC))
    assert trio.current_time() == pytest.approx(8 * 3600, abs=1)


async def test_a_coder_that_commits_after_its_reminder_lands(world, autojump_clock):
    world.add("a")
    world.turns["a"] = [NOTHING]
    assert (await world.work())["left"] == 0
    assert "You have committed nothing" in world.threads.prompts["a"][1]


@pytest.mark.parametrize("turn", [NOTHING, Turn("fail"), Turn("crash")], ids=["nothing", "fail", "crash"])
async def test_a_coder_is_told_only_once(world, autojump_clock, turn):
    world.add("a", "b")
    world.turns["a"] = [turn] * 5
    await world.work()
    assert (len(world.threads.prompts["a"]), world.landed(), world.needs()) == (2, ["b.1"], [("task", "a")])


async def test_a_change_whose_tries_have_run_out_is_not_queued_again(world, autojump_clock):
    world.add("a")
    world.turns["a"] = [FAULTY] * 5
    await world.work()
    await world.work()
    assert (len(world.threads.prompts["a"]), world.needs()) == (3, [("failed-landing", "a")])


async def test_work_that_has_ended_goes_on_when_a_failed_task_is_closed(world, autojump_clock):
    world.add("a")
    world.add("b", after=["a"])
    world.turns["a"] = [NOTHING] * 2
    await world.work()
    world.records.tasks.finish(PROJECT, "a")
    await trio.sleep(1000)
    assert (world.landed(), world.needs(), world.shift()["state"]) == (["b.1"], [], "ended")


async def test_a_coder_that_a_person_has_stopped_is_not_replaced(world, autojump_clock):
    world.add("a")
    await world.start(budget="none", then="big/model")
    await trio.sleep(3)
    await world.threads.scheduler.stop(world.thread("a"))
    await world.end()
    assert (list(world.begun), world.needs()) == (["a"], [("task", "a")])


async def test_nothing_begins_while_launches_are_revoked(world, autojump_clock):
    world.add("a")
    await world.start(budget="none")
    await trio.sleep(0.1)  # Its clone is being made.
    world.records.events.add_to_project(PROJECT, EventKind.LAUNCH_REVOKED)
    await trio.sleep(1000)
    assert (world.begun, world.shift()["state"]) == ({}, "held")


async def test_a_stop_costs_no_reminder(world, autojump_clock):
    world.add("a")
    await world.start(budget="none")
    for _ in range(5):
        await trio.sleep(3)
        await world.stop()
        await world.start(go_on=True)
    assert ((await world.end())["left"], list(world.begun)) == (0, ["a"])


@pytest.mark.parametrize(("others", "after_the_head"), [(3, "middle"), (30, "other-1")])
async def test_a_place_is_kept_only_for_a_chain_that_would_outlast_the_rest(
    world, autojump_clock, others, after_the_head
):
    world.add("head", *(f"other-{number}" for number in range(others)))
    world.add("middle", after=["head"])
    world.add("last", after=["middle"])
    world.turns["other-0"] = [Turn("answer 30")]
    await world.work(parallel=2)
    assert list(world.begun)[2] == after_the_head
