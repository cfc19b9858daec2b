"""Works through the landings on record. All that it needs is in their rows, so after a kill it simply looks again."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from launcher.contract.failures import as_refusal
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import Refusal, StorageError, Temporary
from launcher.features.landing.attempt import Integration
from launcher.features.landing.batches import Entry, cleared_with, next_batch
from launcher.features.landing.outcomes import Outcomes, is_passing, queue_at
from launcher.features.landing.reverts import Reverts
from launcher.features.landing.review import Reviews
from launcher.records import Records
from launcher.records.landings import Alarm, Landing, LandingState
from launcher.records.threads import Thread
from launcher.system.clock import backoff
from launcher.system.waiting import Signal

RETRY_SECONDS = 2
"""A landing looks this often whether the person's files are still in its way."""
MOST_TROUBLES = 7
"""A landing fails after so many errors in a row that are not its author's, such as a remote that refuses it.
With the pauses between them that is about a minute."""

_USE_THE_BRANCH = (LandingState.QUEUED, LandingState.CHECKING, LandingState.MOVING, LandingState.BLOCKED)


@dataclass(eq=False)
class _UnderWay:
    entries: Sequence[Entry]
    branch: tuple[str, str] | None
    """The source and the branch that it has to itself, if it needs one."""
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    over: trio.Event = field(default_factory=trio.Event)

    def keep_only(self, entries: Sequence[Entry]) -> None:
        self.entries = entries


class LandingQueue:
    def __init__(
        self, records: Records, integration: Integration, reviews: Reviews, reverts: Reverts, outcomes: Outcomes
    ) -> None:
        self._records = records
        self._integration = integration
        self._reviews = reviews
        self._reverts = reverts
        self._outcomes = outcomes
        self._under_way: list[_UnderWay] = []
        self._not_before: dict[int, float] = {}
        self._troubles: Counter[int] = Counter()
        self._news = Signal()

    async def work_forever(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._follow_the_log)
            nursery.start_soon(self._tidy_up)
            while True:
                pauses, looked = [], trio.current_time()
                try:
                    self._start_what_is_due(nursery)
                except StorageError:  # The disk may be full, and no event tells when there is room again.
                    pauses.append(looked + RETRY_SECONDS)
                pauses += [due for due in self._not_before.values() if due > looked]
                with trio.move_on_at(min(pauses, default=float("inf"))):
                    await self._news.wait()

    async def hold(self, landing: Landing) -> Landing:
        """Cancel the work on it, and return it as it then stands. None begins again before the caller's next await.

        The rest of its batch is checked again without it. A move of the branch is not cancelled, but waited for.
        """
        while under_way := self._work_on(landing):
            under_way.scope.cancel()
            await under_way.over.wait()
        self._not_before.pop(landing.id, None)
        self._news.fire()
        return self._records.landings.get(landing.id)

    async def _follow_the_log(self) -> None:
        with self._records.feed.watch() as watcher:
            while True:
                await watcher.wait()
                watcher.take()
                self._news.fire()
                await trio.sleep(0.02)  # Changes come in bursts.

    async def _tidy_up(self) -> None:
        while True:
            with suppress(Temporary):  # The disk is full, or the supervisor shuts down.
                await self._reverts.remove_spent_threads()
            await self._news.wait()

    def _work_on(self, landing: Landing) -> _UnderWay | None:
        return next((work for work in self._under_way for each in work.entries if each.landing.id == landing.id), None)

    def _start_what_is_due(self, nursery: trio.Nursery) -> None:
        """A branch takes one batch at a time, the oldest first. A move that may be half done goes before all."""
        resting = [entry for landing in self._records.landings.open() if (entry := self._if_resting(landing))]
        due = [entry for entry in resting if self._is_due(entry.landing)]
        for entry in sorted(due, key=lambda entry: entry.landing.merged is None):
            landing = entry.landing
            branch = (landing.source, landing.branch) if landing.state in _USE_THE_BRANCH else None
            if not branch:
                self._start(nursery, _UnderWay([entry], None))
            elif all(other.branch != branch for other in self._under_way):
                batch = cleared_with(entry, resting) if landing.merged else next_batch(entry, due)
                self._start(nursery, _UnderWay(batch, branch))

    def _if_resting(self, landing: Landing) -> Entry | None:
        """None if it is being worked on, or has lost its thread."""
        author = self._records.threads.by_id(landing.thread_id)
        if under_way := self._work_on(landing):
            if not author:
                under_way.scope.cancel()
            return None
        if not author:
            doubt = " The branch was being moved, so see whether it has the commits."
            why = "the thread was removed." + doubt * (landing.state is LandingState.MOVING)
            self._outcomes.give_up(landing, why, LandingState.WITHDRAWN)
            return None
        if landing.state is LandingState.CHECKING:  # Its batch has ended without an outcome for it.
            landing = self._records.landings.move(landing, LandingState.QUEUED)
        return Entry(landing, author)

    def _is_due(self, landing: Landing) -> bool:
        """False while it waits for an agent, a person or its next try."""
        messages = self._records.messages
        if self._not_before.get(landing.id, 0) > trio.current_time():
            return False
        if landing.state is not LandingState.MOVING and self._records.landings.why_held(landing):
            return False
        if landing.state in (LandingState.RETURNED, LandingState.IN_REVIEW):
            return not landing.message or bool(messages.result_of(messages.get(landing.message)))
        return landing.state in _USE_THE_BRANCH

    def _start(self, nursery: trio.Nursery, under_way: _UnderWay) -> None:
        self._under_way.append(under_way)
        for entry in under_way.entries:
            self._not_before.pop(entry.landing.id, None)
        nursery.start_soon(self._take, under_way)

    async def _take(self, under_way: _UnderWay) -> None:
        try:
            with under_way.scope:
                await trio.lowlevel.checkpoint_if_cancelled()
                await self._step(under_way)
            for landing in self._concerned(under_way):
                self._troubles.pop(landing.id, None)
                if landing.state is LandingState.BLOCKED:
                    self._not_before[landing.id] = trio.current_time() + RETRY_SECONDS
        except Exception as error:
            refusal = as_refusal(error)
            for landing in self._concerned(under_way):
                with suppress(StorageError):
                    self._note_trouble(landing, refusal)
        finally:
            self._under_way.remove(under_way)
            under_way.over.set()
            self._news.fire()

    async def _step(self, under_way: _UnderWay) -> None:
        entries = [Entry(self._records.landings.get(each.landing.id), each.author) for each in under_way.entries]
        landing, author = entries[0].landing, entries[0].author
        if under_way.branch:
            await self._integration.attempt(entries, under_way.keep_only)
        elif landing.state is LandingState.RETURNED:
            await self._queue_again(landing, author)
        elif landing.state is LandingState.IN_REVIEW:
            await (self._reviews.follow_up if landing.message else self._reviews.begin)(landing, author)

    def _concerned(self, under_way: _UnderWay) -> list[Landing]:
        """The first, and those that were being worked on with it. The others have only waited for their turn."""
        first, *others = (self._records.landings.get(entry.landing.id) for entry in under_way.entries)
        return [first, *(landing for landing in others if landing.state is not LandingState.QUEUED)]

    def _note_trouble(self, landing: Landing, refusal: Refusal) -> None:
        if not landing.is_open:
            return
        self._troubles[landing.id] += not is_passing(refusal)
        self._not_before[landing.id] = trio.current_time() + backoff(max(1, self._troubles[landing.id]))
        if self._troubles[landing.id] >= MOST_TROUBLES:
            del self._troubles[landing.id], self._not_before[landing.id]
            self._outcomes.give_up(landing, refusal.message)
        elif landing.state in _USE_THE_BRANCH and not is_passing(refusal):
            self._records.landings.move(landing, LandingState.BLOCKED, refusal.message)

    async def _queue_again(self, landing: Landing, author: Thread) -> None:
        """A turn that the supervisor's end cut off costs the author no try, so it is asked again.

        A second in a row does cost one, because that turn may be what brings the machine down.
        """
        result = self._records.messages.result_of(self._records.messages.get(landing.message or 0))
        if result and result.outcome is Outcome.CUT_OFF and not self._records.turns.was_cut_off_twice(author):
            self._outcomes.send_back(landing, landing.why or "", is_limited=False)
            return
        tip = await self._integration.present_tip(author) or landing.tip
        if landing.alarm is Alarm.RAISED and tip == landing.tip:
            self._outcomes.give_up(landing, f"{landing.why}\nIts author has left it as it is.")
            return
        with self._records.transaction():
            landing = queue_at(self._records, landing, tip, attempts=landing.attempts + 1)
            if landing.rejection:
                self._outcomes.send_back(landing, f"it has no new commit since {landing.rejection}")
