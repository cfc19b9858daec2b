"""The rules that docs/landing.md promises, one at a time, on a mock clock."""

from unittest.mock import patch

import pytest
import trio

from launcher.contract.events import EventKind
from launcher.contract.refusal import Forbidden, GitFailed, InvalidRequest, LaunchRevoked, StorageFailed, ThreadRunning
from launcher.engine.scheduler.scheduler import Actor
from tests.unit.features.landing.world import CHECK_SECONDS


def states_told(world, author):
    query = "SELECT details ->> 'state' FROM events WHERE thread_id = ? AND kind = 'landing' ORDER BY id"
    return [state for (state,) in world.records.database.rows(query, author.id)]


def revoke(world):
    world.records.events.add_to_project("stub", EventKind.LAUNCH_REVOKED)


def restore(world):
    world.records.events.add_to_project("stub", EventKind.LAUNCH_RESTORED)


async def test_changes_that_are_queued_together_share_one_check(world, autojump_clock):
    authors = [world.author(name) for name in "abc"]
    await world.land(*authors)
    assert (await world.reaches(authors[1], "landed")).checked_with == ["a", "c"]
    assert world.checks == world.moves == ["start+a.1+b.1+c.1"]
    assert states_told(world, authors[0]) == ["queued", "checking", "moving", "landed"]


async def test_of_a_red_batch_only_the_faulty_change_loses_a_try(world, autojump_clock):
    authors = [world.author(name) for name in "abcd"]
    world.faulty.add("c.1")
    world.menders.add("c")
    await world.land(*authors)
    await world.reaches(authors[2], "landed")
    assert sorted(world.landed()) == ["a.1", "b.1", "c.2", "d.1"]
    assert [world.landing(author).attempts for author in authors] == [1, 1, 2, 1]
    assert "> It is red." in world.threads.prompts["c"][0]


async def test_a_change_fails_after_its_last_try_and_its_owner_hears_of_that_once(world, autojump_clock):
    world.faulty.add("a.1")
    await world.land(author := world.author("a"))
    assert (await world.reaches(author, "failed")).why.endswith("That was try 3 of 3 (land.attempts).")
    assert (len(world.threads.prompts["a"]), len(world.news()), world.landed()) == (2, 1, [])


async def test_an_agent_cannot_queue_a_commit_again_whose_tries_ran_out(world, autojump_clock):
    world.configure(attempts=1)
    world.faulty.add("a.1")
    await world.requests.add_for_agent(author := world.author("a"), pm := Actor(world.pm))
    first = await world.reaches(author, "failed")
    with pytest.raises(Forbidden, match="only a person can queue it again"):
        await world.requests.add_for_agent(author, pm)
    with patch.object(world, "tip_of", lambda name: "a.1"), pytest.raises(Forbidden, match="only a person"):
        await world.requests.add_for_agent(world.author("copy"), pm)
    await world.land(author)
    assert (await world.reaches(author, "failed")).id != first.id
    world.commit("a")
    await world.requests.add_for_agent(author, pm)
    await world.reaches(author, "landed")


async def test_an_author_that_a_person_has_stopped_is_not_woken(world, autojump_clock):
    world.conflicting.add("a.1")
    await world.threads.scheduler.stop(author := world.author("a"))
    await world.land(author)
    assert "Its author is stopped" in (await world.reaches(author, "failed")).why
    assert world.threads.prompts["a"] == []


async def test_an_alarm_that_the_author_leaves_fails_at_once_and_a_person_can_waive_it(world, autojump_clock):
    world.secret.add("a.1")
    await world.land(author := world.author("a"))
    failed = await world.reaches(author, "failed")
    assert (failed.attempts, failed.is_alarming, world.checks) == (1, True, [])
    await world.requests.approve(author, None)
    await world.reaches(author, "landed")


async def test_a_verdict_is_void_once_the_author_has_made_another_commit(world, autojump_clock):
    world.configure(review="human")
    await world.land(author := world.author("a"))
    await world.reaches(author, "needs-approval")
    world.commit("a")
    with pytest.raises(InvalidRequest, match="verdict is void"):
        await world.requests.approve(author, None)
    await world.reaches(author, "needs-approval")
    await world.requests.approve(author, None)
    world.commit("a")  # This comes while the approved commit is checked again.
    await trio.sleep(100)
    assert (world.landing(author).tip, world.landing(author).state, world.landed()) == ("a.3", "needs-approval", [])


async def test_a_persons_rejection_reaches_the_author_even_after_the_last_try(world, autojump_clock):
    world.configure(review="human", attempts=1)
    await world.land(author := world.author("a"))
    await world.reaches(author, "needs-approval")
    await world.requests.reject(author, "Not like this")
    assert "no new commit since a person rejected it" in (await world.reaches(author, "failed")).why
    assert "> Not like this" in world.threads.prompts["a"][0]


async def test_a_silent_reviewer_is_asked_three_times_and_then_a_person_decides(world, autojump_clock):
    world.configure(review="agent")
    await world.land(author := world.author("a"))
    assert (await world.reaches(author, "needs-approval")).why == "review-reviewers.1 gave no verdict"
    assert len(world.threads.prompts["review-reviewers.1"]) == 3
    assert states_told(world, author) == ["queued", "checking", "in-review", "needs-approval"]
    with pytest.raises(InvalidRequest, match="No change waits for your verdict"):
        await world.requests.give_verdict(Actor(world.records.threads.named("review-reviewers.1")), True, "Late")


async def test_an_agents_approval_does_not_let_a_protected_file_through(world, autojump_clock):
    world.configure(review="agent")
    world.reviewer_waits = True
    world.protected.add("a.1")
    await world.land(author := world.author("a"))
    reviewer = world.records.threads.get((await world.reaches(author, "in-review")).reviewer_id)
    await trio.sleep(1)
    await world.requests.give_verdict(Actor(reviewer), True, "Good")
    assert "protected files: 'ci'" in (await world.reaches(author, "needs-approval")).why


async def test_a_revocation_holds_what_an_agent_has_queued_until_a_person_lands_it(world, autojump_clock):
    await world.requests.add_for_agent(author := world.author("a"), Actor(world.pm))
    await world.reaches(author, "checking")
    revoke(world)
    await trio.sleep(100)
    assert (world.landing(author).state, world.landed()) == ("queued", [])
    with pytest.raises(LaunchRevoked):
        await world.requests.add_for_agent(author, Actor(world.pm))
    await world.land(author)
    await world.reaches(author, "landed")


async def test_halving_leaves_an_agents_change_alone_while_launches_are_revoked(world, autojump_clock):
    held, other = world.author("held"), world.author("other")
    world.faulty.add("held.1")
    async with trio.open_nursery() as together:
        together.start_soon(world.requests.add_for_agent, held, Actor(world.pm))
        together.start_soon(world.land, other)
    await trio.sleep(2)
    assert world.landing(held).checked_with == ["other"]
    revoke(world)
    await world.reaches(other, "landed")
    await trio.sleep(100)
    assert (world.landing(held).state, world.landing(held).attempts) == ("queued", 1)
    restore(world)
    await world.reaches(held, "failed")


async def test_halving_parts_threads_whose_hosts_have_come_to_differ(world, autojump_clock):
    a, b, c, bad = (world.author(name) for name in ("a", "b", "c", "bad"))
    world.faulty.add("bad.1")
    await world.land(a, b, c, bad)
    await trio.sleep(CHECK_SECONDS / 2)
    world.records.database.change("UPDATE threads SET allow_hosts = 'example.invalid' WHERE id = ?", b.id)
    assert (await world.reaches(b, "landed")).checked_with == []


async def test_a_blocked_move_is_tried_again_quietly_without_another_check(world, autojump_clock):
    world.obstacle = "A file is in the way."
    await world.land(author := world.author("a"))
    await trio.sleep(600)
    world.obstacle, cleared = None, trio.current_time()
    await world.reaches(author, "landed")
    assert (len(world.checks), trio.current_time() - cleared < 3) == (1, True)
    assert states_told(world, author) == ["queued", "checking", "moving", "blocked", "landed"]


async def test_a_batch_that_has_passed_is_checked_again_if_it_loses_a_member(world, autojump_clock):
    world.obstacle = "A file is in the way."
    await world.land(a := world.author("a"), b := world.author("b"))
    await world.reaches(b, "move-blocked")
    await world.requests.withdraw(a)
    world.obstacle = None
    await world.reaches(b, "landed")
    assert world.checks == ["start+a.1+b.1", "start+b.1"]


async def test_a_change_is_checked_again_if_the_branch_moves_during_its_check(world, autojump_clock):
    await world.land(author := world.author("a"))
    await trio.sleep(CHECK_SECONDS / 2)
    world.branch += "+mine"
    assert (await world.reaches(author, "landed")).attempts == 1
    assert world.checks == ["start+a.1", "start+mine+a.1"]


async def test_a_rule_that_is_added_during_the_check_applies_to_the_change(world, autojump_clock):
    await world.land(author := world.author("a"))
    await trio.sleep(CHECK_SECONDS / 2)
    world.configure(review="human")
    await world.reaches(author, "needs-approval")
    assert world.landed() == []


async def test_an_agents_change_fails_if_its_project_no_longer_has_a_check(world, autojump_clock):
    await world.requests.add_for_agent(author := world.author("a"), Actor(world.pm))
    world.configure(check=None)
    assert "only a person may land it" in (await world.reaches(author, "failed")).why


async def test_an_error_that_is_not_the_authors_is_tried_for_about_a_minute(world, autojump_clock):
    world.fetch_error = GitFailed("The remote is silent.")
    await world.land(author := world.author("a"))
    failed = await world.reaches(author, "failed")
    assert (failed.why, failed.attempts, 60 < trio.current_time() < 70) == ("The remote is silent.", 1, True)
    assert world.threads.prompts["a"] == []


async def test_a_full_disk_is_waited_out_however_long_it_lasts(world, autojump_clock):
    world.fetch_error = StorageFailed("The disk is full.")
    await world.land(author := world.author("a"))
    await trio.sleep(150)
    world.fetch_error = None
    assert (await world.reaches(author, "landed")).attempts == 1


async def test_after_a_kill_in_a_move_nothing_is_decided_until_the_branch_was_asked(world, autojump_clock):
    world.dies_in_next_move = True
    await world.land(author := world.author("a"))
    await world.reaches(author, "moving")
    with pytest.raises(ThreadRunning, match="is landing just now"):
        await world.requests.withdraw(author)
    await world.restart()
    await world.reaches(author, "landed")
    assert (len(world.moves), len(world.news())) == (1, 1)


async def test_a_landing_whose_thread_is_removed_leaves_its_batch(world, autojump_clock):
    await world.land(a := world.author("a"), b := world.author("b"))
    await trio.sleep(CHECK_SECONDS / 2)
    await world.threads.removal.remove(a)
    await world.reaches(b, "landed")
    assert (world.landing(a).state, world.landed()) == ("withdrawn", ["b.1"])
