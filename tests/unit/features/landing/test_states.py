"""The table itself: that it decides everything, and what single steps give."""

from dataclasses import replace

import pytest

from launcher.features.evidence.verdicts import found
from launcher.features.landing import events
from launcher.features.landing.events import Cause
from launcher.features.landing.states import ENDED, MOST_TROUBLES, TABLE, Effect, Situation, pause_seconds, step
from launcher.records.landings import Alarm, Landing, LandingState

S, E = LandingState, Effect
QUEUED = Landing("app", 1, "a", "T-1", "/repo", "main", "old", asker_id=7)
USUAL = Situation(most_tries=3)
RED = events.CheckFailed("make test", "one\ntwo")
WEAKENED = found("weakened", "One is gone.") | {"size": {"files": 1, "added": 0, "removed": 3}}
WEAKENED |= {name: [] for name in ("notes", "uncommitted", "killed", "survivors", "flags")}
SAMPLES = [
    events.Replaced("new", None),
    events.Approved("human"),
    events.Rejected("human", "No"),
    events.Impossible(Cause.NO_BRANCH),
    events.Passed(True, "base", {"merged": "Work"}, {}),
    events.Cleared("merged", ["old"], "rules"),
    events.ReviewerMade(2),
    events.ReviewerReady("review-a", "Review it"),
    events.ReviewerSilent("review-a", None, False),
    RED,
    events.Flaked(["test_a"]),
    events.Doubted(WEAKENED, "It had to go."),
    events.AuthorGaveUp("It cannot be done."),
    events.BranchIsRed("main is red"),
    events.TaskEnded("a"),
    events.Proposed(1, "https://example.org/1"),
    events.ProposedByHand(1, "new", "base", True, None),
    events.FeedbackCame("in #1, CI failed."),
    events.Merged(1, "new", "main", "base", {"merged": "Work"}, ["new"], True, None),
    events.Closed(1),
    events.NotAccepted("make accept", [], None),
    *(kind("new") for kind in (events.MovedOn, events.AuthorCommitted, events.Moved)),
    *(kind("a problem") for kind in (events.Obstructed, events.Conflicted, events.Alarmed, events.MoveBlocked)),
    *(kind("a problem") for kind in (events.NoReviewer, events.WorkFailed)),
]
EACH_EVENT = [next((each for each in SAMPLES if type(each) is kind), None) or kind() for kind in TABLE]


def landing_in(state, **fields):
    return replace(QUEUED, state=state, why="Before.", **fields)


def test_every_event_has_its_rules():
    assert set(TABLE) == set(events.Event.__subclasses__())


@pytest.mark.parametrize("kind", TABLE, ids=lambda kind: kind.__name__)
def test_every_state_is_decided_exactly_once(kind):
    for state in LandingState:
        *first, last = [rule for rule in TABLE[kind] if state in rule.states]
        assert all(rule.when for rule in first) and not last.when, state


@pytest.mark.parametrize("event", EACH_EVENT, ids=lambda event: type(event).__name__)
def test_what_holds_in_every_state(event):
    for state in LandingState:
        before = landing_in(state, merged="merged" if state in (S.MOVING, S.MOVE_BLOCKED, S.LANDED) else None)
        after, effects = step(before, event, USUAL)
        assert (after.merged is not None) == (after.state in (S.MOVING, S.MOVE_BLOCKED, S.LANDED))
        may_change = state not in ENDED or (state, after.state) == (S.FAILED, S.WITHDRAWN)
        assert after.state is state or may_change or isinstance(event, events.Merged)
        assert after.state is state or after.state is not S.LANDED or isinstance(event, events.Moved | events.Merged)
        assert after.state is state or after.state is not S.MOVING or isinstance(event, events.Cleared)
        assert after.why or after.state in (S.QUEUED, S.CHECKING, S.MOVING, S.PROPOSED, S.LANDED)
        assert E.SEND_BACK not in effects and (E.REFUSE not in effects or after == before)


@pytest.mark.parametrize("event", [events.Replaced("new", 9), events.MovedOn("new"), events.AuthorCommitted("new")])
def test_another_commit_voids_all_that_was_said_of_the_last(event):
    state = S.RETURNED if isinstance(event, events.AuthorCommitted) else S.NEEDS_APPROVAL
    before = landing_in(state, approved_by="human", rejection="No", checked=True, alarm=Alarm.WAIVED, message=5)
    after, _ = step(before, event, USUAL)
    assert (after.state, after.tip, after.why, after.message) == (S.QUEUED, "new", None, None)
    assert (after.approved_by, after.rejection, after.checked, after.alarm) == (None, None, None, None)
    assert after.asker_id == (9 if isinstance(event, events.Replaced) else 7)
    assert after.attempts == (2 if state is S.RETURNED else 1)


@pytest.mark.parametrize(
    ("fields", "situation", "event", "state", "ending"),
    [
        ({"attempts": 2}, USUAL, RED, S.RETURNED, "Its log ends:\n> one\n> two"),
        ({"attempts": 3}, USUAL, RED, S.FAILED, "> two\nThat was try 3 of 3 (land.attempts)."),
        ({"attempts": 5}, USUAL, events.Rejected("review-a", "No"), S.FAILED, "try 3 of 3 (land.attempts)."),
        ({"attempts": 3}, USUAL, events.Rejected("human", "No"), S.RETURNED, "a person rejected it.\n> No"),
        ({}, Situation(3, author_is_stopped=True), RED, S.FAILED, "so it was not asked to mend that."),
        ({"reverts": [1]}, USUAL, events.Conflicted("It conflicts."), S.FAILED, "or have a thread take it out."),
    ],
)
def test_an_unfit_change_goes_back_only_to_an_author_that_may_mend_it(fields, situation, event, state, ending):
    after, effects = step(landing_in(S.CHECKING, **fields), event, situation)
    assert (after.state, after.why[-len(ending) :]) == (state, ending)
    assert [*effects] == [E.ASK_AUTHOR if state is S.RETURNED else E.TELL_OF_FAILURE]


def test_a_turn_that_was_cut_off_costs_no_try_even_if_it_was_the_last():
    after, effects = step(before := landing_in(S.RETURNED, attempts=3), events.AuthorCutOff(), USUAL)
    assert (after, [*effects]) == (before, [E.ASK_AUTHOR])


def test_a_rejection_is_kept_and_takes_back_an_approval():
    after, _ = step(landing_in(S.QUEUED, approved_by="review-a"), events.Rejected("human", "No"), USUAL)
    assert (after.rejection, after.approved_by) == ("a person rejected it.\n> No", None)


@pytest.mark.parametrize(
    ("fields", "state", "attempts"),
    [({}, S.QUEUED, 2), ({"rejection": "No."}, S.RETURNED, 2), ({"alarm": Alarm.RAISED}, S.FAILED, 1)],
)
def test_a_turn_without_a_new_commit(fields, state, attempts):
    after, _ = step(landing_in(S.RETURNED, **fields), events.AuthorChangedNothing(), USUAL)
    assert (after.state, after.attempts) == (state, attempts)


@pytest.mark.parametrize(("carrier", "finishes"), [(None, False), ("b", True)])
def test_a_task_is_done_only_if_another_thread_has_landed_its_commits(carrier, finishes):
    after, effects = step(landing_in(S.CHECKING), events.NothingToLand(carrier), USUAL)
    assert (after.state, E.FINISH_TASK in effects, "T-1 is done" in after.why) == (S.WITHDRAWN, finishes, finishes)


def test_a_revert_finishes_no_task():
    assert [*step(landing_in(S.MOVING, reverts=[1]), events.Moved("new"), USUAL)[1]] == [E.NOTE_TAKEN_BACK]


def test_only_errors_in_a_row_count():
    landing, error, pauses = QUEUED, events.WorkFailed("It broke."), []
    for _ in range(MOST_TROUBLES - 1):
        landing, _ = step(landing, error, USUAL)
        pauses.append(pause_seconds(landing, error))
    assert (landing.state, pauses) == (S.BLOCKED, [1, 2, 4, 8, 16, 32])
    assert step(landing, error, USUAL)[0].state is S.FAILED
    assert step(step(landing, events.WorkEnded(), USUAL)[0], error, USUAL)[0].troubles == 1
