"""Verbs on a thread's work: what it has made, what has landed, and the ways out of its clone."""

from contextlib import suppress
from dataclasses import dataclass

from launcher.contract import tools, views
from launcher.contract.params import AbsolutePath, CommitId, OnThread, Params
from launcher.contract.refusal import NotFound
from launcher.engine.clones.mirrors import UNREADABLE, Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.clones.sync import sync
from launcher.engine.scheduler.access import named_in
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.checks.run import Checks
from launcher.features.landing.pushes import Pushes
from launcher.git.clone.create import BASE, TIP
from launcher.git.mirror import patches
from launcher.git.mirror.patches import DIFF_BYTES
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb

TOOL_DIFF_BYTES = 50_000
"""A tool's diff is much shorter, because all of it goes into an agent's context."""


class DiffUpTo(tools.Diff, frozen=True):
    commit: CommitId | None = None


class Pull(OnThread, frozen=True):
    cwd: AbsolutePath | None = None


class Push(OnThread, frozen=True):
    false_alarm: CommitId | None = None


class Landed(OnThread, frozen=True):
    stat: bool = False
    every: bool = False


@dataclass(frozen=True)
class CloneVerbs:
    records: Records
    scheduler: Scheduler
    mirrors: Mirrors
    proposals: Proposals
    pushes: Pushes
    checks: Checks

    @verb("thread.diff", Access.READ, tool=tools.DIFF, waits=True, at_restart=AtRestart.PUT_OFF)
    async def diff(self, call: Call, params: DiffUpTo) -> views.Diff:
        """What would land on the branch as it is now, and apart from that the uncommitted work. With `commit`, the
        commits end at that one."""
        thread = named_in(call, self.records.threads, params.thread)
        limit, commit = (TOOL_DIFF_BYTES, None) if call.is_of_a_tool else (DIFF_BYTES, params.commit)
        return await self.proposals.diff(thread, params.stat, limit, call.caller.thread_id, commit)

    @verb("thread.pull", Access.WRITE, at_restart=AtRestart.PUT_OFF)
    async def pull(self, call: Call, params: Pull) -> views.Pulled:
        """Brings the thread's commits to the branch `mosaic/THREAD` of its source, or, if that is a URL, of the
        repository around `cwd`."""
        pulled = await self.mirrors.pull(thread := self.records.threads.named(params.thread), params.cwd)
        if not pulled["tip"]:
            return pulled
        return pulled | {"warnings": [*pulled["warnings"], *await self.proposals.warnings(thread, pulled["tip"])]}

    @verb("thread.push", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def push(self, call: Call, params: Push) -> views.Pulled:
        """Pushes the thread's own commits, from the host, to the branch `mosaic/THREAD` of its source's URL. Refuses a
        secret or the like, unless `falseAlarm` is the thread's last commit."""
        return await self.pushes.push(self.records.threads.named(params.thread), params.false_alarm)

    @verb("thread.sync", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def sync(self, call: Call, params: OnThread) -> views.Synced:
        """Brings the source's branches into the clone as `origin/*`, and the project's other threads as `threads/*`."""
        return await self._sync(self.records.threads.named(params.thread), None)

    @verb(None, Access.AGENT, tool=tools.SYNC, waits=True)
    async def sync_own(self, call: Call, params: Params) -> views.Synced:
        assert call.caller.thread_id
        return await self._sync(self.records.threads.get(call.caller.thread_id), call.caller.thread_id)

    @verb("thread.review", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF)
    async def review(self, call: Call, params: OnThread) -> views.Review:
        """The thread's last known commit, and its latest check and evidence as they are on record. It is cheap to
        repeat: the clone is read only between turns, and only if something has run in it."""
        thread = self.records.threads.named(params.thread)
        base, tip = await self._base_and_tip(thread) if thread.has_clone else (None, None)
        return {
            "hasClone": thread.has_clone,
            "base": base,
            "tip": tip,
            "check": self._last_check(thread),
            "runningCheck": self.checks.running_for(thread),
            "hasLanded": self.records.landings.last_landed(thread.id) is not None,
            "evidence": self._last_evidence(thread, tip),
            "flags": self.records.flags.about(thread.id),
            "lastAnswer": self.records.messages.last_answer(thread),
        }

    @verb("landing.diff", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF)
    async def landed(self, call: Call, params: Landed) -> views.Diff:
        """What the thread put on the branch when it last landed, or with `every` each time."""
        if not self.records.threads.find(params.thread):
            earlier = self.records.landings.of_removed_thread(params.thread, call.caller.project)
            if commits := [name[:10] for each in earlier if each.has_landed for name in each.commits]:
                advice = f"`git show {' '.join(commits)}` shows what it has landed."
                raise NotFound(f"{params.thread} was removed. {advice}")
        thread = self.records.threads.named(params.thread)
        if not (landings := [each for each in self.records.landings.of_thread(thread.id) if each.has_landed]):
            advice = f"`mosaic diff {thread.name}` shows its work."
            raise NotFound(f"{thread.name} has not landed. {advice}")
        spans = tuple(each.span for each in (landings if params.every else landings[-1:]))

        async def work() -> views.Diff:
            async with self.mirrors.exclusive(thread) as mirror:
                return await patches.diff_landings(mirror.git, spans, params.stat, DIFF_BYTES)

        return await self.mirrors.job("diff", thread, work, "landed", spans, params.stat)

    async def _sync(self, thread: Thread, owner: int | None) -> views.Synced:
        """A coder of `mosaic work` builds on the branch alone, and is not to see another attempt at its task."""
        others = [] if self.records.attempts.of(thread.id) else self.records.threads.all(thread.project)
        return await sync(self.mirrors, self.scheduler.visit, thread, others, owner)

    async def _base_and_tip(self, thread: Thread) -> tuple[str | None, str | None]:
        if not (self.mirrors.is_current(thread) or self.scheduler.status(thread).turn_started):
            with suppress(*UNREADABLE):  # A clone that cannot be read still has a check and a landing to show.
                await self.mirrors.tip(thread)
        with self.mirrors.opened(thread) as (mirror, _):
            return await mirror.git.commit(BASE), await mirror.git.commit(TIP)

    def _last_check(self, thread: Thread) -> views.RecordedCheck | None:
        check = self.records.checks.last_of(thread.id)
        return {**check.view(), "mergeOf": check.merge_of} if check else None

    def _last_evidence(self, thread: Thread, tip: str | None) -> views.Evidence | None:
        """If the queue has gone by a record of this commit, it is that one."""
        landing, evidence = self.records.landings.last_of(thread.id), self.records.evidence
        number = landing.evidence_id if landing and landing.tip == tip else None
        record = evidence.get(number) if number else evidence.last_of(thread.id)
        return evidence.view(record) if record else None
