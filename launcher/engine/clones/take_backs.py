"""Notices landed work that a person has taken off its branch by hand, or has put back, and records that."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract.refusal import GitFailed, KeyMissing, NotFound, Temporary
from launcher.engine.clones.mirrors import Mirrors
from launcher.git.changes import Change
from launcher.git.git import Git, is_local
from launcher.git.land.taken_back import Delivery, Presence, presence, read_changes
from launcher.records import Records
from launcher.records.landings import Landing
from launcher.records.threads import Thread
from launcher.system.clock import time_text, wall_time

WATCHED_DAYS = 30
"""A landing is looked after for this long, and for as long as its thread exists."""
FETCH_SECONDS = 5
"""A silent remote holds up a report or a diff for no longer than this."""
FETCH_PAUSE_SECONDS = 10


_Place = tuple[str, str, str, bool]


def _place_of(landing: Landing) -> _Place:
    """The forge's branch is another than the person's of the same name."""
    return *landing.destination, landing.via_forge


@dataclass
class _Seen:
    """Of one branch, so that the next look reads only the landings whose files have changed since."""

    tip: str | None = None
    changes: dict[int, Mapping[str, Change] | None] = field(default_factory=dict)
    presence: dict[int, Presence] = field(default_factory=dict)

    async def advance_to(self, git: Git, tip: str, landings: Sequence[Landing]) -> set[int]:
        """Returns the landings to look at. Until the caller sets `tip` again, the next look is at all of them."""
        known, before, self.tip = self.changes, self.tip, None
        self.changes = {
            each.id: known[each.id] if each.id in known else await read_changes(git, each.base, each.last_commit)
            for each in landings
        }
        changed = {} if tip == before else await read_changes(git, before, tip) if before else None
        if changed is None:
            return {*self.changes}
        touched = {number for number, own in self.changes.items() if changed.keys() & (own or changed).keys()}
        return touched | (self.changes.keys() - known.keys())


class TakeBacks:
    def __init__(self, settings: LiveSettings, records: Records, mirrors: Mirrors) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._seen: dict[_Place, _Seen] = defaultdict(_Seen)
        self._next_fetch: dict[int, float] = {}
        self._one_at_a_time = trio.Lock()

    async def look(self, project: str, thread: Thread | None = None, *, at_once: bool = False) -> None:
        """A remote is fetched into `thread`'s mirror, or any other. Unless `at_once`, not twice within seconds."""
        by_place: dict[_Place, list[Landing]] = defaultdict(list)
        for landing in self._watched(project):  # Before the branch is read, or a new landing would seem to be gone.
            by_place[_place_of(landing)].append(landing)
        for landings in by_place.values():
            with suppress(GitFailed, NotFound, KeyMissing, Temporary):  # What is on record stands until it can be read.
                if git := await self._present_state_of(landings, thread, at_once):
                    await self._examine(git, landings)

    async def look_in(self, git: Git, next_to_land: Landing) -> None:
        """For the queue, which has just fetched the branch."""
        if next_to_land.via_forge:  # A pull request may have been merged since that fetch.
            return
        watched = self._watched(next_to_land.project)
        if landings := [each for each in watched if _place_of(each) == _place_of(next_to_land)]:
            await self._examine(self._on_this_machine(next_to_land) or git, landings)

    def has_remains(self, landing: Landing) -> bool:
        """Whether the last look has found only a part of it taken back."""
        seen = self._seen[_place_of(landing)]
        return seen.presence.get(landing.id) is Presence.PARTLY_GONE

    def _watched(self, project: str) -> list[Landing]:
        return self._records.landings.recently_landed(project, time_text(wall_time() - WATCHED_DAYS * 24 * 3600))

    def _on_this_machine(self, landing: Landing) -> Git | None:
        """Unlike a mirror, it still has the commits that the person has amended."""
        is_here = is_local(landing.source) and os.path.isdir(landing.source) and not landing.via_forge
        return Git(Path(landing.source), self._settings.current.environment) if is_here else None

    async def _present_state_of(self, landings: Sequence[Landing], thread: Thread | None, at_once: bool) -> Git | None:
        if git := self._on_this_machine(first := landings[0]):
            return git

        def has_the_branch(other: Thread) -> bool:
            if not first.via_forge:
                return (
                    other.has_clone
                    and other.source == first.source
                    and not self._mirrors.forges.takes_the_work_of(other)
                )
            last = self._records.landings.last_of(other.id)
            return bool(last and _place_of(last) == _place_of(first) and self._mirrors.forges.takes_the_work_of(other))

        threads = [*filter(None, [thread]), *reversed(self._records.threads.all(first.project))]
        if not (chosen := next(filter(has_the_branch, threads), None)):
            return None
        if at_once or trio.current_time() >= self._next_fetch.get(chosen.id, -math.inf):
            self._next_fetch[chosen.id] = trio.current_time() + FETCH_PAUSE_SECONDS
            with trio.move_on_after(FETCH_SECONDS):
                await self._mirrors.fetch(chosen, anew=True)
                return Git(chosen.folder.mirror, self._settings.current.environment).unconfigured()
        return None

    async def _examine(self, git: Git, landings: Sequence[Landing]) -> None:
        """They are of one branch, the oldest first."""
        first = landings[0]
        async with self._one_at_a_time:
            if not (tip := await git.commit(f"refs/heads/{first.branch}")):
                return
            seen = self._seen[_place_of(first)]
            due = await seen.advance_to(git, tip, landings)
            changed_later: set[str] = set()
            is_restored = False
            for number in (each.id for each in reversed(landings)):
                changes = seen.changes[number]
                if number in due:
                    landing = self._records.landings.get(number)
                    delivery = Delivery(landing.base, landing.last_commit, landing.commits, changes)
                    is_alone = changed_later.isdisjoint(changes or ())
                    found = seen.presence[landing.id] = await presence(git, tip, delivery, goes_by_files=is_alone)
                    if found.is_taken_back and not landing.reverted:
                        self.note_taken_back([landing])
                    # A later landing that is back on the branch has brought its history with it.
                    elif landing.reverted and (found is Presence.THERE or (found is Presence.UNKNOWN and is_restored)):
                        self._note_put_back(landing)
                        is_restored = True
                changed_later.update(changes or ())
            seen.tip = tip

    def note_taken_back(self, landings: Sequence[Landing]) -> None:
        """Their tasks are open again, unless another thread has done one since. No agent is told, or it might act."""
        records = self._records
        with records.transaction():
            for landing in reversed(landings):
                records.landings.set_reverted(landing, landing.reverted or now())
                if landing.task and not self._is_done_again(landing):
                    records.tasks.take_back(landing.project, landing.task)

    def _note_put_back(self, landing: Landing) -> None:
        """A person has brought reverted work back by hand."""
        records = self._records
        with records.transaction():
            records.landings.set_reverted(landing, None)
            if landing.task and not any(each.reverted for each in records.landings.of_thread(landing.thread_id)):
                records.tasks.finish(landing.project, landing.task)

    def _is_done_again(self, landing: Landing) -> bool:
        others = self._records.landings.of_task(landing.project, landing.task or "")
        later = (each for each in others if each.id > landing.id and each.thread_id != landing.thread_id)
        return any(each.has_landed and not each.reverted for each in later)
