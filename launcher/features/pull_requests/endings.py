"""What follows when a pull request has been merged or closed."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from launcher.contract.refusal import GitFailed
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.scheduler.scheduler import Actor, Scheduler
from launcher.features.landing import events
from launcher.features.landing.attempt import Attempts
from launcher.features.landing.events import Cause
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.queue import LandingQueue
from launcher.features.pull_requests import wording
from launcher.features.pull_requests.branches import Branch, Branches
from launcher.forges.pull_requests import Seen
from launcher.git.clone.create import BASE
from launcher.git.commits import commit_names
from launcher.git.git import GitExited
from launcher.git.land.merged_elsewhere import arrival_of, find_merge
from launcher.git.land.move_branch import note_landed
from launcher.git.mirror.mirror import MERGED
from launcher.records import Records
from launcher.records.landings import Landing, LandingState
from launcher.records.pull_requests import PullRequest, PullRequestState
from launcher.records.threads import Thread

_MERGED_HEAD, _MERGED_BASE = "refs/mosaic/merged-head", "refs/mosaic/merged-base"


@dataclass(frozen=True)
class Endings:
    records: Records
    scheduler: Scheduler
    mirrors: Mirrors
    branches: Branches
    queue: LandingQueue
    attempts: Attempts
    machine: LandingMachine

    def landing_of(self, record: PullRequest) -> Landing | None:
        """The one that was last on its way into it."""
        last = self.records.landings.last_of(record.thread_id)
        return last if last and last.via_forge and last.pull_request_id in (None, record.id) else None

    async def finish(self, record: PullRequest, seen: Seen, why: str = wording.MERGED) -> None:
        thread, landing, merged = self.records.threads.by_id(record.thread_id), self.landing_of(record), None
        if thread and landing:
            merged = await self.mirrors.job(
                "fetch", thread, partial(self._merged, thread, record, landing, seen), record.id
            )
            await self.queue.hold(landing)
        with self.records.transaction():
            if landing and merged:
                self.machine.handle(landing, merged)
            elif task := thread.task if thread else landing and landing.task:
                self.records.tasks.finish(record.project, task)
            state = PullRequestState.JUST_MERGED if merged else PullRequestState.MERGED
            self.records.pull_requests.update(
                record, state=state, why=why, head=seen.head, merge_commit=seen.merge_commit
            )

    async def finish_if_on_the_base(self, record: PullRequest, seen: Seen) -> bool:
        """A person may merge by hand, and Gitea leaves a pull request open if its caller dies during the merge."""
        if not (thread := self.records.threads.by_id(record.thread_id)):
            return False
        commit = await self.mirrors.job("fetch", thread, partial(self._find_merge, thread, seen), seen.head)
        if not commit or any(
            each.merge_commit == commit for each in self.records.pull_requests.of_project(thread.project)
        ):
            return False
        await self.finish(record, replace(seen, merge_commit=commit), wording.MERGED_BUT_OPEN)
        return True

    async def _find_merge(self, thread: Thread, seen: Seen) -> str | None:
        async with self.branches.of(thread) as branch:
            head, base = await _fetch_both_sides(branch, seen)
            with suppress(GitExited):  # `mosaic pr` also works with a git that is too old to merge in this way.
                return await find_merge(branch.mirror.git, head, base) if head and base else None
        return None

    async def _merged(self, thread: Thread, record: PullRequest, landing: Landing, seen: Seen) -> events.Merged:
        assert seen.merge_commit
        async with self.branches.of(thread) as branch:
            git = branch.mirror.git
            await _fetch_both_sides(branch, seen)
            if not all(await git.commits(seen.merge_commit, seen.head)):
                raise GitFailed(f"The forge's {seen.base} does not have its merge {seen.merge_commit[:10]}.")
            arrival = await arrival_of(git, seen.merge_commit, seen.head, landing.base or await git.commit(BASE))
            # Mosaic's last push may have failed, or have come after the merge.
            is_merged = record.ours and not await commit_names(git, [record.ours], [seen.head], "-1")
            tip = record.tip if is_merged and record.tip else seen.head
            await git("update-ref", MERGED, seen.merge_commit)
            newest = seen.head if await git.is_ancestor(tip, seen.head) else tip
            await note_landed(branch.mirror, seen.base, newest, seen.merge_commit)
        # What was found for one head says nothing of another that somebody has pushed and merged.
        found = (record.checked, record.evidence_id) if seen.head == record.ours else (None, None)
        return events.Merged(
            record.id, tip, seen.base, arrival.base, arrival.commits, [*arrival.originals, tip], *found
        )

    def is_at_work(self, thread: Thread) -> bool:
        return thread.active and self.scheduler.has_work(thread)

    async def look_for_later_commits(self, record: PullRequest) -> None:
        """Once its author's turn is over. A person has merged without them, so a person decides about them."""
        thread, landing, tip = self.records.threads.by_id(record.thread_id), self.landing_of(record), None
        if thread and landing:
            if self.is_at_work(thread):
                return
            if not landing.reverts and (tip := await self.attempts.present_tip(thread)):
                with self.mirrors.opened(thread) as (mirror, _):
                    merged = [record.head, landing.tip, f"refs/heads/{landing.branch}"]
                    tip = tip if await commit_names(mirror.git, [tip], merged, "--no-merges") else None
        with self.records.transaction():
            if thread and landing and tip and self.landing_of(record) == landing:
                later = self.records.landings.add(thread, landing.branch, tip, None, is_extra=True, via_forge=True)
                self.machine.handle(later, events.Impossible(Cause.AFTER_THE_MERGE))
            self.records.pull_requests.update(record, state=PullRequestState.MERGED)

    async def end_landing(self, record: PullRequest, event: events.Event) -> None:
        """Also stops its author, if that is mending it."""
        if not (landing := self.landing_of(record)):
            return
        landing = await self.queue.hold(landing)
        self.machine.handle(landing, event)
        thread = self.records.threads.by_id(record.thread_id)
        if thread and landing.state is LandingState.RETURNED and self.is_at_work(thread):
            await self.scheduler.stop(thread, Actor(thread))


async def _fetch_both_sides(branch: Branch, seen: Seen) -> tuple[str | None, str | None]:
    head = await branch.remote.fetch(branch.mirror.git, f"refs/pull/{seen.number}/head", _MERGED_HEAD)
    return head, await branch.remote.fetch(branch.mirror.git, f"refs/heads/{seen.base}", _MERGED_BASE)
