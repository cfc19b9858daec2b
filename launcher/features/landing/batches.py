"""Decides which changes are checked together, and which of them are checked next when that fails. No I/O."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from launcher.config.settings import Land, Project
from launcher.contract.phrases import some_of
from launcher.features.landing.protected_files import is_named
from launcher.records.landings import Landing, LandingState
from launcher.records.threads import HUMAN, Thread

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    landing: Landing
    author: Thread


def next_batch(first: Entry, due: Sequence[Entry]) -> list[Entry]:
    """`first`, and the later ones that may share its check. One that is blocked would hold up the others."""

    def terms(entry: Entry) -> object:
        """A check may reach its thread's hosts, and no other thread's code is to gain those."""
        return entry.landing.project, entry.landing.source, entry.landing.branch, set(entry.author.hosts)

    if first.landing.state is not LandingState.QUEUED:
        return [first]
    later = (each for each in due if each.landing.id > first.landing.id and each.landing.state is LandingState.QUEUED)
    return [first, *(each for each in later if terms(each) == terms(first))]


def cleared_with(entry: Entry, entries: Sequence[Entry]) -> list[Entry]:
    """What is left of the batch in which this one has passed, and now only waits for the branch to be moved."""
    batch = entry.landing.batch
    return [each for each in entries if each.landing.merged and each.landing.batch == batch] if batch else [entry]


def rules_of(project: Project) -> str:
    """A hash of the settings that decide whether a change may land, and in what form."""
    land = project.land
    checking = (project.check, project.prepare, project.setup, project.copy)
    rules = (*checking, land.method, land.review, land.protect, land.exempt)
    return hashlib.sha256(ascii(rules).encode()).hexdigest()


def may_move(landings: Sequence[Landing], project: Project) -> bool:
    """Whether their check still counts. Without one of its members, a batch is a tree that nobody has checked."""
    is_whole = landings[0].batch in ([], [landing.thread for landing in landings])
    return is_whole and len(landings) <= project.land.batch and landings[0].rules == rules_of(project)


def verdict_wanted(land: Land, protected: list[str], approved_by: str | None) -> tuple[LandingState, str] | None:
    """Whose verdict a change still lacks, and why. A person's approval stands for every other."""
    if approved_by == HUMAN:
        return None
    if land.review == "agent" and not approved_by:
        return LandingState.IN_REVIEW, "an agent reviews it"
    if protected:
        why = f"it changes protected files: {some_of([repr(name) for name in protected])}"
        if any(map(is_named, protected)):
            why += ". Files that other programs run by themselves always wait, unless land.exempt names them"
        return LandingState.NEEDS_APPROVAL, why
    if land.review == "human":
        return LandingState.NEEDS_APPROVAL, "a person reviews each change in this project"
    return None


@dataclass(frozen=True)
class Halving(Generic[T]):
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

    def after_landing(self) -> "Halving[T]":
        return Halving(self.left[len(self.part) :], self.has_failed)

    def after_failure(self) -> "Halving[T]":
        """Those behind the part are left to the next batch."""
        return Halving(self.part, has_failed=True)
