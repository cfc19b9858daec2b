"""`thread.pull_request`: from a thread's commits to a pull request, at a person's word."""

from dataclasses import dataclass
from functools import partial

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.checks import CheckPurpose
from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.features.checks.run import Checks
from launcher.features.evidence.gathering import Gathering
from launcher.features.landing import events
from launcher.features.landing.attempt import Attempts
from launcher.features.landing.clone_verbs import Push
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.pushes import Pushes
from launcher.features.landing.queue import LandingQueue
from launcher.features.pull_requests import wording
from launcher.features.pull_requests.branches import Branches
from launcher.features.pull_requests.follower import Follower
from launcher.features.pull_requests.publisher import Publisher
from launcher.forges.drivers import repository_of
from launcher.git.clone.create import START
from launcher.git.land.proposal import Proposal
from launcher.records import Records
from launcher.records.evidence import Stage
from launcher.records.pull_requests import PullRequest, PullRequestState
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb


@dataclass(frozen=True)
class PullRequestVerbs:
    settings: LiveSettings
    records: Records
    mirrors: Mirrors
    checks: Checks
    gathering: Gathering
    proposals: Proposals
    pushes: Pushes
    branches: Branches
    publisher: Publisher
    follower: Follower
    queue: LandingQueue
    attempts: Attempts
    machine: LandingMachine

    @verb("thread.pull_request", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def pull_request(self, call: Call, params: Push) -> views.PullRequest:
        """Pushes the thread's commits from the host, checks them, and opens or updates their pull request on the
        project's forge, which is then followed. `falseAlarm` is as for `thread.push`."""
        thread = self.records.threads.named(params.thread)
        self.mirrors.forges.site(thread.project)
        await self._catch_up(thread)
        base, subject = await self._base_and_subject(thread)
        push = partial(self._push, thread, params.false_alarm)
        record, pushed, proposal = await self.mirrors.job("push", thread, push, params.false_alarm)
        commit, project, checked = str(pushed["tip"]), self.settings.current.config.project(thread.project), None
        if project.check:
            await call.note(f"Pushed {record.branch}. Checking {commit[:10]}.")
            checked = (await self.checks.of_commit(thread, commit, CheckPurpose.PULL_REQUEST)).ok
        evidence_id = await self._evidence(thread, commit) if project.check and project.land.evidence != "off" else None
        record = self.records.pull_requests.update(record, checked=checked, evidence_id=evidence_id, summary=None)
        async with self.mirrors.forges.connect(thread.project) as forge:
            seen, is_new = await self.publisher.describe(forge, thread, record, base, subject, None)
        await self._follow(thread, record, base, proposal)
        return {
            "number": seen.number,
            "url": seen.url,
            "created": is_new,
            "branch": record.branch,
            "base": seen.base,
            "commit": commit,
            "checked": checked,
            "uncommitted": pushed["uncommitted"],
            "elsewhere": pushed["elsewhere"],
            "warnings": pushed["warnings"],
        }

    async def _catch_up(self, thread: Thread) -> None:
        """Since the last poll it may have been merged, closed, opened again or pushed to."""
        record = self.records.pull_requests.unmerged_of(thread.id)
        if record and record.number and record.repository == repository_of(self.mirrors.forges.site(thread.project)):
            record = await self.follower.catch_up(record)
            if record.state is PullRequestState.CLOSED:
                advice = f"Reopen it there, or run `mosaic fork {thread.name} NEW` for another."
                raise InvalidRequest(f"Its pull request was closed without a merge: {record.url}. {advice}")

    async def _base_and_subject(self, thread: Thread) -> tuple[str, str]:
        tip = await self.attempts.present_tip(thread)
        async with self.mirrors.exclusive(thread) as mirror:
            is_at_start = tip == await mirror.git.commit(START)
            if not tip or (is_at_start and tip not in (await mirror.authorship(tip)).unfinished):
                raise NotFound(f"{thread.name} has made no commit. Tell it to commit its work.")
            if not (base := await self.proposals.branch_of(thread)):
                advice = f"Name the pull request's base in projects.{thread.project}.land.branch."
                raise InvalidRequest(f"{thread.name} was not cloned from a branch. {advice}")
            return base, await mirror.git("show", "--no-patch", "--format=%s", tip)

    async def _push(self, thread: Thread, false_alarm: str | None) -> tuple[PullRequest, views.Pulled, Proposal]:
        forges = self.mirrors.forges
        async with forges.connect(thread.project) as forge, self.branches.of(thread) as branch:
            last = self.records.pull_requests.last_of(thread.id)
            if not (last and last.is_merged):
                await branch.catch_up(await branch.record(forge, repository_of(forges.site(thread.project))))
            async with self.pushes.outgoing(thread, branch.remote, false_alarm) as ready:
                if last and last.is_merged and not ready.proposal.work.commits:
                    raise NotFound(f"{thread.name} has made no commit since its pull request was merged: {last.url}")
                record = await branch.record(forge, repository_of(forges.site(thread.project)))
                pushed = await branch.push(record, ready.proposal.work.tip, ready.work, ready.pointers)
        return self.records.pull_requests.get(record.id), pushed, ready.proposal

    async def _evidence(self, thread: Thread, commit: str) -> int | None:
        if not (candidate := await self.gathering.candidate(thread, commit)):
            return None
        return (await self.gathering.wait(await self.gathering.begin(candidate), Stage.COMPLETE)).id

    async def _follow(self, thread: Thread, record: PullRequest, branch: str, proposal: Proposal) -> None:
        """It gets a landing, unless the thread is on its way to the person's own branch."""
        landings, tip = self.records.landings, proposal.work.tip
        if (last := landings.last_of(thread.id)) and last.is_open and last.via_forge:
            await self.queue.hold(last)
        with self.records.transaction():
            if not ((last := landings.last_of(thread.id)) and last.is_open):
                is_extra = self.records.tasks.has_ended(thread.project, thread.task)
                last = landings.add(thread, branch, tip, None, is_extra=is_extra, via_forge=True)
            if last.via_forge:
                base = proposal.target.base if proposal.is_merged else None
                self.machine.handle(
                    last, events.ProposedByHand(record.id, tip, base, record.checked, record.evidence_id)
                )
            state = PullRequestState.AWAITS_CI
            self.records.pull_requests.update(record, state=state, why=wording.AWAITS_CI, rounds=0, red_head=None)
