"""Which changes share a check, and how a batch that fails is halved."""

import dataclasses
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from launcher.config.settings import Land, Project
from launcher.features.landing.batches import Bisection, Member, cleared_with, may_move, next_batch, rules_of
from launcher.records.landings import Landing, LandingState

PROJECT = Project(check="make test")


def member(number, hosts=(), **columns):
    landing = Landing("app", number, f"t{number}", None, "/app", "main", "tip", None, number, rules=rules_of(PROJECT))
    return Member(dataclasses.replace(landing, **columns), SimpleNamespace(hosts=hosts))


def work_through(changes, passes):
    """Returns each tip of the branch, the change that was sent back, and the number of checks."""
    bisection, tips, checks = Bisection(changes), [[]], 0
    while part := bisection.part:
        checks += 1
        if passes(tree := [*tips[-1], *part]):
            tips.append(tree)
            bisection = bisection.after_landing()
        elif len(part) == 1:
            return tips, part[0], checks
        else:
            bisection = bisection.after_failure()
    return tips, None, checks


def test_a_batch_that_passes_takes_one_check_and_one_move():
    assert work_through([1, 2, 3], lambda _: True) == ([[], [1, 2, 3]], None, 1)


@pytest.mark.parametrize("size", [1, 2, 3, 10, 16])
def test_halving_lands_all_before_the_later_of_two_that_clash_and_blames_only_that(size):
    for later in range(size):
        for earlier in range(later + 1):
            tips, blamed, checks = work_through(range(size), lambda tree, both={earlier, later}: not both <= {*tree})
            assert (tips[-1], blamed) == ([*range(later)], later)
            assert checks <= 2 + (size - 1).bit_length()


def test_only_changes_on_the_same_terms_share_a_check():
    unlike = [{"hosts": ["example.org"]}, {"project": "other"}, {"branch": "dev"}, {"state": LandingState.BLOCKED}]
    due = [member(0), *(member(number, **columns) for number, columns in enumerate(unlike, 1)), member(5)]
    assert next_batch(due[0], due) == [due[0], due[5]]
    assert next_batch(due[4], due) == [due[4]]


def test_a_slow_change_shares_no_check():
    due = [member(0), member(1, is_slow=True), member(2)]
    assert (next_batch(due[0], due), next_batch(due[1], due)) == ([due[0], due[2]], [due[1]])


def test_a_batch_is_moved_only_whole_and_under_the_settings_that_it_passed_with():
    batch = [member(number, state=LandingState.MOVING, batch=["t0", "t1", "t2"]) for number in range(3)]
    alone, other = member(3, state=LandingState.MOVING), member(4, state=LandingState.MOVING)
    assert cleared_with(batch[1], [*batch, alone]) == batch and cleared_with(alone, [alone, other]) == [alone]
    landings = [each.landing for each in batch]
    assert may_move(landings, PROJECT) and may_move([alone.landing], PROJECT)
    assert not may_move(landings[:2], PROJECT) and not may_move(landings[1:], PROJECT)
    assert not may_move(landings, replace(PROJECT, land=Land(batch=1)))
    assert not may_move(landings, replace(PROJECT, check="true"))
