"""What people and agents may ask of the landing queue: to add a thread's commits, to judge them, to take them back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from launcher.config.load import LiveSettings
from launcher.config.unknown_keys import Part
from launcher.contract.failures import result_or_refusal
from launcher.contract.refusal import Forbidden, InvalidConfig, InvalidRequest, NotFound, Refusal
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.scheduler.limits import check_may_launch
from launcher.engine.scheduler.scheduler import PERSON, Actor
from launcher.features.landing import events, wording
from launcher.features.landing.attempt import Attempts
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.queue import LandingQueue
from launcher.features.landing.review import Reviews
from launcher.git.clone.create import BASE, START, began_on
from launcher.git.mirror.mirror import Mirror
from launcher.records import Records
from launcher.records.landings import Landing, LandingState
from launcher.records.threads import HUMAN, Thread
from launcher.system.waiting import side_by_side


@dataclass(frozen=True)
class _Offer:
    """A thread's commits, read from its clone and ready to be queued."""

    thread: Thread
    tip: str
    branch: str
    uncommitted: list[str]
    repeats: Landing | None
    """The last landing, if it is of just these commits and nobody has taken them off the branch again."""
    again: bool = False
    """A person wants it to land even if another thread's work on its task has."""


class NothingCommitted(NotFound):
    pass


class LandingRequests:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        mirrors: Mirrors,
        queue: LandingQueue,
        attempts: Attempts,
        reviews: Reviews,
        machine: LandingMachine,
        take_backs: TakeBacks,
    ) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._queue = queue
        self._attempts = attempts
        self._reviews = reviews
        self._machine = machine
        self._take_backs = take_backs

    async def add_for_agent(self, thread: Thread, by: Actor, *, after_turn: bool = False) -> Landing:
        """Queue the thread's commits as they are now, or as its turn has left them. A repeat gives the same landing."""
        self._check_may_add(by)
        return await self._enter(await self._offer(thread, by, None, after_turn=after_turn), by)

    async def add_for_person(
        self, names: Sequence[str], commit: str | None = None, *, again: bool = False
    ) -> list[tuple[Landing, list[str]] | Refusal]:
        """The same for each thread, with its uncommitted files. All are queued before the first is taken."""

        async def read(name: str) -> _Offer:
            offer = await self._offer(self._records.threads.named(name), PERSON, commit)
            await self._hold_if_replaced(offer)  # So that no `_enter` has to wait, and lets the queue begin meanwhile.
            return replace(offer, again=again)

        async def enter(offer: _Offer) -> tuple[Landing, list[str]]:
            return await self._enter(offer, PERSON), offer.uncommitted

        offers = await side_by_side(partial(result_or_refusal, read, name) for name in names)
        return [each if isinstance(each, Refusal) else await result_or_refusal(enter, each) for each in offers]

    async def approve(self, thread: Thread, commit: str | None) -> Landing:
        """`commit` is the one that the person has read, if they say so."""
        if (last := self._records.landings.last_of(thread.id)) and last.is_alarming:
            return await self._waive(last, thread, commit)
        landing = await self._as_it_was_offered(self._open_to_verdict(thread), thread)
        _check_is_at(landing, commit)
        if landing.state.shown is LandingState.IN_REVIEW:
            await self._queue.hold(landing)
        return self._machine.handle(self._open_to_verdict(thread, landing.tip), events.Approved(HUMAN))

    async def reject(self, thread: Thread, words: str) -> Landing:
        landing = await self._queue.hold(self._open_to_verdict(thread))
        return self._machine.handle(landing, events.Rejected(HUMAN, words))

    async def give_verdict(self, by: Actor, approves: bool, words: str) -> Landing:
        assert by.thread
        landing = self._reviews.awaiting(by.thread)
        await self._as_it_was_offered(landing, self._records.threads.get(landing.thread_id))
        with self._records.transaction():
            by.confirm()
            verdict = events.Approved if approves else events.Rejected
            return self._machine.handle(self._reviews.awaiting(by.thread), verdict(by.thread.name, words))

    async def withdraw(self, thread: Thread) -> Landing:
        """Take it out of the queue, or let one that has failed rest."""
        if not (last := self._records.landings.last_of(thread.id)):
            raise wording.is_not_queued(thread.name)
        return self._machine.handle(await self._queue.hold(last), events.Withdrawn())

    async def _waive(self, landing: Landing, thread: Thread, commit: str | None) -> Landing:
        """The person calls the alarm false. That is no verdict on the change, if the project asks for one."""
        _check_is_at(landing, commit)
        tip = await self._attempts.present_tip(thread)
        landing = await self._queue.hold(landing)
        if not landing.is_alarming or tip != landing.tip or self._records.landings.last_of(thread.id) != landing:
            problem = f"{thread.name} has moved on since the alarm."
            raise InvalidRequest(f"{problem} `mosaic land {thread.name}` queues its present commits.")
        with self._records.transaction():
            if not landing.is_open:
                is_extra = self._is_extra(thread, PERSON, again=landing.is_extra)
                landing = self._records.landings.add(
                    thread, landing.branch, landing.tip, None, is_extra=is_extra, via_forge=landing.via_forge
                )
            return self._machine.handle(landing, events.AlarmWaived())

    def _check_may_add(self, by: Actor) -> None:
        if by.thread:
            check_may_launch(self._records, by.thread, adds_one=False)

    async def _offer(self, thread: Thread, by: Actor, commit: str | None, *, after_turn: bool = False) -> _Offer:
        """Only a person is told of uncommitted files, so only for a person are they looked for."""
        self._settings.check_clear(thread.project, Part.LAND)
        if self._mirrors.forges.takes_the_work_of(thread):
            self._mirrors.forges.site(thread.project)
        if (last := self._records.landings.last_of(thread.id)) and last.reverts:
            return _Offer(thread, last.tip, last.branch, [], last)
        uncommitted: list[str] = []
        if by.thread:
            tip = await self._mirrors.tip(thread, by.thread.id, after_turn=after_turn)
        else:
            tip, uncommitted = await self._mirrors.tip_and_uncommitted(thread)
        tip, branch = await self._tip_and_branch(thread, await self._attempts.keep(thread, tip))
        if commit and not tip.startswith(commit):
            problem = f"{thread.name} is now at {tip[:10]}, and not at {commit[:10]}."
            raise InvalidRequest(f"{problem} Read its diff again.")
        if self._records.landings.last_landed(thread.id):
            await self._take_backs.look(thread.project, thread, at_once=True)
        if by.thread:
            self._check_not_taken_back(thread, tip)
            if self._records.flags.giving_up(thread.id):
                raise Forbidden(f"{thread.name} has given up. Send it a way out, or leave its work to the person.")
        last = self._records.landings.last_of(thread.id)
        is_same = last and (last.tip, last.branch) == (tip, branch) and not last.reverted
        return _Offer(thread, tip, branch, uncommitted, last if is_same else None)

    def _check_not_taken_back(self, thread: Thread, tip: str) -> None:
        """An agent may go on with reverted work only in new commits, for a task that a person has released."""
        landed = self._records.landings.last_landed(thread.id)
        is_reverted = landed and landed.reverted and (landed.tip == tip or not thread.task)
        if is_reverted or self._records.tasks.is_held(thread.project, thread.task):
            problem = f"The person has taken the work of {thread.task or thread.name} off the branch."
            raise Forbidden(f"{problem} Leave it to them.")

    async def _hold_if_replaced(self, offer: _Offer) -> None:
        if (last := self._records.landings.last_of(offer.thread.id)) and last.is_open and last.tip != offer.tip:
            await self._queue.hold(last)

    async def _enter(self, offer: _Offer, by: Actor) -> Landing:
        landings, thread, tip = self._records.landings, offer.thread, offer.tip
        if offer.repeats and (earlier := landings.get(offer.repeats.id)).state is LandingState.LANDED:
            return earlier
        await self._hold_if_replaced(offer)
        with self._records.transaction():
            self._check_may_add(by)
            by.confirm()
            last = landings.last_of(thread.id)
            if by.thread and not (last and last.is_open and last.tip == tip):
                self._check_has_tries_left(thread, tip)
            is_extra = self._is_extra(thread, by, again=offer.again)
            if not by.thread and (record := self._records.pull_requests.unmerged_of(thread.id)):
                self._records.pull_requests.update(record, rounds=0, red_head=None)
            if last and last.is_open:
                return self._renew(last, tip, by, is_extra)
            if last and by.thread and last.tip == tip and last.rejection:  # It must not be offered until one agrees.
                raise Forbidden(f"{thread.name} has no new commit since {last.rejection}")
            reverts, via_forge = last.reverts if last else (), self._mirrors.forges.takes_the_work_of(thread)
            return landings.add(
                thread, offer.branch, tip, by.thread, reverts=reverts, is_extra=is_extra, via_forge=via_forge
            )

    def _is_extra(self, thread: Thread, by: Actor, *, again: bool) -> bool:
        """Whether it is to land although its task is done. A thread may add to its own work that has landed."""
        if again or not (thread.task and self._records.tasks.has_ended(thread.project, thread.task)):
            return again
        own = self._records.landings.last_landed(thread.id)
        doer = self._records.landings.doer_of(thread.project, thread.task)
        if not own and (doer or by.thread):
            raise Forbidden(wording.task_is_done(thread.name, thread.task, doer))
        return True

    def _check_has_tries_left(self, thread: Thread, tip: str) -> None:
        attempts = self._settings.current.config.project(thread.project).land.attempts
        if self._records.landings.has_used_up(thread.project, tip, attempts):
            problem = f"{tip[:10]} did not land in {attempts} tries, so only a person can queue it again."
            raise Forbidden(f"{problem} Have {thread.name} mend it in a new commit.")

    async def _tip_and_branch(self, thread: Thread, tip: str | None) -> tuple[str, str]:
        with self._mirrors.opened(thread) as (mirror, _):
            configured = self._settings.current.config.project(thread.project).land.branch
            if not (branch := configured or await began_on(mirror.git)):
                advice = f"Set projects.{thread.project}.land.branch in the config."
                raise InvalidRequest(f"{thread.name} was not cloned from a branch. {advice}")
            if configured and await mirror.git.maybe("check-ref-format", f"refs/heads/{branch}") is None:
                raise InvalidConfig(f"projects.{thread.project}.land.branch is no name for a branch.")
            if not tip or await _has_nothing(mirror, branch, tip):
                problem = f"{thread.name} has made no commit, and only commits land."
                raise NothingCommitted(f"{problem} Tell it to commit its work.")
        return tip, branch

    def _renew(self, landing: Landing, tip: str, by: Actor, is_extra: bool) -> Landing:
        """A person's call lifts it from a revocation, but not the later commits that an agent queues in its place."""
        if not by.thread:
            landing = self._machine.handle(landing, events.AskedAgain(is_extra))
        if tip == landing.tip:
            return landing
        return self._machine.handle(landing, events.Replaced(tip, by.thread.id if by.thread else None))

    async def _as_it_was_offered(self, landing: Landing, author: Thread) -> Landing:
        """Refuses a verdict if there are new commits, which its giver may not have seen. Those are then queued."""
        tip = await self._attempts.present_tip(author)
        if not tip or tip == landing.tip:
            return landing
        self._machine.handle(await self._queue.hold(landing), events.MovedOn(tip))
        problem = f"{author.name} has made new commits, so the verdict is void, and they are queued in its place."
        raise InvalidRequest(f"{problem} They need a verdict of their own.")

    def _open_to_verdict(self, thread: Thread, tip: str | None = None) -> Landing:
        """The table would refuse as well, but only after the thread's clone was read or its check cancelled."""
        if not ((landing := self._records.landings.last_of(thread.id)) and landing.is_open):
            raise wording.is_not_queued(thread.name)
        if landing.state is LandingState.RETURNED or tip not in (None, landing.tip):
            raise wording.is_mending(landing)
        return landing


async def _has_nothing(mirror: Mirror, branch: str, tip: str) -> bool:
    """In the middle of a rebase, HEAD may be back at the start although the thread has commits."""
    if tip != await mirror.git.commit(START) or tip in (await mirror.authorship(tip)).unfinished:
        return False
    return tip == await mirror.git.commit(BASE) or bool(await mirror.held_by(branch, [tip]))


def _check_is_at(landing: Landing, commit: str | None) -> None:
    if commit and not landing.tip.startswith(commit):
        problem = f"{landing.thread} is queued at {landing.tip[:10]}, and not at {commit}."
        raise InvalidRequest(f"{problem} Read `mosaic diff {landing.thread}` again.")
