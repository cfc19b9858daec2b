"""Verbs on the work in a thread's clone."""

from launcher.contract import tools, views
from launcher.contract.params import AbsolutePath, CommitId, OnThread, Params
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.clones.sync import sync
from launcher.engine.scheduler.access import reach
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.landing.pushes import Pushes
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


class WorkVerbs:
    def __init__(
        self, records: Records, scheduler: Scheduler, mirrors: Mirrors, proposals: Proposals, pushes: Pushes
    ) -> None:
        self._threads = records.threads
        self._scheduler = scheduler
        self._mirrors = mirrors
        self._proposals = proposals
        self._pushes = pushes

    @verb("thread.diff", Access.READ, waits=True, at_restart=AtRestart.PUT_OFF)
    async def diff(self, call: Call, params: DiffUpTo) -> views.Diff:
        """What would land on the branch as it is now, and apart from that the uncommitted work. With `commit`, the
        commits end at that one."""
        return await self._proposals.diff(
            self._threads.named(params.thread), params.stat, DIFF_BYTES, commit=params.commit
        )

    @verb(None, Access.READ, tool=tools.DIFF, waits=True, at_restart=AtRestart.PUT_OFF)
    async def diff_for_agent(self, call: Call, params: tools.Diff) -> views.Diff:
        thread = reach(call.caller, self._threads, params.thread)
        return await self._proposals.diff(thread, params.stat, TOOL_DIFF_BYTES, call.caller.thread_id)

    @verb("thread.pull", Access.WRITE, at_restart=AtRestart.PUT_OFF)
    async def pull(self, call: Call, params: Pull) -> views.Pulled:
        """Brings the thread's commits to the branch `mosaic/THREAD` of its source, or, if that is a URL, of the
        repository around `cwd`."""
        pulled = await self._mirrors.pull(thread := self._threads.named(params.thread), params.cwd)
        if not pulled["tip"]:
            return pulled
        return pulled | {"warnings": [*pulled["warnings"], *await self._proposals.warnings(thread, pulled["tip"])]}

    @verb("thread.push", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def push(self, call: Call, params: Push) -> views.Pulled:
        """Pushes the thread's own commits, from the host, to the branch `mosaic/THREAD` of its source's URL. Refuses a
        secret or the like, unless `falseAlarm` is the thread's last commit."""
        return await self._pushes.push(self._threads.named(params.thread), None, params.false_alarm)

    @verb("thread.sync", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def sync(self, call: Call, params: OnThread) -> views.Synced:
        """Brings the source's branches into the clone as `origin/*`, and the project's other threads as `threads/*`."""
        return await self._sync(self._threads.named(params.thread), None)

    @verb(None, Access.AGENT, tool=tools.SYNC, waits=True)
    async def sync_own(self, call: Call, params: Params) -> views.Synced:
        assert call.caller.thread_id
        return await self._sync(self._threads.get(call.caller.thread_id), call.caller.thread_id)

    async def _sync(self, thread: Thread, owner: int | None) -> views.Synced:
        return await sync(self._mirrors, self._scheduler.visit, thread, self._threads.all(thread.project), owner)
