"""Works through the landings on record. All that it needs is in their rows, so after a kill it simply looks again."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import trio

from launcher.config.load import LiveSettings
from launcher.contract.failures import as_refusal
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import StorageError, Temporary
from launcher.engine.forges import ForgeDown
from launcher.engine.scheduler.limits import exhausted
from launcher.features.landing import events
from launcher.features.landing.attempt import Attempts
from launcher.features.landing.batches import Member, cleared_with, next_batch
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.red_branch import BranchWatch
from launcher.features.landing.reverts import Reverts
from launcher.features.landing.review import Reviews
from launcher.features.landing.states import CLEARED, RETRY_SECONDS, UNCLEARED
from launcher.records import Records
from launcher.records.landings import Landing, LandingState
from launcher.records.threads import Standing, Thread
from launcher.system.disk import shortage
from launcher.system.waiting import Signal

_USE_THE_BRANCH = (*UNCLEARED, *CLEARED)


@dataclass(eq=False)
class _UnderWay:
    members: Sequence[Member]
    branch: tuple[str, str] | None
    """The source and the branch that it has to itself, if it needs one."""
    watches: tuple[str, str, str] | None = None
    """The red branch that it watches."""
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    over: trio.Event = field(default_factory=trio.Event)

    def keeps_from(self, landing: Landing) -> bool:
        """A watcher that is ending is about to be queued again, and is not to miss the next batch."""
        is_ending_watcher = self.watches == landing.destination and self.scope.cancel_called
        return is_ending_watcher or self.branch == (landing.source, landing.branch)

    def keep_only(self, members: Sequence[Member]) -> None:
        self.members = members


class LandingQueue:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        attempts: Attempts,
        reviews: Reviews,
        reverts: Reverts,
        branches: BranchWatch,
        machine: LandingMachine,
    ) -> None:
        self._settings = settings
        self._records = records
        self._attempts = attempts
        self._reviews = reviews
        self._reverts = reverts
        self._branches = branches
        self._machine = machine
        self._under_way: list[_UnderWay] = []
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
                pauses += self._machine.pauses_after(looked)
                with trio.move_on_at(min(pauses, default=float("inf"))):
                    await self._news.wait()

    async def hold(self, landing: Landing) -> Landing:
        """Cancel the work on it, and return it as it then stands. None begins again before the caller's next await.

        The rest of its batch is checked again without it. A move of the branch is not cancelled, but waited for.
        """
        while under_way := self._work_on(landing):
            under_way.scope.cancel()
            await under_way.over.wait()
        self._machine.paused_until.pop(landing.id, None)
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
        return next((work for work in self._under_way for each in work.members if each.landing.id == landing.id), None)

    def _start_what_is_due(self, nursery: trio.Nursery) -> None:
        """A branch takes one batch at a time, the oldest first. A move that may be half done goes before all.

        Of those that wait for a red branch, one watches it for all.
        """
        resting = [member for landing in self._records.landings.open() if (member := self._if_resting(landing))]
        due = [member for member in resting if self._is_due(member.landing, member.author)]
        for member in sorted(due, key=lambda member: (member.landing.state not in CLEARED, member.landing.is_slow)):
            landing = member.landing
            branch = (landing.source, landing.branch) if landing.state in _USE_THE_BRANCH else None
            if landing.state is LandingState.AWAITS_BRANCH:
                if all(other.watches != landing.destination for other in self._under_way):
                    self._start(nursery, _UnderWay([member], None, landing.destination))
            elif not branch or landing.via_forge:
                self._start(nursery, _UnderWay([member], None))
            elif not any(other.keeps_from(landing) for other in self._under_way):
                batch = cleared_with(member, resting) if landing.state in CLEARED else next_batch(member, due)
                self._start(nursery, _UnderWay(batch, branch))

    def _if_resting(self, landing: Landing) -> Member | None:
        """None if it is being worked on, or has lost its thread or its task."""
        author = self._records.threads.by_id(landing.thread_id)
        # It may be the merge of its pull request that has closed its task. Whoever follows that finds out.
        is_decided_here = landing.state is not LandingState.MOVING and not landing.pull_request_id
        is_moot = is_decided_here and self._records.landings.is_moot(landing)
        if under_way := self._work_on(landing):
            if not author or is_moot or (under_way.watches and landing.state is not LandingState.AWAITS_BRANCH):
                under_way.scope.cancel()
            return None
        if not author:
            self._machine.handle(landing, events.ThreadRemoved())
            return None
        if is_moot:
            doer = self._records.landings.doer_of(landing.project, landing.task or "")
            self._machine.handle(landing, events.TaskEnded(doer))
            return None
        if landing.state is LandingState.CHECKING and not (landing.via_forge and self._machine.is_paused(landing)):
            landing = self._machine.handle(landing, events.SetAside())
        return Member(landing, author)

    def _is_due(self, landing: Landing, author: Thread) -> bool:
        """False while it waits for an agent, a person, a larger budget or its next try."""
        messages = self._records.messages
        if self._machine.is_paused(landing):
            return False
        if landing.state is not LandingState.MOVING and self._records.landings.why_held(landing):
            return False
        if landing.state in (LandingState.RETURNED, LandingState.IN_REVIEW) and landing.message:
            result = messages.result_of(messages.get(landing.message))
            is_out_of_money = (
                landing.state is LandingState.RETURNED and result and result.outcome is Outcome.OVER_BUDGET
            )
            return bool(result) and not (is_out_of_money and exhausted(self._records, author))
        return landing.state not in (LandingState.NEEDS_APPROVAL, LandingState.PROPOSED)

    def _start(self, nursery: trio.Nursery, under_way: _UnderWay) -> None:
        self._under_way.append(under_way)
        nursery.start_soon(self._take, under_way)

    async def _take(self, under_way: _UnderWay) -> None:
        try:
            with under_way.scope:
                await trio.lowlevel.checkpoint_if_cancelled()
                await self._step(under_way)
            for landing in self._concerned(under_way):
                self._machine.handle(landing, events.WorkEnded())
        except Exception as error:
            refusal = as_refusal(error)
            event: events.Event = events.WorkFailed(refusal.message)
            if isinstance(refusal, Temporary):
                problem = f"the forge {refusal.problem}" if isinstance(refusal, ForgeDown) else None
                event = events.WorkPutOff(refusal.seconds, problem)
            for landing in self._concerned(under_way):
                with suppress(StorageError):
                    self._machine.handle(landing, event)
        finally:
            self._under_way.remove(under_way)
            under_way.over.set()
            self._news.fire()

    async def _step(self, under_way: _UnderWay) -> None:
        members = [Member(self._records.landings.get(each.landing.id), each.author) for each in under_way.members]
        landing, author = members[0].landing, members[0].author
        if landing.state in _USE_THE_BRANCH:
            await self._attempts.attempt(members, under_way.keep_only)
        elif landing.state is LandingState.RETURNED:
            self._machine.handle(landing, await self._what_the_author_did(landing, author))
        elif landing.state is LandingState.AWAITS_BRANCH:
            await self._branches.wait_for_a_change(landing, author)
        elif landing.state is LandingState.FINDING_REVIEWER:
            await self._reviews.begin(landing, author)
        elif landing.state is LandingState.IN_REVIEW:
            self._reviews.follow_up(landing)

    def _concerned(self, under_way: _UnderWay) -> list[Landing]:
        """The first, and those that were being worked on with it. The others have only waited for their turn."""
        first, *others = (self._records.landings.get(member.landing.id) for member in under_way.members)
        return [first, *(landing for landing in others if landing.state is not LandingState.QUEUED)]

    async def _what_the_author_did(self, landing: Landing, author: Thread) -> events.Event:
        """A second cut-off in a row counts as a turn, because that turn may be what brings the machine down."""
        result = self._records.messages.result_of(self._records.messages.get(landing.message or 0))
        if result and result.outcome is Outcome.CUT_OFF and not self._records.turns.was_cut_off_twice(author):
            return events.AuthorCutOff()
        if author.standing is Standing.STOPPED_BY_OWNER and self._records.attempts.of(author.id):
            return events.AuthorCutOff()  # `mosaic work` was stopped, and has been started again.
        if flag := self._records.flags.giving_up(author.id):
            return events.AuthorGaveUp(flag["text"])
        is_disk_full = shortage(self._records.root.path, self._settings.current.config.min_free_mib)
        if result and (result.outcome is Outcome.OVER_BUDGET or (is_disk_full and not result.ok)):
            return events.AuthorCutOff()
        tip = await self._attempts.present_tip(author)
        return events.AuthorCommitted(tip) if tip and tip != landing.tip else events.AuthorChangedNothing()
