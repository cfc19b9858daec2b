"""The scheduler's rules, second by second on a mock clock."""

import itertools

import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from adapters.protocol import reports
from launcher.contract.refusal import InternalError, KeyMissing, Refusal, SandboxFailed, StorageFailed
from launcher.engine.runs.turn.open_turn import TurnEnd
from launcher.engine.scheduler.scheduler import Actor
from launcher.records.turns import TurnKind
from tests.unit.engine.scheduler.world import STOP_SECONDS

NO_KEY = KeyMissing("There is no key.")


def pauses(times, minus=0):
    return [later - earlier - minus for earlier, later in itertools.pairwise(times)]


def pauses_between_runs(world, name):
    return pauses(world.starts[name], minus=world.start_seconds + STOP_SECONDS)


async def send_all(world, thread, *texts):
    return [await world.scheduler.send(thread, text) for text in texts]


async def test_restarts_wait_one_second_and_then_twice_as_long_and_the_fifth_death_fails_the_thread(
    world, autojump_clock
):
    thread = world.add("t")
    *_, last = await send_all(world, thread, *["crash"] * 5, "hello")
    assert "died 5 times in a row" in (await world.result_of(last)).text
    assert (world.state(thread), pauses_between_runs(world, "t")) == ("failed", [1, 2, 4, 8])


@pytest.mark.parametrize("finished", ["hello", "fail"])
async def test_a_finished_turn_resets_the_count_of_deaths(world, autojump_clock, finished):
    *_, last = await send_all(world, world.add("t"), "crash", "crash", finished, "crash", "hello")
    await world.result_of(last)
    assert pauses_between_runs(world, "t") == [1, 2, 1]


@pytest.mark.parametrize(("lives", "pause"), [(59, 2), (61, 1)])
async def test_a_run_that_lives_for_a_minute_resets_the_count_of_deaths(world, autojump_clock, lives, pause):
    await world.ask(thread := world.add("t"), "crash")
    await trio.sleep(1 + world.start_seconds + lives)
    world.kill_harness(thread)
    await trio.sleep(10)
    assert pauses_between_runs(world, "t")[1] == lives + pause


async def test_restarting_a_failed_thread_resets_the_count_of_deaths(world, autojump_clock):
    await send_all(world, thread := world.add("t"), *["crash"] * 5)
    await trio.sleep(60)
    world.starts.clear()
    *_, last = await send_all(world, thread, "crash", "hello")
    assert ((await world.result_of(last)).ok, pauses_between_runs(world, "t")) == (True, [1])


async def test_the_owner_hears_of_the_first_death_and_of_the_failure(world, autojump_clock):
    coder = world.add("coder", owner=world.add("pm"))
    await send_all(world, coder, *["crash"] * 5)
    await trio.sleep(60)
    assert [text.partition(":")[0] for text in world.prompts["pm"]] == [
        "Its sandbox died, and is being restarted",
        "The thread failed",
    ]


async def test_an_owner_whose_own_request_died_hears_only_its_result(world, autojump_clock):
    pm = world.add("pm")
    await world.scheduler.send(world.add("coder", owner=pm), "crash", Actor(pm))
    await trio.sleep(60)
    assert world.prompts["pm"] == ["The turn failed: the harness was killed by SIGKILL"]


async def test_a_second_interrupt_does_not_stretch_the_grace(world, autojump_clock):
    request = await world.scheduler.send(thread := world.add("t"), "deaf")
    began = trio.current_time()
    world.tasks.start_soon(world.scheduler.interrupt, thread)
    await trio.sleep(9)
    await world.scheduler.interrupt(thread)
    assert (trio.current_time() - began, world.result(request).outcome) == (10 + STOP_SECONDS, "interrupted")


async def test_each_way_for_a_turn_to_end_has_its_outcome(world, autojump_clock):
    world.configure(turn_seconds=100)
    thread, scheduler = world.add("t"), world.scheduler
    for text in ("hello", "fail", "crash", "deaf"):
        await world.ask(thread, text)
    for end in (scheduler.interrupt, scheduler.stop, lambda _: scheduler.shut_down()):
        await scheduler.send(thread, "hang")
        await end(thread)
    outcomes = ["answered", "failed", "failed", "timed-out", "interrupted", "interrupted", "cut-off"]
    turns = world.records.turns.of(thread, 0)
    assert [(turn.number, turn.outcome) for turn in turns] == list(enumerate(outcomes, 1))
    assert [world.result(turn.message).outcome for turn in turns] == outcomes


async def test_an_idle_thread_sleeps_after_idle_seconds_from_its_last_turn_or_visit(world, autojump_clock):
    await world.ask(thread := world.add("t"), "hello")
    await trio.sleep(899)
    await world.ask(thread, "hello")
    await trio.sleep(899)
    with world.scheduler.kept_awake(thread):
        await trio.sleep(5000)
    await trio.sleep(899)
    assert (world.state(thread), len(world.starts["t"])) == ("idle", 1)
    await trio.sleep(2)
    assert world.state(thread) == "asleep"


async def test_slots_go_first_come_first_served_and_a_thread_that_wakes_again_goes_to_the_back(world, autojump_clock):
    world.configure(max_running=1)
    a, b, c, d = map(world.add, "abcd")
    for thread in (a, d, b, c):
        await world.scheduler.send(thread, "answer 10")
    await trio.sleep(15)
    await world.ask(a, "hello")
    order = sorted((at, name) for name, times in world.starts.items() for at in times)
    assert ("".join(name for _, name in order), world.most_running) == ("adbca", 1)


async def test_a_change_of_max_running_starts_the_queued_or_puts_the_longest_idle_to_sleep(world, autojump_clock):
    world.configure(max_running=1)
    threads = [world.add(name) for name in "abc"]
    for thread, seconds in zip(threads, (30, 10, 20), strict=True):
        await world.scheduler.send(thread, f"answer {seconds}")
    world.configure(max_running=3)
    await trio.sleep(1)
    assert [world.state(thread) for thread in threads] == ["busy"] * 3
    await trio.sleep(60)
    world.configure(max_running=2)
    await trio.sleep(1)
    assert [world.state(thread) for thread in threads] == ["idle", "asleep", "idle"]


async def test_a_blocked_thread_keeps_its_messages_tries_again_and_refuses_new_ones(world, autojump_clock):
    _, waiting = await send_all(world, thread := world.add("t"), "crash", "hello")
    world.refusals["t"] = NO_KEY
    await trio.sleep(60)
    assert pauses(world.starts["t"][1:], minus=world.start_seconds)[:6] == [1, 2, 4, 8, 10, 10]
    assert (world.state(thread), world.scheduler.status(thread).why) == ("queued", "There is no key.")
    with pytest.raises(Refusal, match="no key"):
        await world.scheduler.send(thread, "another")
    del world.refusals["t"]
    assert (await world.result_of(waiting)).ok
    assert world.prompts["t"] == ["crash", "hello"]


async def test_a_sandbox_that_cannot_start_counts_as_a_death(world, autojump_clock):
    _, waiting = await send_all(world, thread := world.add("t"), "crash", "hello")
    world.broken_sandboxes["t"] = SandboxFailed("No namespaces.")
    assert (await world.result_of(waiting)).text.endswith("last because No namespaces.")
    assert (world.state(thread), len(world.starts["t"])) == ("failed", 5)


async def test_a_stop_refuses_those_who_wait_for_the_run_and_does_not_wait_for_its_start(world, autojump_clock):
    world.start_seconds, thread = 30, world.add("t")

    async def send():
        with pytest.raises(Refusal, match="was stopped"):
            await world.scheduler.send(thread, "hello")

    async with trio.open_nursery() as nursery:
        nursery.start_soon(send)
        await trio.sleep(1)
        await world.scheduler.stop(thread)
    assert (trio.current_time(), world.running, world.records.messages.log(thread, 0)) == (1, {}, [])


async def test_messages_that_come_during_a_wake_keep_their_order(world, autojump_clock):
    world.start_seconds, thread = 30, world.add("t")
    for number in range(20):
        world.tasks.start_soon(world.scheduler.send, thread, str(number))
        await wait_all_tasks_blocked()
    await trio.sleep(60)
    assert world.prompts["t"] == [str(number) for number in range(20)]


async def test_a_result_whose_state_cannot_be_read_is_tried_again_with_backoff(world, autojump_clock):
    pm = world.add("pm")
    world.state_unreadable.add("pm")
    await world.scheduler.send(world.add("coder", owner=pm), "hello", Actor(pm))
    await trio.sleep(30)
    assert pauses(world.tries) == [1, 2, 4, 8]
    world.state_unreadable.clear()
    await trio.sleep(10)
    assert world.prompts["pm"] == ["done"]


async def test_a_persons_turn_comes_after_the_one_under_way_and_before_the_queue(world, autojump_clock):
    await send_all(world, thread := world.add("t"), "answer 10", "hello")

    async def work(run):
        return TurnEnd("answered")

    async with world.scheduler.visit(thread) as run:
        await world.scheduler.take_turn(run, TurnKind.TERMINAL, work)
    await trio.sleep(1)
    assert [turn.kind for turn in world.records.turns.of(thread, 0)] == ["message", "terminal", "message"]


async def test_a_turn_that_the_agent_begins_keeps_the_thread_busy_and_its_end_is_told(world, autojump_clock):
    await world.scheduler.resume(thread := world.add("t"))
    world.running["t"].harness.hear(reports.TurnStarted())
    await trio.sleep(1000)
    assert world.state(thread) == "busy"
    await world.scheduler.stop(thread)
    assert [message.text for message in world.records.messages.inbox()] == [
        "A turn that the agent began by itself was cut off: the thread was stopped"
    ]


async def test_a_removal_gives_way_if_the_thread_was_used_since_it_was_checked(world, autojump_clock):
    activity = world.scheduler.machine(thread := world.add("t")).activity
    await world.ask(thread, "hello")
    with pytest.raises(Refusal, match="was used"):
        await world.removal.remove(thread, activity_when_checked=activity)
    assert world.state(thread) == "idle"


async def test_a_turn_counts_as_use_of_the_thread_also_when_no_caller_began_it(world, autojump_clock):
    pm = world.add("pm")
    activity = world.scheduler.activity(pm)
    await world.scheduler.send(world.add("coder", owner=pm), "hello", Actor(pm))
    await trio.sleep(5)
    assert world.scheduler.activity(pm) > activity


async def test_a_stopped_thread_takes_no_result_during_a_visit(world, autojump_clock):
    pm = world.add("pm")
    await world.scheduler.send(world.add("coder", owner=pm), "answer 1", Actor(pm))
    await world.scheduler.stop(pm)
    await trio.sleep(5)
    async with world.scheduler.visit(pm):
        await trio.sleep(5)
    assert (world.prompts["pm"], world.running.keys()) == ([], {"coder"})


@pytest.mark.parametrize("slow", [False, True])
async def test_a_run_that_cannot_start_puts_nobody_to_sleep(world, autojump_clock, slow):
    world.configure(max_running=1)
    await world.ask(first := world.add("first"), "hello")
    world.refusals["t"], world.slow_checks = NO_KEY, slow
    with pytest.raises(Refusal, match="no key"):
        await world.scheduler.send(world.add("t"), "hello")
    assert (world.state(first), world.starts["t"]) == ("idle", [])


async def test_a_visitor_who_gives_up_leaves_no_run_and_no_turn_behind(world, autojump_clock):
    world.configure(max_running=1)
    await world.scheduler.send(busy := world.add("busy"), "answer 10")
    await world.scheduler.stop(stopped := world.add("stopped"))
    for thread in (stopped, busy):
        with trio.move_on_after(1):
            async with world.scheduler.visit(thread) as run:
                await world.scheduler.take_turn(run, TurnKind.COMPACT, None)
    await trio.sleep(60)
    assert (world.starts["stopped"], world.state(busy), len(world.records.turns.of(busy, 0))) == ([], "idle", 1)


async def test_a_full_disk_never_fails_a_thread_and_a_person_can_still_stop_it(world, autojump_clock):
    _, waiting = await send_all(world, thread := world.add("t"), "crash", "hang")
    world.broken_sandboxes["t"] = StorageFailed("The disk is full.")
    await trio.sleep(600)
    del world.broken_sandboxes["t"]
    await trio.sleep(20)
    assert world.state(thread) == "busy"
    world.records.database.rows("PRAGMA query_only = ON")
    await world.scheduler.stop(thread)
    assert (world.state(thread), world.running, world.result(waiting)) == ("stopped", {}, None)
    world.records.database.rows("PRAGMA query_only = OFF")
    world.records.database.catch_up()
    assert (world.result(waiting).outcome, world.records.threads.get(thread.id).stopped) == ("interrupted", True)


async def test_a_run_that_breaks_after_it_was_ready_is_restarted(world, autojump_clock):
    await world.ask(thread := world.add("t"), "hello")
    world.running["t"].fail(InternalError("A bug."))
    await trio.sleep(5)
    assert (world.state(thread), len(world.starts["t"])) == ("idle", 2)


async def test_a_failure_that_the_runs_end_has_caused_is_explained_by_that_end(world, autojump_clock):
    request = await world.scheduler.send(world.add("t"), "deaf")
    world.tasks.start_soon(world.scheduler.shut_down)
    await trio.sleep(STOP_SECONDS / 2)
    world.running["t"].harness.hear(reports.Finished(False, "aborted"))
    assert (await world.result_of(request)).outcome == "cut-off"
