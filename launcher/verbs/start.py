"""`thread.start`: from what a person typed to a new thread."""

from pathlib import Path
from weakref import WeakValueDictionary

import trio
from msgspec import field

from launcher.config.settings import Settings, Word
from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.mirrors import Mirrors
from launcher.records import Records
from launcher.records.threads import Standing, Thread
from launcher.roles import DEFAULT_ROLE
from launcher.rpc.access import Access
from launcher.rpc.dispatch import Call, verb
from launcher.scheduler.creation import Creation, NewThread
from launcher.scheduler.scheduler import Scheduler
from launcher.verbs.beginning import starting_from
from launcher.verbs.params import AbsolutePath, Dollars, Key, OnThread, checked_hosts
from launcher.verbs.views import Views
from launcher.workspaces.clone import find_source, is_local, repository_around
from launcher.workspaces.git import Git
from launcher.workspaces.shared import hazards, real_folder


class Start(OnThread, frozen=True):
    harness: str | None = None
    model: str | None = None
    role: str = DEFAULT_ROLE
    project: str | None = None
    repo: Word | None = None
    workspace: AbsolutePath | None = None
    store: AbsolutePath | None = None
    allow_hosts: tuple[str, ...] = ()
    from_: Word | None = field(default=None, name="from")
    budget: Dollars | None = None
    key: Key | None = None
    cwd: AbsolutePath | None = None


class StartVerbs:
    def __init__(
        self,
        settings: Settings,
        records: Records,
        scheduler: Scheduler,
        creation: Creation,
        mirrors: Mirrors,
        shown: Views,
    ) -> None:
        self._records = records
        self._scheduler = scheduler
        self._mirrors = mirrors
        self._starting: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()
        """By name, so that a retry waits for the attempt that it repeats."""
        self._settings = settings
        self._creation = creation
        self._views = shown

    @verb("thread.start", Access.WRITE, waits=True)
    async def start(self, call: Call, params: Start) -> views.Thread:
        """Creates a thread and starts its run. With neither `repo` nor `workspace` it clones the repository
        around `cwd`, if there is one. A repeat with the same `key` gives the thread that the first one made."""
        async with self._starting.setdefault(params.thread, trio.Lock()):
            thread = self._records.threads.find(params.thread)
            if not (thread and params.key and thread.key == params.key):
                thread = await self._create(call, params)
            if thread.needs_setup:
                await self._await_setup(call, thread)
        return await self._views.thread(thread)

    async def _create(self, call: Call, params: Start) -> Thread:
        if params.workspace and (params.repo, params.from_) != (None, None):
            raise Refusal(Code.INVALID_REQUEST, "Give a repository to clone or a workspace to share, not both.")
        git = Git(Path(params.cwd or "/"), self._settings.environment)
        workspace = real_folder(Path(params.workspace), "workspace") if params.workspace else None
        store = real_folder(Path(params.store), "store") if params.store else None
        source, project, notes = None, params.project, []
        if workspace:
            notes = [text async for text in hazards(git.at(workspace))]
            # For the threads that it launches. Decided now: later, a `.git` could be the agent's own work.
            source = str(workspace) if await repository_around(git.at(workspace)) == workspace else None
        elif params.repo is not None:
            source = await find_source(git, params.repo)
        elif params.from_ and (other := self._records.threads.find(params.from_)) and other.private:
            source, project = other.source, project or other.project
        elif params.cwd and (around := await repository_around(git)):
            source = str(around)
            notes = [f"{params.thread} works on a private clone of {source}, as with --repo."]
        place = workspace or (source if source and is_local(source) else None)
        project = project or (place and self._settings.config.project_at(place)) or call.caller.project
        new = NewThread(
            params.thread,
            project,
            params.role,
            params.harness,
            params.model,
            source,
            workspace,
            store,
            budget=params.budget,
            key=params.key,
            allow_hosts=checked_hosts(*params.allow_hosts),
        )
        new = await starting_from(params.from_, new, self._records.threads, self._mirrors)
        thread, _ = await self._creation.create(new, call.note)
        for text in notes:
            await call.note(text)
        return thread

    async def _await_setup(self, call: Call, thread: Thread) -> None:
        keeper = self._scheduler.of(thread)
        await call.note(f"Setting up: {self._settings.config.project(thread.project).setup}")
        with self._records.feed.watch(thread.id) as watcher:
            while True:
                thread = keeper.thread
                for notice in watcher.take():
                    if notice.kind == "progress":
                        await call.notify("progress", **notice.details)
                if not (thread.needs_setup and thread.active):
                    break
                await watcher.wait()
        if thread.standing is Standing.FAILED:
            with trio.CancelScope(shield=True):
                async with keeper.control:
                    await self._creation.remove(thread)
            raise Refusal(Code.SETUP_FAILED, f"{thread.name} was not started: {thread.why}")
