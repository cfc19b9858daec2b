"""What an agent may do to other threads."""

from types import SimpleNamespace

import pytest

from launcher.contract.events import EventKind
from launcher.contract.refusal import Forbidden, LaunchRevoked, LimitReached, NotFound
from launcher.engine.scheduler import limits
from launcher.engine.scheduler.access import reach
from launcher.engine.scheduler.limits import check_may_launch, check_may_send
from launcher.engine.scheduler.scheduler import Actor
from launcher.records.threads import Standing

INACTIVE = [Standing.FAILED, Standing.STOPPED_BY_OWNER]


def standing(world, thread, value):
    world.records.database.change("UPDATE threads SET standing = ? WHERE id = ?", value, thread.id)
    return world.records.threads.get(thread.id)


@pytest.mark.parametrize("inactive", INACTIVE)
async def test_a_revocation_keeps_a_pm_from_starting_threads_and_not_from_writing_to_running_ones(world, inactive):
    coder = world.add("coder", pm := world.add("pm"))
    world.records.events.add_to_project("stub", EventKind.LAUNCH_REVOKED)
    check_may_send(world.records, pm, coder)
    check_may_launch(world.records, world.add("elsewhere", project="other"))
    with pytest.raises(LaunchRevoked):
        check_may_launch(world.records, pm)
    with pytest.raises(LaunchRevoked):
        check_may_send(world.records, pm, coder := standing(world, coder, inactive))
    world.records.events.add_to_project("stub", EventKind.LAUNCH_RESTORED)
    check_may_send(world.records, pm, coder)


async def test_only_a_person_starts_again_what_a_person_has_stopped(world):
    coder = world.add("coder", pm := world.add("pm"))
    with pytest.raises(Forbidden, match="only a human"):
        check_may_send(world.records, pm, standing(world, coder, Standing.STOPPED_BY_HUMAN))


@pytest.mark.parametrize("inactive", INACTIVE)
async def test_only_its_owner_starts_a_thread_again(world, inactive):
    coder, peer = world.add("coder", world.add("pm")), world.add("peer")
    check_may_send(world.records, peer, coder)
    with pytest.raises(Forbidden, match="only pm can start it"):
        check_may_send(world.records, peer, standing(world, coder, inactive))
    with pytest.raises(Forbidden, match="to itself"):
        check_may_send(world.records, peer, peer)


async def test_a_failed_thread_counts_among_those_that_a_pm_may_own_and_a_stopped_one_does_not(world, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OWNED", 2)
    pm = world.add("pm")
    stopped = standing(world, world.add("stopped", pm), Standing.STOPPED_BY_OWNER)
    failed = standing(world, world.add("failed", pm), Standing.FAILED)
    check_may_launch(world.records, pm)
    world.add("running", pm)
    check_may_send(world.records, pm, failed)
    for adds_one in (lambda: check_may_launch(world.records, pm), lambda: check_may_send(world.records, pm, stopped)):
        with pytest.raises(LimitReached, match="owns 2 threads"):
            adds_one()


async def test_an_agent_cannot_fill_a_threads_queue(world, autojump_clock, monkeypatch):
    monkeypatch.setattr(limits, "MAX_QUEUED", 2)
    coder = world.add("coder", pm := world.add("pm"))
    while world.records.messages.queue_length(coder.id) < 2:
        check_may_send(world.records, pm, coder)
        await world.scheduler.send(coder, "hang")
    with pytest.raises(LimitReached, match="2 messages waiting"):
        check_may_send(world.records, pm, coder)


async def test_peers_may_talk_only_so_long_without_a_person(world, autojump_clock):
    one, other = world.add("one"), world.add("other")
    for _ in range(limits.MAX_TO_PEER):
        await world.scheduler.send(other, "hello", Actor(one))
    with pytest.raises(LimitReached, match="25 messages"):
        await world.scheduler.send(other, "hello", Actor(one))
    await world.ask(one, "Go on")
    check_may_send(world.records, one, other)


async def test_an_agent_reaches_its_own_threads_and_learns_nothing_of_other_projects(world):
    coder, threads = world.add("coder", pm := world.add("pm")), world.records.threads
    peer = world.add("peer")
    world.add("foreign", project="other")
    caller = SimpleNamespace(project="stub", agent=SimpleNamespace(name="pm", thread_id=pm.id))
    assert reach(caller, threads, "coder") == coder
    assert (reach(caller, threads, "pm", also_own=True), reach(caller, threads, "peer", also_any=True)) == (pm, peer)
    for name, options in (("pm", {}), ("peer", {}), ("peer", {"also_own": True})):
        with pytest.raises(Forbidden, match="does not own"):
            reach(caller, threads, name, **options)
    for name in ("foreign", "nobody"):
        with pytest.raises(NotFound, match=f"has no thread '{name}'"):
            reach(caller, threads, name, also_any=True)
