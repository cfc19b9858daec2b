"""Verbs on the work in a thread's clone."""

from pathlib import Path

from launcher.config.settings import Settings
from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.mirrors import Mirrors
from launcher.records import Records
from launcher.rpc.access import Access, reach
from launcher.rpc.dispatch import Call, Params, verb
from launcher.scheduler.scheduler import Scheduler
from launcher.scheduler.syncing import sync
from launcher.verbs.params import AbsolutePath, OnThread
from launcher.workspaces.clone import branch_of, check_not_in_data_root, is_local, repository_around
from launcher.workspaces.review import diff, pull, push

DIFF_BYTES = 32 << 20
TOOL_DIFF_BYTES = 50_000
"""All of it goes into an agent's context."""


class Diff(OnThread, frozen=True):
    stat: bool = False


class Pull(OnThread, frozen=True):
    cwd: AbsolutePath | None = None


class WorkVerbs:
    def __init__(self, settings: Settings, records: Records, scheduler: Scheduler, mirrors: Mirrors) -> None:
        self._scheduler = scheduler
        self._settings = settings
        self._records = records
        self._mirrors = mirrors

    @verb("thread.diff", Access.READ, waits=True)
    async def diff(self, call: Call, params: Diff) -> views.Diff:
        """What `thread.pull` would bring, against the merge base, and apart from that the uncommitted work."""
        async with self._mirrors.of(self._records.threads.named(params.thread)) as (mirror, work):
            return await diff(mirror, work, params.stat, DIFF_BYTES)

    @verb(None, Access.READ, tool="diff", waits=True)
    async def diff_for_agent(self, call: Call, params: Diff) -> views.Diff:
        """The commits of a thread of yours with their changes, and apart from them its uncommitted work. A long diff
        is cut short; `stat` gives only the files and sizes."""
        async with self._mirrors.of(reach(call.caller, self._records.threads, params.thread)) as (mirror, work):
            return await diff(mirror, work, params.stat, TOOL_DIFF_BYTES)

    @verb("thread.pull", Access.WRITE)
    async def pull(self, call: Call, params: Pull) -> views.Pulled:
        """Brings the thread's commits to the branch `mosaic/THREAD` of its source, or, if that is a URL, of the
        repository around `cwd`."""
        thread = self._records.threads.named(params.thread)
        async with self._mirrors.of(thread) as (mirror, work):
            into = Path(mirror.source) if is_local(mirror.source) else None
            if not into and params.cwd:
                into = await repository_around(mirror.git.at(Path(params.cwd)))
            if not into:
                raise Refusal(
                    Code.INVALID_REQUEST, f"{thread.name} was cloned from a URL. Pull from inside a clone of yours."
                )
            check_not_in_data_root(into, self._settings.root)
            return await pull(mirror, work, mirror.git.at(into), branch_of(thread.name))

    @verb("thread.push", Access.WRITE)
    async def push(self, call: Call, params: OnThread) -> views.Pulled:
        """Pushes the thread's commits, from the host, to the branch `mosaic/THREAD` of its source's URL."""
        thread = self._records.threads.named(params.thread)
        async with self._mirrors.of(thread) as (mirror, work):
            if is_local(mirror.source):
                raise Refusal(Code.INVALID_REQUEST, f"{thread.name} was cloned from a path. Use `mosaic pull`.")
            return await push(mirror, work, branch_of(thread.name))

    @verb("thread.sync", Access.WRITE, waits=True)
    async def sync(self, call: Call, params: OnThread) -> views.Synced:
        """Brings the source's branches into the clone as `origin/*`, and the project's other threads as `threads/*`."""
        return await sync(
            self._records.threads.named(params.thread), self._records.threads, self._mirrors, self._scheduler
        )

    @verb(None, Access.AGENT, tool="sync", waits=True)
    async def sync_own(self, call: Call, params: Params) -> views.Synced:
        """Takes the place of `git fetch`: updates `origin/*` in your clone from the repository, and `threads/*`
        from the other agents' commits. Your branch and files stay as they are, so merge or rebase yourself."""
        assert call.caller.thread
        return await sync(call.caller.thread, self._records.threads, self._mirrors, self._scheduler)
