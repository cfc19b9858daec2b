"""Whatever people, agents and the machine do to the landings, in whatever order, the queue keeps its promises."""

import logging
import random
from collections import Counter
from contextlib import nullcontext, suppress

import pytest
import trio
import trio.testing

from launcher.contract.refusal import GitFailed, Refusal
from launcher.engine.scheduler.scheduler import Actor
from tests.unit.features.landing.world import open_landing_world

NAMES = "abcd"
REQUESTS = ("land", "land_all", "land_as_pm", "approve", "reject", "withdraw")
PAUSES = (0, 0, 0.125, 0.25, 0.5, 2, 4, 9)
"""Some are exactly as long as a merge or a check, so that events also fall into one instant."""


class Day:
    """Each public method is one thing that can happen."""

    def __init__(self, world):
        self._world = world
        self._authors = {name: world.author(name) for name in NAMES}
        self._approved = set()
        world.menders |= {"a", "b"}

    async def land(self, author):
        await self._world.land(author)

    async def land_all(self, author):
        await self._world.land(*self._authors.values())

    async def land_as_pm(self, author):
        await self._world.requests.add_for_agent(author, Actor(self._world.pm))

    async def commit(self, author):
        self._world.commit(author.name)

    async def commit_a_fault(self, author):
        self._world.faulty.add(self._world.commit(author.name))

    async def commit_a_conflict(self, author):
        self._world.conflicting.add(self._world.commit(author.name))

    async def commit_a_secret(self, author):
        self._world.secret.add(self._world.commit(author.name))

    async def commit_to_protected_files(self, author):
        self._world.protected.add(self._world.commit(author.name))

    async def approve(self, author):
        self._approved.add((await self._world.requests.approve(author, None)).tip)

    async def reject(self, author):
        await self._world.requests.reject(author, "No.")

    async def withdraw(self, author):
        await self._world.requests.withdraw(author)

    async def stop_author(self, author):
        if author.name == "c":
            await self._world.threads.scheduler.stop(author)

    async def remove_author(self, author):
        if author.name == "d":
            await self._world.threads.removal.remove(author)

    async def move_the_branch(self, author):
        self._world.branch += f"+{self._world.commit('person')}"

    async def restart(self, author):
        await self._world.restart()

    async def die_in_a_move(self, author):
        self._world.dies_in_next_move = True

    async def get_in_the_way(self, author):
        self._world.obstacle = "A file is in the way."
        await trio.sleep(5)
        self._world.obstacle = None

    async def lose_the_remote(self, author):
        self._world.fetch_error = GitFailed("The remote is silent.")
        await trio.sleep(5)
        self._world.fetch_error = None

    async def _do(self, action, name):
        with suppress(Refusal), self._world.connection() if action in REQUESTS else nullcontext():
            await getattr(self, action)(self._authors[name])


ACTIONS = [name for name in vars(Day) if not name.startswith("_")] + ["land", "land_all", "commit", "approve"] * 2


async def live_through(folder, chance):
    async with open_landing_world(folder) as world:
        world.configure(review=(review := chance.choice(["none", "none", "agent", "human"])), attempts=2)
        day = Day(world)
        with trio.fail_after(10_000):  # Every caller gets an answer.
            async with trio.open_nursery() as callers:
                for _ in range(60):
                    callers.start_soon(day._do, chance.choice(ACTIONS), chance.choice(NAMES))
                    await trio.sleep(chance.choice(PAUSES))
        await trio.sleep(1000)

        landings = world.records.landings.of_project("stub")
        assert {landing.state for landing in landings} <= {"landed", "failed", "withdrawn", "needs-approval"}
        on_branch = [commit for commit in world.landed() if not commit.startswith("person")]
        on_record = [each.tip for each in landings if each.has_landed or "was being moved" in (each.why or "")]
        assert Counter(each.tip for each in landings if each.has_landed) <= Counter(on_branch) <= Counter(on_record)
        assert len(on_branch) == len({*on_branch}), "a commit has landed twice"
        assert {*world.moves} <= {*world.checks}, "the branch was moved to an unchecked tree"
        assert not (world.faulty | world.conflicting) & {*on_branch}
        need_a_person = {*on_branch} if review != "none" else {*on_branch} & (world.secret | world.protected)
        assert need_a_person <= day._approved
        told = Counter(text.split()[0] for text in world.news() if " has landed " in text)
        landed = Counter(each.thread for each in landings if each.has_landed)
        assert {name: told[name] for name in "abc"} == {name: landed[name] for name in "abc"}


@pytest.mark.parametrize("seed", range(20))
def test_only_checked_and_approved_commits_land_each_once_and_no_landing_is_left_hanging(tmp_path, caplog, seed):
    with caplog.at_level(logging.ERROR):
        trio.run(live_through, tmp_path, random.Random(seed), clock=trio.testing.MockClock(autojump_threshold=0))
    assert caplog.text == ""
