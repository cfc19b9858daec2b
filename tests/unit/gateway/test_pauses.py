"""A provider's pause and its line of requests, on a mock clock."""

import pytest
import trio

from launcher.engine.runs.turn.open_turn import OpenTurn
from launcher.engine.runs.turn.provider_wait import ProviderWait
from launcher.gateway.models.errors import Prospect, Trouble
from launcher.gateway.models.pause import Pause
from launcher.gateway.models.request_line import RequestLine
from launcher.system import clock

OVERLOADED = Trouble(Prospect.PASSING, "overloaded")


def limited_until(time):
    return Trouble(Prospect.PASSING, "limited", time)


@pytest.fixture(autouse=True)
def _wall_time_is_the_mock_clocks(monkeypatch):
    monkeypatch.setattr(clock, "wall_time", trio.current_time)


def test_requests_that_fail_together_count_once_and_the_latest_reset_holds():
    pause = Pause()
    rounds = [pause.sent(0) for _ in range(4)]
    pause.failed(rounds[0], OVERLOADED, 0, 0)
    pause.failed(rounds[1], OVERLOADED, 0, 0)
    assert pause.until == 1
    pause.failed(rounds[2], limited_until(25), 0, 0)
    assert (pause.answered(rounds[3]), pause.may_send(24, None), pause.trouble.words) == (False, False, "limited")


def test_backoff_grows_with_each_round_and_starts_afresh_after_an_answer():
    pause, pauses = Pause(), []
    for fails in (True, True, True, False, True):
        sent_in = pause.sent(0)
        if fails:
            pause.failed(sent_in, OVERLOADED, 0, 0)
            pauses.append(pause.until)
        else:
            assert pause.answered(sent_in)
        pause.ended(was_answered=not fails)
    assert pauses == [1, 2, 4, 1]


def test_an_answer_after_one_failure_ends_no_outage():
    pause = Pause()
    pause.failed(pause.sent(0), OVERLOADED, 0, 0)
    assert pause.answered(pause.sent(1)) is False


async def sent_at(gate, count, most=None, first_byte=1, rest=100):
    """When each of so many requests is sent. They all arrive at once, in order."""
    times = {}

    async def request(number):
        async with gate.attempt(most, lambda: None) as attempt:
            times[number] = trio.current_time()
            await trio.sleep(first_byte)
            attempt.answered()
            await trio.sleep(rest)

    async with trio.open_nursery() as nursery:
        for number in range(count):
            nursery.start_soon(request, number)
            await trio.testing.wait_all_tasks_blocked()
    return [times[number] for number in range(count)]


async def paused_gate(until):
    gate = RequestLine()
    async with gate.attempt(None, lambda: None) as attempt:
        attempt.failed(limited_until(until))
    return gate


async def test_all_wait_for_the_reset_and_come_back_a_few_at_a_time_in_order(autojump_clock):
    assert await sent_at(await paused_gate(25), 10) == [25, 26, 26, 27, 27, 27, 27, 28, 28, 28]


async def test_a_first_request_that_is_slow_holds_the_others_back_for_five_seconds_each(autojump_clock):
    assert await sent_at(await paused_gate(25), 3, first_byte=1000) == [25, 30, 35]


async def test_max_concurrent_counts_a_request_until_its_answer_has_ended(autojump_clock):
    assert await sent_at(RequestLine(), 5, most=2, rest=9) == [0, 0, 10, 10, 20]


async def test_a_request_that_leaves_the_line_or_its_answer_frees_its_place(autojump_clock):
    gate = await paused_gate(25)
    for seconds in (10, 20):
        with trio.move_on_after(seconds):
            await sent_at(gate, 1, most=1, first_byte=1000)
    assert await sent_at(gate, 1, most=1) == [30]


async def test_waiting_does_not_count_toward_a_turns_time_but_an_interrupts_grace_runs_on(autojump_clock):
    turn = OpenTurn(None, seconds=10)
    with turn.deadline:
        await trio.sleep(4)
        with turn.clock_stopped():
            with turn.clock_stopped():
                await trio.sleep(100)
            await trio.sleep(100)
        await trio.sleep_forever()
    assert trio.current_time() == 210
    turn = OpenTurn(None, seconds=1000)
    with turn.deadline, turn.clock_stopped():
        turn.interrupt()
        await trio.sleep_forever()
    assert trio.current_time() == 220


def test_a_long_outage_is_tried_more_and_more_seldom_until_wait_seconds_are_over():
    patience, tries = ProviderWait(since=0, seconds=12 * 3600), [91]
    assert (patience.is_long(90), patience.is_long(91)) == (False, True)
    while patience.can_outwait(None, tries[-1]):
        tries.append(patience.parked_until(None, tries[-1]))
    assert (tries[1] < 120, len(tries) < 70, tries[-1]) == (True, True, 12 * 3600)
    assert (patience.parked_until(5000, 91), patience.can_outwait(50_000, 0)) == (5000, False)
