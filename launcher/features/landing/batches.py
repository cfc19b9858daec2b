"""Decides which changes are checked together, and which of them are checked next when that fails. No I/O."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from launcher.config.settings import Land, Project
from launcher.features.landing import events
from launcher.features.landing.events import Event
from launcher.features.landing.states import CLEARED
from launcher.records.landings import Landing, LandingState
from launcher.records.threads import HUMAN, Thread

T = TypeVar("T")


@dataclass(frozen=True)
class Member:
    """A change in a batch."""

    landing: Landing
    author: Thread


def next_batch(first: Member, due: Sequence[Member]) -> list[Member]:
    """`first`, and the later ones that may share its check. One that is blocked or slow would hold up the others.

    One for a pull request is checked alone, since nobody knows with which others it will be merged.
    """

    def terms(member: Member) -> object:
        """A check may reach its thread's hosts, and no other thread's code is to gain those."""
        return member.landing.destination, set(member.author.hosts)

    def may_share(member: Member) -> bool:
        landing = member.landing
        return landing.state is LandingState.QUEUED and not (landing.is_slow or landing.via_forge)

    if not may_share(first):
        return [first]
    later = (each for each in due if each.landing.id > first.landing.id and may_share(each))
    by_task: dict[str | int, Member] = {}  # A task lands once, so a batch has only the first of its threads.
    for member in (first, *(each for each in later if terms(each) == terms(first))):
        by_task.setdefault(member.landing.task or member.landing.id, member)
    return list(by_task.values())


def cleared_with(member: Member, members: Sequence[Member]) -> list[Member]:
    """What is left of the batch in which this one has passed, and now only waits for the branch to be moved."""
    batch = member.landing.batch
    return (
        [each for each in members if each.landing.state in CLEARED and each.landing.batch == batch]
        if batch
        else [member]
    )


def rules_of(project: Project) -> str:
    """A hash of the settings that decide whether a change may land, and in what form."""
    land = project.land
    checking = (project.check, project.tests, project.prepare, project.setup, project.copy)
    rules = (*checking, land.method, land.review, land.protect, land.exempt, land.evidence)
    return hashlib.sha256(ascii(rules).encode()).hexdigest()


def may_move(landings: Sequence[Landing], project: Project) -> bool:
    """Whether their check still counts. Without one of its members, a batch is a tree that nobody has checked."""
    is_whole = [*landings[0].batch] in ([], [landing.thread for landing in landings])
    return is_whole and len(landings) <= project.land.batch and landings[0].rules == rules_of(project)


def verdict_wanted(land: Land, protected: Sequence[str], approved_by: str | None) -> Event | None:
    """Whose verdict a change still lacks. A person's approval stands for every other."""
    if approved_by == HUMAN:
        return None
    if land.review == "agent" and not approved_by:
        return events.ReviewWanted()
    if protected or land.review == "human":
        return events.ApprovalWanted(protected)
    return None


@dataclass(frozen=True)
class Bisection(Generic[T]):
    """The way through a batch. A part always begins at the branch, so a part that passes can land at once.

    It ends when none is left, or when a part of one fails. That one has then failed on the branch as it really is.
    """

    left: Sequence[T]
    has_failed: bool = False
    """Whether those that are left are known to fail together."""

    @property
    def part(self) -> Sequence[T]:
        """What is to be checked next."""
        return self.left[: max(1, len(self.left) // 2)] if self.has_failed else self.left

    def after_landing(self) -> "Bisection[T]":
        return Bisection(self.left[len(self.part) :], self.has_failed)

    def after_failure(self) -> "Bisection[T]":
        """Those behind the part are left to the next batch."""
        return Bisection(self.part, has_failed=True)
