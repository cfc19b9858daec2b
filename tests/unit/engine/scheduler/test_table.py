"""The table of states, taken whole: every state that can be reached, with every event."""

import itertools
from dataclasses import replace

import pytest

from launcher.engine.scheduler.slots import SlotUse
from launcher.engine.scheduler.states import (
    MAX_DEATHS,
    SHOWN_AS,
    TABLE,
    UP,
    WITH_RUN,
    Effect,
    Event,
    Phase,
    State,
    slot_use,
    step,
)

RUN_IS_GONE = (Event.RUN_ENDED, Event.RUN_DIED, Event.START_FAILED, Event.RUN_REFUSED)


def can_happen(state, event):
    """The counts are bounded, so that there is a last state to find."""
    counts = {Event.VISIT: state.visits < 2, Event.LEAVE: state.visits, Event.HALT: state.halts < 2}
    counts |= {Event.RELEASE: state.halts, **dict.fromkeys(RUN_IS_GONE, state.deaths <= MAX_DEATHS)}
    return counts.get(event, True)


def all_steps():
    seen, unexplored, steps = {State()}, [State()], []
    for state in unexplored:
        for event in (each for each in Event if can_happen(state, each)):
            after, effects = step(state, event)
            steps.append((state, event, after, effects))
            if (after := replace(after, retries=min(after.retries, 1))) not in seen:
                seen.add(after)
                unexplored.append(after)
    return steps


@pytest.fixture(scope="module")
def steps():
    return all_steps()


def test_every_pair_of_phase_and_event_is_decided():
    for phase, event in itertools.product(Phase, Event):
        assert any(phase in rule.phases and rule.when is None for rule in TABLE[event]), (phase, event)
    assert SHOWN_AS.keys() == set(Phase)


def test_every_phase_is_reached_and_every_effect_is_used(steps):
    assert {after.phase for _, _, after, _ in steps} == set(Phase)
    assert {effect for *_, effects in steps for effect in effects} == set(Effect)


def test_a_run_starts_only_with_a_slot_and_the_slot_is_kept_until_the_run_is_gone(steps):
    for state, event, after, effects in steps:
        starts = state.phase not in WITH_RUN and after.phase in WITH_RUN
        assert starts == (Effect.START_RUN in effects)
        assert not starts or event is Event.SLOT_GRANTED
        if state.phase in WITH_RUN and after.phase not in WITH_RUN:
            assert event in RUN_IS_GONE
        assert (after.phase in WITH_RUN) == (slot_use(after) in (SlotUse.HELD, SlotUse.OFFERED, SlotUse.LEAVING))


def test_while_a_thread_is_halted_its_run_is_ending_or_gone(steps):
    assert {after.phase for _, _, after, _ in steps if after.halts} == {Phase.ENDING, Phase.HALTED}


def test_a_stop_leaves_nothing_running_or_waiting_to_run(steps):
    for _, event, after, effects in steps:
        if event is Event.STOP:
            assert (after.active, Effect.REFUSE_CALLERS in effects) == (False, True)
            assert after.phase in (Phase.ASLEEP, Phase.ENDING, Phase.HALTED)


def test_whenever_a_run_begins_to_end_its_jobs_are_cancelled(steps):
    for state, event, after, effects in steps:
        if after.phase is Phase.ENDING and state.phase is not Phase.ENDING:
            assert Effect.CANCEL_JOBS in effects
            assert Effect.END_RUN in effects or event is Event.RUN_ENDING


def test_only_an_idle_thread_that_nobody_visits_is_put_to_sleep(steps):
    for state, event, _, effects in steps:
        if Effect.END_RUN in effects and event not in (Event.STOP, Event.HALT):
            assert (state.phase, state.visits) == (Phase.IDLE, 0)


def test_no_phase_is_entered_without_a_way_out(steps):
    for state, event, after, effects in steps:
        if after.phase is not state.phase and after.phase in (
            Phase.BACKOFF,
            Phase.BLOCKED,
            Phase.DELAYED,
            Phase.PAUSED,
        ):
            assert Effect.START_TIMER in effects
        if after.phase is Phase.IDLE and state.phase is not Phase.IDLE:
            assert Effect.LOOK_FOR_WORK in effects
        if after.phase is Phase.ASLEEP and state.phase is not Phase.ASLEEP:
            assert Effect.LOOK_FOR_WORK in effects or event in (Event.STOP, Event.NOTHING_DUE)


def test_a_turn_begins_only_on_a_run_that_is_up_and_idle(steps):
    for state, _, after, effects in steps:
        assert (Effect.BEGIN_TURN in effects) == ((state.phase, after.phase) == (Phase.IDLE, Phase.BUSY))
        assert Effect.START_HARNESS not in effects or (after.phase in UP and after.active)


def test_a_failed_set_up_and_the_last_death_fail_the_thread_and_nothing_else_does(steps):
    failing = {(event, state.deaths) for state, event, _, effects in steps if Effect.MARK_FAILED in effects}
    assert {event for event, _ in failing} == {Event.SETUP_FAILED, Event.RUN_DIED, Event.START_FAILED}
    assert min(deaths for event, deaths in failing if event is not Event.SETUP_FAILED) == MAX_DEATHS - 1
