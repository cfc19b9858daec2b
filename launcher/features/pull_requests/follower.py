"""Looks at each open pull request once in a while, and at once when its landing has news."""

import logging
import math
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import datetime

import trio

from launcher.config.load import LiveSettings
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import InvalidConfig, Refusal, StorageError, Temporary
from launcher.engine.forges import Forges
from launcher.features.landing import events
from launcher.features.landing.batches import rules_of
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.states import CLEARED, UNCLEARED
from launcher.features.pull_requests import wording
from launcher.features.pull_requests.actions import Actions
from launcher.features.pull_requests.endings import Endings
from launcher.features.pull_requests.states import Action, Rule, Situation, decide
from launcher.forges.drivers import forge_of, repository_of
from launcher.forges.pull_requests import JobState, PullRequests
from launcher.records import Records
from launcher.records.feed import Moved, Watcher
from launcher.records.landings import Alarm, Landing, LandingState
from launcher.records.pull_requests import PullRequest, PullRequestState
from launcher.records.threads import Standing
from launcher.system.clock import wall_time

log = logging.getLogger(__name__)

BURST_SECONDS = 0.1
SOON_SECONDS = 2
RETRY_SECONDS = 60


class Follower:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        forges: Forges,
        actions: Actions,
        endings: Endings,
        machine: LandingMachine,
    ) -> None:
        self._settings = settings
        self._records = records
        self._forges = forges
        self._actions = actions
        self._endings = endings
        self._machine = machine
        self._looked: dict[int, tuple[float, object]] = {}
        """For each pull request, when it is due again, and how things stood here at the last look."""
        self._under_way: set[int] = set()
        self._of_a_record = defaultdict[int, trio.Lock](trio.Lock)
        self._of_a_project = defaultdict[str, trio.Lock](trio.Lock)
        """A forge is asked one thing at a time, and the base that one merge relies on is moved by no other."""

    async def follow_forever(self) -> None:
        with self._records.feed.watch() as watcher:
            async with trio.open_nursery() as nursery:
                while True:
                    try:
                        wake_at = self._start_what_is_due(nursery, watcher)
                    except StorageError:  # The disk may be full, and no event tells when there is room again.
                        wake_at = trio.current_time() + RETRY_SECONDS
                    await watcher.next_burst(BURST_SECONDS, wake_at)

    def _start_what_is_due(self, nursery: trio.Nursery, watcher: Watcher) -> float:
        """Returns when the next is due."""
        wake_at = math.inf
        for record in (each for each in self._records.pull_requests.followed() if each.id not in self._under_way):
            due_at, stood = self._looked.get(record.id, (-math.inf, None))
            if stood != self._how_it_stands(record) or due_at <= trio.current_time():
                self._under_way.add(record.id)
                nursery.start_soon(self._follow, record, watcher)
            else:
                wake_at = min(wake_at, due_at)
        return wake_at

    def _how_it_stands(self, record: PullRequest) -> object:
        """All on this side that calls for a look before the next poll."""
        thread, landing = self._records.threads.by_id(record.thread_id), self._endings.landing_of(record)
        if record.is_merged:
            return ["merged", bool(thread and self._endings.is_at_work(thread))]
        if not (landing and landing.is_open):
            return ["ended"]
        proposed = (landing.since, record.rounds, record.answer_to, thread and thread.standing)
        return [self._records.landings.why_held(landing), landing.state is LandingState.PROPOSED and proposed]

    async def _follow(self, record: PullRequest, watcher: Watcher) -> None:
        stood, seconds = self._how_it_stands(record), float(RETRY_SECONDS)
        try:
            if record.is_merged:
                await self._endings.look_for_later_commits(record)
            elif await self._look(record):
                seconds = min(SOON_SECONDS, self._forges.site(record.project).poll_seconds)
            else:
                seconds = self._forges.site(record.project).poll_seconds
        except Exception as error:
            refusal = as_refusal(error)
            seconds = refusal.seconds if isinstance(refusal, Temporary) else self._seconds_after_an_error(record)
            self._note_trouble(record, refusal)
        finally:
            self._looked[record.id] = trio.current_time() + seconds, stood
            self._under_way.remove(record.id)
            watcher.put(Moved(0))

    def _seconds_after_an_error(self, record: PullRequest) -> float:
        site = forge_of(self._settings.current.config.project(record.project))
        return site.poll_seconds if site else RETRY_SECONDS

    def _note_trouble(self, record: PullRequest, refusal: Refusal) -> None:
        record = self._records.pull_requests.get(record.id)
        if isinstance(refusal, Temporary | StorageError):
            log.info("Could not look at %s: %s", record.url, refusal)
        elif record.is_merged:  # Its thread's clone cannot be read. `rm` still refuses to lose what is in it.
            self._records.pull_requests.update(record, state=PullRequestState.MERGED)
        else:
            why = f"cannot be followed: {refusal}"
            self._records.pull_requests.update(record, state=PullRequestState.STUCK, why=why)

    async def catch_up(self, record: PullRequest) -> PullRequest:
        """For a person who is about to push. It takes in a merge, a closing and commits, and starts no agent."""
        async with self._of_a_record[record.id]:
            if (record := self._records.pull_requests.get(record.id)).number and not record.is_merged:
                async with self._forges.connect(record.project) as forge:
                    now = Situation(record, await forge.read(record.number), self._open_landing(record))
                if (rule := decide(now)).action in (Action.FINISH, Action.STOP, Action.TAKE_IN_COMMITS):
                    await self._act_here(rule, now)
                elif record.state is PullRequestState.CLOSED:
                    self._records.pull_requests.update(record, state=rule.state, why=wording.why(rule, now))
        return self._records.pull_requests.get(record.id)

    async def _look(self, record: PullRequest) -> bool:
        """Returns whether another look is soon worth while."""
        if record.repository != repository_of(self._forges.site(record.project)):
            raise InvalidConfig(f"The project {record.project} now has another forge.")
        async with AsyncExitStack() as until_the_end:
            async with self._of_a_project[record.project]:
                await trio.sleep_until(self._forges.may_be_polled_at(record.project))
                await until_the_end.enter_async_context(self._of_a_record[record.id])
                async with self._forges.connect(record.project) as forge:
                    now = await self._situation(forge, self._records.pull_requests.get(record.id))
                    if now.record.is_merged or not self._still_holds(now):
                        return True
                    refusal = await self._act_on_the_forge(forge, rule := decide(now), now)
            await self._act_here(rule, now)
        if refusal:
            why = wording.not_merged(refusal)
            self._records.pull_requests.update(record, state=PullRequestState.AWAITS_MERGE, why=why)
        return rule.action is Action.MERGE and not refusal

    def _still_holds(self, now: Situation) -> bool:
        """A push of Mosaic's own may have come between the reads."""
        record = self._records.pull_requests.get(now.record.id)
        return (now.record, now.landing) == (record, self._open_landing(record))

    async def _act_on_the_forge(self, forge: PullRequests, rule: Rule, now: Situation) -> str | None:
        """Returns the reason for which a merge was refused."""
        author = self._records.threads.by_id(now.record.thread_id)
        if author and rule.action is Action.ASK_AUTHOR:
            await self._actions.ask_author(forge, now, author)
        elif author and rule.action is Action.POST_ANSWER:
            await self._actions.post_answer(forge, now, author)
        elif now.landing and rule.action is Action.CHECK_AGAIN:
            self._machine.handle(now.landing, events.BaseMoved())
        elif rule.action is Action.MERGE:
            return await self._actions.merge(forge, now)
        return None

    async def _act_here(self, rule: Rule, now: Situation) -> None:
        """These may wait long for git or for a sandbox, so the project's other pull requests go on beside them."""
        record, author = now.record, self._records.threads.by_id(now.record.thread_id)
        if rule.action is Action.FINISH:
            await self._endings.finish(record, now.seen)
        elif rule.action is Action.LOOK_FOR_MERGE and await self._endings.finish_if_on_the_base(record, now.seen):
            return
        elif rule.action is Action.STOP:
            await self._endings.end_landing(record, events.Closed(now.seen.number))
        elif now.landing and rule.action is Action.WITHDRAW:
            doer = self._records.landings.doer_of(record.project, now.landing.task or "")
            await self._endings.end_landing(record, events.TaskEnded(doer))
        elif author and rule.action is Action.TAKE_IN_COMMITS:
            await self._actions.take_in_commits(now, author)
        # `finish` has set the state, and a refusal of the merge is about to.
        if rule.action is not Action.FINISH and not (
            rule.action is Action.MERGE and self._actions.standing_refusal(now)
        ):
            self._records.pull_requests.update(record, state=rule.state, why=wording.why(rule, now))

    def _open_landing(self, record: PullRequest) -> Landing | None:
        landing = self._endings.landing_of(record)
        return landing if landing and landing.is_open else None

    async def _situation(self, forge: PullRequests, record: PullRequest) -> Situation:
        """Its task is looked at before the forge, because a merge closes the task too."""
        landings, landing = self._records.landings, self._open_landing(record)
        is_moot = bool(landing and landings.is_moot(landing))
        assert record.number
        now = Situation(record, seen := await forge.read(record.number), landing, is_moot)
        if not landing or landing.state is not LandingState.PROPOSED or seen.is_closed:
            return now
        site, project = self._forges.site(record.project), self._settings.current.config.project(record.project)
        talk, jobs = await forge.talk(record.number), await forge.jobs(seen.head)
        is_green = bool(jobs) and all(job.state is not JobState.FAILED for job in jobs)
        wants_base = not is_green or seen.may_conflict or project.land.merge == "auto"
        base_tip = await forge.tip_of(seen.base) if wants_base else landing.base
        author = self._records.threads.by_id(record.thread_id)
        is_weakened = self._records.evidence.verdict_of(landing.evidence_id) == "weakened"
        now = replace(
            now,
            held=landings.why_held(landing),
            can_ask_author=bool(author and author.standing is not Standing.STOPPED_BY_HUMAN),
            talk=talk if site.trust is None else replace(talk, in_doubt=()),
            jobs=jobs,
            jobs_on_base=await forge.jobs(base_tip) if base_tip and not is_green else (),
            base_tip=base_tip,
            seconds_since_push=_seconds_since(record.pushed_at or record.since),
            seconds_proposed=_seconds_since(landing.since),
            poll_seconds=site.poll_seconds,
            is_auto=project.land.merge == "auto" and bool(project.check) and seen.base == landing.branch,
            is_for_a_person=landing.is_protected or landing.alarm is Alarm.WAIVED or is_weakened,
            has_passed_todays_rules=landing.rules == rules_of(project) and record.ours == seen.head,
            another_is_next=any(self._is_checked_for_a_merge(each, landing) for each in landings.open()),
        )
        return replace(now, refusal=self._actions.standing_refusal(now))

    def _is_checked_for_a_merge(self, other: Landing, landing: Landing) -> bool:
        is_in_the_queue = other.state in (*UNCLEARED, *CLEARED) and not self._records.landings.why_held(other)
        return other.destination == landing.destination and bool(other.pull_request_id) and is_in_the_queue


def _seconds_since(at: str) -> float:
    return wall_time() - datetime.fromisoformat(at).timestamp()
