"""Works through the landings on record. All that it needs is in their rows, so after a kill it simply looks again."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from launcher.contract.failures import as_refusal
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import Code, Refusal
from launcher.landing.integration import Integration, is_held
from launcher.landing.outcomes import Outcomes, queue_at
from launcher.landing.review import Reviews
from launcher.records import Records
from launcher.records.landings import Landing, Stage
from launcher.records.threads import Thread
from launcher.waiting import Signal, backoff

RETRY_SECONDS = 2
"""A landing looks this often whether the person's files are still in its way."""
MOST_TROUBLES = 7
"""A landing fails after so many errors in a row that are not its author's, such as a remote that refuses it.
With the pauses between them that is about a minute."""

Step = Callable[[Landing, Thread], Awaitable[None]]

_USE_THE_BRANCH = (Stage.QUEUED, Stage.CHECKING, Stage.MOVING, Stage.BLOCKED)


@dataclass
class _UnderWay:
    branch: tuple[str, str] | None
    """The source and the branch that it has to itself, if it needs one."""
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    over: trio.Event = field(default_factory=trio.Event)


class LandingQueue:
    def __init__(self, records: Records, integration: Integration, reviews: Reviews, outcomes: Outcomes) -> None:
        self._records = records
        self._integration = integration
        self._reviews = reviews
        self._outcomes = outcomes
        self._under_way: dict[int, _UnderWay] = {}
        self._not_before: dict[int, float] = {}
        self._troubles: Counter[int] = Counter()
        self._news = Signal()

    async def work_forever(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._follow_the_log)
            while True:
                pauses, looked = [], trio.current_time()
                try:
                    self._start_what_is_due(nursery)
                except Refusal:  # The disk may be full, and no event tells when there is room again.
                    pauses.append(looked + RETRY_SECONDS)
                pauses += [due for due in self._not_before.values() if due > looked]
                with trio.move_on_at(min(pauses, default=float("inf"))):
                    await self._news.wait()

    async def hold(self, landing: Landing) -> Landing:
        """Cancel the work on it, and return it as it then stands. None begins again before the caller's next await.

        A move of the branch is not cancelled, but waited for.
        """
        while under_way := self._under_way.get(landing.id):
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

    def _start_what_is_due(self, nursery: trio.Nursery) -> None:
        """A branch takes one landing at a time, the oldest first. A move that may be half done goes before all."""
        for landing in sorted(self._records.landings.open(), key=lambda landing: landing.merged is None):
            branch = (landing.source, landing.branch) if landing.state in _USE_THE_BRANCH else None
            is_taken = branch and any(other.branch == branch for other in self._under_way.values())
            if landing.id in self._under_way or self._not_before.get(landing.id, 0) > trio.current_time():
                continue
            if not (author := self._records.threads.by_id(landing.thread_id)):
                doubt = " The branch was being moved, so see whether it has the commits."
                why = "the thread was removed." + doubt * (landing.state is Stage.MOVING)
                self._outcomes.give_up(landing, why, Stage.WITHDRAWN)
            elif not is_taken and (step := self._step_for(landing)):
                self._under_way[landing.id] = _UnderWay(branch)
                nursery.start_soon(self._take, step, landing, author)

    def _step_for(self, landing: Landing) -> Step | None:
        """None while it waits for an agent or a person."""
        messages = self._records.messages
        if landing.state is not Stage.MOVING and is_held(self._records, landing):
            return None
        is_answered = landing.message and messages.result_of(messages.get(landing.message))
        match landing.state:
            case state if state in _USE_THE_BRANCH:
                return self._integration.attempt
            case Stage.RETURNED if is_answered:
                return self._queue_again
            case Stage.IN_REVIEW if not landing.message:
                return self._reviews.begin
            case Stage.IN_REVIEW if is_answered:
                return self._reviews.follow_up
        return None

    async def _take(self, step: Step, landing: Landing, author: Thread) -> None:
        under_way = self._under_way[landing.id]
        self._not_before.pop(landing.id, None)
        try:
            with under_way.scope:
                await trio.lowlevel.checkpoint_if_cancelled()
                await step(self._records.landings.get(landing.id), author)
            self._troubles.pop(landing.id, None)
            if self._records.landings.get(landing.id).state is Stage.BLOCKED:
                self._not_before[landing.id] = trio.current_time() + RETRY_SECONDS
        except Exception as error:
            with suppress(Refusal):
                self._note_trouble(landing.id, as_refusal(error))
        finally:
            del self._under_way[landing.id]
            under_way.over.set()
            self._news.fire()

    def _note_trouble(self, landing_id: int, refusal: Refusal) -> None:
        """A shutdown and a full disk are waited out, however long they last."""
        passes = refusal.code in (Code.UNAVAILABLE, Code.STORAGE_FAILED, Code.CANCELLED)
        self._troubles[landing_id] += not passes
        self._not_before[landing_id] = trio.current_time() + backoff(max(1, self._troubles[landing_id]))
        landing = self._records.landings.get(landing_id)
        if self._troubles[landing_id] >= MOST_TROUBLES:
            del self._troubles[landing_id], self._not_before[landing_id]
            self._outcomes.give_up(landing, refusal.message)
        elif landing.state in _USE_THE_BRANCH and not passes:
            self._records.landings.move(landing, Stage.BLOCKED, refusal.message)
        elif landing.state is Stage.CHECKING:
            self._records.landings.move(landing, Stage.QUEUED)

    async def _queue_again(self, landing: Landing, author: Thread) -> None:
        """A turn that the supervisor's end cut off costs the author no try, so it is asked again.

        A second in a row does cost one, because that turn may be what brings the machine down.
        """
        result = self._records.messages.result_of(self._records.messages.get(landing.message or 0))
        if result and result.outcome is Outcome.CUT_OFF and not self._records.turns.was_cut_off_twice(author):
            self._outcomes.send_back(landing, landing.why or "", is_limited=False)
            return
        tip = await self._integration.present_tip(author) or landing.tip
        with self._records.transaction():
            landing = queue_at(self._records, landing, tip, attempts=landing.attempts + 1)
            if landing.rejection:
                self._outcomes.send_back(landing, f"it has no new commit since {landing.rejection}")
