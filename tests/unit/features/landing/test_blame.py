"""A red check blames the right change, and evidence holds back the right one. On a mock clock."""

import random
from itertools import chain, repeat

import pytest
import trio

from launcher.contract.refusal import Forbidden
from launcher.engine.scheduler.scheduler import Actor
from launcher.engine.views.needs import all_needs
from launcher.features.landing import queue
from tests.unit.features.landing.world import CHECK_SECONDS, DEADLINE


def authors(world, count):
    return [world.author(f"t{number}") for number in range(count)]


def sent_back(world):
    return {name for name, prompts in world.threads.prompts.items() if any("Your commits" in each for each in prompts)}


def needs(world):
    return all_needs(world.records, world.threads.settings)


def turn_red(world):
    world.branch += "+broken"
    world.faulty.add("broken")


def flake(world, name, *runs):
    """The test fails in those of the next runs that are true."""
    turns = chain(runs, repeat(False))
    world.flaking = lambda tree: [name] if next(turns) else []


async def test_a_change_goes_back_after_two_failures_and_a_green_branch_with_its_tests_named_first(
    world, autojump_clock
):
    world.faulty.add("a.1")
    await world.land(author := world.author("a"))
    why = (await world.reaches(author, "returned")).why
    assert why.startswith("the check failed on its merge with main, in tests::a.1.")
    assert world.checks == ["start+a.1", "start+a.1", "start"]
    await world.reaches(author, "failed")
    assert world.checks == ["start+a.1", "start+a.1", "start"] * 3


async def test_a_flaky_test_costs_no_try_and_is_counted(world, autojump_clock):
    flake(world, "moody", True)
    await world.land(first := world.author("a"))
    assert (await world.reaches(first, "landed")).attempts == 1
    flake(world, "moody", True, True, True)
    await world.land(second := world.author("b"))
    assert (await world.reaches(second, "landed")).attempts == 1
    (listed,) = world.records.flakes.listed("stub")
    assert (listed["test"], listed["failed"], listed["passed"]) == ("tests::moody", 4, 2)


async def test_a_change_whose_own_test_is_flaky_goes_back_until_it_has_a_new_commit(world, autojump_clock):
    flake(world, "test of b.1", True)
    await world.land(a := world.author("a"), b := world.author("b"))
    assert "a test that it adds or edits is flaky" in (await world.reaches(b, "failed")).why
    assert ((await world.reaches(a, "landed")).attempts, world.landed()) == (1, ["a.1"])


async def test_a_red_branch_holds_the_queue_at_no_cost_until_a_change_mends_it(world, autojump_clock):
    turn_red(world)
    await world.land(*(innocent := authors(world, 12)))
    await world.reaches(innocent[-1], "awaits-branch")
    assert len(world.checks) == 4
    await trio.sleep(3600)
    (need,) = needs(world)
    assert (need["kind"], need["task"], need["commit"]) == ("red-branch", "mend-1", "start+broken")
    assert "12 changes" in need["text"] and "tests::broken" in need["text"]
    assert ["The new task mend-1" in text for text in world.news()] == [True]
    assert 8 < len(world.checks) < 16, "it is checked again now and then"

    world.mends["fix.1"] = "broken"
    await world.land(world.author("fix"))
    await world.reaches(innocent[-1], "landed")
    assert (len(world.landed()), sent_back(world), needs(world)) == (14, set(), [])
    assert [(task.ref, task.is_done) for task in world.records.tasks.all("stub")] == [("mend-1", True)]
    assert {world.landing(author).attempts for author in innocent} == {1}


async def test_the_queue_goes_on_after_a_restart_when_a_person_has_mended_the_branch(world, autojump_clock):
    turn_red(world)
    await world.land(author := world.author("a"))
    await world.reaches(author, "awaits-branch")
    await world.restart()
    world.branch += "+still-red"
    await trio.sleep(60)
    assert [need["commit"] for need in needs(world)] == ["start+broken+still-red"]
    world.branch, mended = "start", trio.current_time()
    await world.reaches(author, "landed")
    assert trio.current_time() - mended < 15 and len(world.records.tasks.all("stub")) == 1


async def test_a_change_that_mends_the_branch_is_found_in_a_batch_with_a_faulty_one(world, autojump_clock):
    turn_red(world)
    world.mends["fix.1"] = "broken"
    world.faulty.add("bad.1")
    await world.land(a := world.author("a"), bad := world.author("bad"), world.author("fix"))
    await world.reaches(a, "landed")
    await world.reaches(bad, "failed")
    assert sent_back(world) == {"bad"}


async def test_the_change_for_the_task_to_mend_the_branch_goes_back_if_it_does_not(world, autojump_clock):
    turn_red(world)
    await world.land(author := world.author("a"))
    await world.reaches(author, "awaits-branch")
    await world.land(mender := world.author("m", task="mend-1"))
    await world.reaches(mender, "failed")
    assert (sent_back(world), world.landing(author).state) == ({"m"}, "awaits-branch")


async def test_a_set_up_that_fails_on_the_branch_too_is_waited_out_and_adds_no_task(world, autojump_clock):
    await world.land(first := world.author("first"))
    await world.reaches(first, "landed")
    world.outage = True
    await world.land(*(waiting := authors(world, 3)))
    await trio.sleep(300)
    assert "its set-up fails" in needs(world)[0]["text"]
    world.outage = False
    await world.reaches(waiting[-1], "landed")
    assert (world.records.tasks.all("stub"), sent_back(world)) == ([], set())


@pytest.mark.parametrize("place", [0, 7, 15])
async def test_a_change_that_hangs_holds_fifteen_others_for_less_than_one_deadline(world, autojump_clock, place):
    await world.land(first := world.author("first"))
    await world.reaches(first, "landed")
    others, began = authors(world, 16), trio.current_time()
    world.hanging.add(f"t{place}.1")
    await world.land(*others)
    hanging = others.pop(place)
    for author in others:
        await world.reaches(author, "landed")
    assert trio.current_time() - began < DEADLINE
    await world.reaches(hanging, "returned")
    assert sent_back(world) <= {hanging.name}


async def test_a_change_that_is_only_slow_lands_at_its_first_try(world, autojump_clock):
    await world.land(first := world.author("first"))
    await world.reaches(first, "landed")
    world.hanging.add("slow.1")
    await world.land(slow := world.author("slow"))
    await trio.sleep(5 * CHECK_SECONDS)
    world.hanging.clear()
    landed = await world.reaches(slow, "landed")
    assert (landed.attempts, landed.is_slow) == (1, True)


async def test_a_turn_that_fails_for_want_of_room_costs_no_try(world, autojump_clock, monkeypatch):
    reasons = iter(["the disk is full"])
    monkeypatch.setattr(queue, "shortage", lambda *_: next(reasons, None))
    monkeypatch.setattr("launcher.features.landing.wording.request_to_mend", lambda landing: "fail")
    world.configure(attempts=2)
    world.faulty.add("a.1")
    await world.land(author := world.author("a"))
    await world.reaches(author, "failed")
    assert world.threads.prompts["a"] == ["fail", "fail"]


@pytest.mark.parametrize(
    ("setting", "verdict", "state"),
    [
        ("on", "weakened", "needs-approval"),
        *(("on", verdict, "landed") for verdict in ("changes-behaviour", "untested", "no-code", "unknown")),
        *(("require-tests", verdict, "needs-approval") for verdict in ("weakened", "untested", "unknown")),
        *(("require-tests", verdict, "landed") for verdict in ("changes-behaviour", "tested", "no-code")),
        ("off", "weakened", "landed"),
    ],
)
async def test_each_verdict_has_its_way_through_the_queue(world, autojump_clock, setting, verdict, state):
    world.configure(evidence=setting)
    world.verdicts |= {"a.1": verdict}
    await world.land(world.author("other"), author := world.author("a"))
    await world.reaches(author, state)
    assert "other.1" in world.landed()
    assert len(world.threads.prompts["a"]) == (0 if state == "landed" else 1)


async def test_a_weakened_change_goes_back_once_and_then_waits_with_its_authors_reason(world, autojump_clock):
    world.verdicts |= {"a.1": "weakened", "a.2": "weakened"}
    world.menders.add("a")
    await world.land(author := world.author("a"))
    waiting = await world.reaches(author, "needs-approval")
    assert (waiting.tip, 'Its author says: "done"' in needs(world)[0]["text"]) == ("a.2", True)
    await world.requests.approve(author, None)
    await world.reaches(author, "landed")


async def test_a_weakened_change_whose_author_cannot_be_asked_waits_for_a_person(world, autojump_clock):
    world.configure(attempts=1)
    world.verdicts["a.1"] = "weakened"
    await world.land(author := world.author("a"))
    await world.reaches(author, "needs-approval")
    assert world.threads.prompts["a"] == []


async def test_an_author_that_gives_up_ends_its_landing_and_no_agent_can_queue_it_again(world, autojump_clock):
    world.faulty.add("a.1")
    world.records.flags.add((author := world.author("a")).id, author, 1, "The test is wrong.", gives_up=True)
    await world.land(author)
    assert (await world.reaches(author, "failed")).why.startswith("its author gave up: The test is wrong.")
    assert [need["kind"] for need in needs(world)] == ["failed-landing"]
    with pytest.raises(Forbidden, match="has given up"):
        await world.requests.add_for_agent(author, Actor(world.pm))


@pytest.mark.parametrize("seed", range(3))
async def test_of_a_hundred_changes_no_faulty_one_lands_and_hardly_an_innocent_one_goes_back(
    world, autojump_clock, seed
):
    """An old test fails one run in five, and the branch turns red midway."""
    chance, everyone = random.Random(seed), authors(world, 100)
    faulty = {author.name for author in chance.sample(everyone, 10)}
    world.configure(attempts=2)
    world.faulty |= {f"{name}.1" for name in faulty}
    world.flaking = lambda tree: ["moody"] if chance.random() < 0.2 else []
    for number, author in enumerate(everyone):
        await world.land(author)
        await trio.sleep(chance.choice([0, 0, 1, 10]))
        if number == 50:
            turn_red(world)
        if number == 70:
            await trio.sleep(200)
            assert [need["kind"] for need in needs(world) if not need["thread"]] == ["red-branch"]
            world.mends["fix.1"] = "broken"
            await world.land(world.author("fix"))
    await trio.sleep(3000)
    assert {author.name for author in everyone if not world.landing(author).has_landed} == faulty
    assert len(sent_back(world) - faulty) <= 2
