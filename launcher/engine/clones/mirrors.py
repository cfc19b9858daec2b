"""The jobs on a thread's private clone. The host knows the clone only through a sandbox and the thread's mirror."""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakValueDictionary

import trio

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.phrases import some_of
from launcher.contract.refusal import (
    GitFailed,
    InvalidRequest,
    KeyMissing,
    NotFound,
    Refusal,
    SandboxFailed,
    StorageFailed,
    ThreadRunning,
    TooLarge,
    UnsafeMount,
)
from launcher.engine.forges import Forges
from launcher.engine.jobs import Jobs, git_job
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.runs.sandbox_command import run_in_new_sandbox
from launcher.git.clone.create import branch_of, check_not_in_data_root, is_local, present_source, repository_around
from launcher.git.git import Git
from launcher.git.lfs import InSandbox, Pointer
from launcher.git.locks import unlock_mirror
from launcher.git.mirror import packs, patches, pull_and_push
from launcher.git.mirror.mirror import PUSHED, Exported, Mirror
from launcher.records.threads import Thread
from launcher.system.waiting import keep_at

log = logging.getLogger(__name__)

T = TypeVar("T")

FETCH_MINUTES = 10
WORK_MINUTES = 30
UNREADABLE = (GitFailed, SandboxFailed, TooLarge, UnsafeMount, NotFound, StorageFailed)
"""How reading a clone fails, when its agent has broken it, its thread is gone, or the disk has no room."""


class _InUse:
    """Exists while some job works in a mirror."""

    def __init__(self) -> None:
        self.users = 0
        self.pushes = 0
        """A push relies on a snapshot that has no ref, and does not hold `exclusive`."""
        self.exclusive = trio.Lock()
        self.fetching = trio.Lock()
        """A fetch stores objects before their refs, so no clean-up may run beside it. Take this before `exclusive`."""


class Mirrors:
    def __init__(
        self,
        settings: LiveSettings,
        planner: Planner,
        forges: Forges,
        activity: Callable[[Thread], int],
        jobs: Jobs,
        tasks: trio.Nursery,
    ) -> None:
        self._settings = settings
        self._planner = planner
        self.forges = forges
        self._activity = activity
        self._jobs = jobs
        self._tasks = tasks
        self._in_use: WeakValueDictionary[int, _InUse] = WeakValueDictionary()
        self._read_at: dict[int, int] = {}
        """Each thread's count of activity when its clone was last taken in."""
        self._checkpointed: dict[int, Exported] = {}
        """What was taken in then, if that was for a checkpoint."""

    async def diff_snapshots(self, thread: Thread, old: str, new: str | None, stat: bool, limit: int) -> views.Diff:
        """Without `new`, the files as they stand are compared."""

        async def work() -> views.Diff:
            async with self.exclusive(thread) as mirror:
                end = new or (await mirror.take_in(self._inspection(thread), whole=True)).snapshot
                return await patches.diff_snapshots(mirror.git, old, end, stat, limit)

        return await self.job("diff", thread, work, old, new, stat, limit)

    async def prepare_fork(self, thread: Thread, snapshot: str) -> str | None:
        """Take in the LFS objects that the snapshot's commits need, and return the last of those commits."""

        async def work() -> str | None:
            async with self.exclusive(thread) as mirror:
                tip = await mirror.git.commit(f"{snapshot}^")
                await mirror.take_in_lfs(Exported(tip, snapshot, [], []), self._inspection(thread))
                return tip

        return await self.job("fork", thread, work, snapshot)

    async def free_space(self, thread: Thread) -> None:
        """Delete the objects of pruned checkpoints, and of the snapshots that were only looked at."""

        async def work() -> None:
            with self.opened(thread) as (mirror, lock):
                async with self._in_use[thread.id].fetching, lock:
                    if self._in_use[thread.id].pushes:
                        raise ThreadRunning(f"{thread.name} is being pushed. Try again after that.")
                    await packs.clean_up(mirror.git)

        key = ("clean-up", thread.id)
        await self._jobs.run(git_job(f"The clean-up of {thread.name}", key, WORK_MINUTES, thread.id), work)

    async def _free_space_if_due(self, thread: Thread) -> None:
        try:
            if packs.is_clean_up_due(thread.folder.mirror):
                await self.free_space(thread)
        except (Refusal, OSError) as error:  # The thread was removed, the supervisor shuts down, or the disk is full.
            log.info("No clean-up of %s: %s", thread.name, error)

    async def pull(self, thread: Thread, cwd: str | None) -> views.Pulled:
        async def work() -> views.Pulled:
            async with self.up_to_date(thread) as (mirror, found):
                into = Path(mirror.source) if is_local(mirror.source) else None
                if not into and cwd:
                    into = await repository_around(mirror.git.personal().at(Path(cwd)))
                if not into:
                    problem = f"{thread.name} was cloned from a URL. Pull from inside a clone of yours."
                    raise InvalidRequest(problem)
                check_not_in_data_root(into, self._settings.current.root)
                target = mirror.git.personal().at(into)
                take_in_lfs = partial(mirror.take_in_lfs, found, self._inspection(thread))
                return await pull_and_push.pull(mirror, found, target, branch_of(thread.name), take_in_lfs)

        return await self.job("pull", thread, work, cwd)

    @asynccontextmanager
    async def for_a_push(self, thread: Thread) -> AsyncIterator[tuple[Mirror, Exported, set[Pointer]]]:
        """The work as it is now, with its LFS files. A remote may be silent, so other jobs go on beside the block."""
        with self.opened(thread):
            use = self._in_use[thread.id]
            async with self.up_to_date(thread) as (mirror, found):
                pointers = await mirror.take_in_lfs(found, self._inspection(thread))
                use.pushes += 1
            try:
                yield mirror, found, pointers
            finally:
                use.pushes -= 1

    def is_current(self, thread: Thread) -> bool:
        """Whether no turn or command has begun or ended since the mirror last took in the clone."""
        return self._read_at.get(thread.id) == self._activity(thread)

    async def take_in_checkpoint(self, thread: Thread, mirror: Mirror, in_sandbox: InSandbox) -> Exported:
        activity = self._activity(thread)
        work = await mirror.take_in(in_sandbox, whole=True)
        self._read_at[thread.id], self._checkpointed[thread.id] = activity, work
        return work

    async def tip(self, thread: Thread, owner: int | None = None, *, after_turn: bool = False) -> str | None:
        """Take the thread's commits into its mirror, and return the last one.

        With `after_turn`, the checkpoint of the turn that has just ended will do, which spares a sandbox.
        """

        async def work() -> str | None:
            async with self.exclusive(thread) as mirror:
                found = self._last_checkpoint(thread) if after_turn else None
                found = found or await self._take_in(thread, mirror, files=False)
                return await self._checkable_tip(thread, mirror, found)

        return await self.job("export", thread, work, after_turn, owner=owner)

    async def tip_and_uncommitted(
        self, thread: Thread, owner: int | None = None, *, after_turn: bool = False
    ) -> tuple[str | None, list[str]]:
        """As `tip`, with the files whose changes are in no commit."""

        async def work() -> tuple[str | None, list[str]]:
            async with self.exclusive(thread) as mirror:
                found = self._last_checkpoint(thread) if after_turn else None
                # A checkpoint has each file's very bytes, which may differ from a commit's only by their line ends.
                if found and not await mirror.uncommitted(found):
                    return await self._checkable_tip(thread, mirror, found), []
                found = await self._take_in(thread, mirror)
                return await self._checkable_tip(thread, mirror, found), await mirror.uncommitted(found)

        return await self.job("export", thread, work, "with files", after_turn, owner=owner)

    def _last_checkpoint(self, thread: Thread) -> Exported | None:
        return self._checkpointed.get(thread.id) if self.is_current(thread) else None

    async def _checkable_tip(self, thread: Thread, mirror: Mirror, found: Exported) -> str | None:
        """This takes in the commits' LFS objects, so that they can be checked out elsewhere."""
        if found.remembered:  # Old commits must not be taken for the thread's present work.
            problem = f"{thread.name} has deleted its .git. `mosaic pull` gives the commits that were saved."
            raise GitFailed(problem)
        await mirror.take_in_lfs(found, self._inspection(thread))
        return found.tip

    async def is_merged(self, thread: Thread) -> bool:
        """Whether the source's branch has all that the thread holds."""

        async def work() -> bool:
            await self.fetch(thread)
            async with self.exclusive(thread) as mirror:
                found = await self._take_in(thread, mirror)
                if found.unexported or not await mirror.is_merged(found) or await mirror.uncommitted(found):
                    return False
                return not await mirror.unpulled(found)

        return await self.job("check for a merge", thread, work, _never_joined())

    async def only_copy(self, thread: Thread) -> str | None:
        """What would be lost with the thread's clone, in words, or None if nothing would."""

        async def work() -> str | None:
            with self.opened(thread) as (mirror, _):
                if await mirror.git.commit(PUSHED):  # The branch that it was pushed to may be gone.
                    with suppress(GitFailed):
                        await self.fetch(thread)
            async with self.up_to_date(thread) as (mirror, found):
                if commits := await mirror.unpulled(found):
                    return f"{commits} commit(s) that were not pulled, on a branch or in the stash"
                if files := await mirror.uncommitted(found):
                    return f"uncommitted changes to {some_of(files)}"
            return "; ".join(found.unexported) or None

        return await self.job("check for unpulled work", thread, work, _never_joined())

    async def fetch(self, thread: Thread, *, anew: bool = False) -> None:
        """Bring the source's branches into the mirror. Other jobs go on beside it, so a silent remote holds none up.

        With `anew` it joins no fetch that is under way, which may have seen older branches.
        """

        async def work() -> None:
            with self.opened(thread) as (mirror, _):
                async with self._in_use[thread.id].fetching:
                    await self.forges.refresh(thread, mirror)

        key = ("fetch", thread.id, anew and _never_joined())
        await self._jobs.run(git_job(f"The fetch for {thread.name}", key, FETCH_MINUTES, thread.id), work)

    async def job(
        self, what: str, thread: Thread, work: Callable[[], Awaitable[T]], *options: Hashable, owner: int | None = None
    ) -> T:
        """A job that began before the thread's latest activity is not joined, because it saw an older clone."""
        key = (what, thread.id, self._activity(thread), *options)
        return await self._jobs.run(git_job(f"The {what} of {thread.name}", key, WORK_MINUTES, thread.id), work, owner)

    @asynccontextmanager
    async def exclusive(self, thread: Thread) -> AsyncIterator[Mirror]:
        """The mirror, for one job at a time. Objects that have no ref may be deleted once the block is left."""
        with self.opened(thread) as (mirror, lock):
            async with lock:
                yield mirror
        self._tasks.start_soon(
            keep_at, f"clean up the mirror of {thread.name}", partial(self._free_space_if_due, thread)
        )

    @asynccontextmanager
    async def up_to_date(self, thread: Thread) -> AsyncIterator[tuple[Mirror, Exported]]:
        """The mirror, with the workspace taken in as it is now, and a source on this machine too."""
        if thread.source and is_local(thread.source):
            with suppress(GitFailed, KeyMissing):  # A source that is out of reach must not lock the work in.
                await self.fetch(thread)
        async with self.exclusive(thread) as mirror:
            yield mirror, await self._take_in(thread, mirror)

    @contextmanager
    def opened(self, thread: Thread) -> Iterator[tuple[Mirror, trio.Lock]]:
        """The mirror, beside other jobs, and the lock that `exclusive` takes."""
        if thread.source is None or not thread.private:
            raise InvalidRequest(f"{thread.name} has no clone. It works in a plain folder.")
        use = self._in_use.setdefault(thread.id, _InUse())
        if not use.users:
            unlock_mirror(thread.folder.mirror)
        use.users += 1
        try:
            source = present_source(thread.source, thread.folder.mirror)
            yield Mirror(Git(thread.folder.mirror, self._settings.current.environment), source), use.exclusive
        finally:
            use.users -= 1

    async def _take_in(self, thread: Thread, mirror: Mirror, *, files: bool = True) -> Exported:
        activity = self._activity(thread)
        work = await mirror.take_in(self._inspection(thread), files=files)
        self._read_at[thread.id] = activity
        self._checkpointed.pop(thread.id, None)
        return work

    def _inspection(self, thread: Thread) -> InSandbox:
        return partial(run_in_new_sandbox, self._planner.inspection(thread))


def _never_joined() -> Hashable:
    """For a job that has to look for itself, such as a check on whose word a thread is deleted."""
    return object()
