"""Which of several attempts lands."""

from itertools import pairwise

import trio

from launcher.features.work.choice import rank
from tests.unit.features.work.world import FAULTY, NOTHING, Turn


def test_the_check_counts_first_then_acceptance_then_the_evidence_then_the_size():
    best_first = [
        (True, True, "tested", 50),
        (True, True, "tested", 51),
        (True, True, "changes-behaviour", 40),
        (True, True, "untested", 30),
        (True, True, "no-code", 20),
        (True, True, "weakened", 10),
        (True, False, "tested", 5),
        (False, None, None, 1),
    ]
    ranks = [rank(dict(zip(("checked", "accepted", "verdict", "lines"), row, strict=True))) for row in best_first]
    assert all(better < worse for better, worse in pairwise(ranks))


async def test_the_choice_waits_for_the_slowest_attempt(world, autojump_clock):
    world.add("t")
    world.turns["t-b"] = [Turn("answer 500")]
    world.verdicts["t-a.1"], world.sizes["t-b"] = "untested", 100
    await world.work(best_of=2)
    assert world.landed() == ["t-b.1"] and world.thread("t-a").stopped


async def test_if_all_are_red_one_at_a_time_gets_to_mend_its_change(world, autojump_clock):
    world.add("t")
    world.turns |= {"t-a": [FAULTY] * 3, "t-b": [FAULTY]}
    await world.work(best_of=2)
    assert (world.landed(), world.needs()) == (["t-b.2"], [])


async def test_the_other_model_is_tried_once_when_all_attempts_have_failed(world, autojump_clock):
    world.add("t")
    world.turns |= {name: [NOTHING] * 2 for name in ("t-a", "t-b", "t")}
    await world.work(best_of=2, then="big/model")
    assert [world.thread(name).model for name in sorted(world.begun)] == ["big/model", None, None]
    assert world.needs() == [("task", "t")]


async def test_more_attempts_than_places_begin_together_when_all_places_are_free(world, autojump_clock):
    world.add("s", "t")
    await world.start(budget="none", best_of=3, parallel=2)
    await trio.sleep(5)
    assert sorted(world.begun) == ["s-a", "s-b", "s-c"]
    assert (await world.end())["left"] == 0


async def test_no_other_attempt_takes_the_place_of_one_that_a_person_has_withdrawn(world, autojump_clock):
    world.add("t")
    world.configure(review="human")
    await world.work(best_of=2)
    await world.requests.withdraw(world.thread("t-a"))
    await trio.sleep(100)
    assert (world.landing(world.thread("t-b")), world.needs()) == (None, [("task", "t")])
