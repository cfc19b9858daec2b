"""`thread.start`: from what a person typed to a new thread."""

from pathlib import Path

from launcher.bus.access import Access
from launcher.bus.rpc import Call, verb
from launcher.client import views
from launcher.config import Settings, Word
from launcher.refusal import Code, Refusal
from launcher.roles import DEFAULT_ROLE
from launcher.supervisor.creation import Creation, NewThread
from launcher.verbs.params import AbsolutePath, OnThread, checked_hosts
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
    cwd: AbsolutePath | None = None


class StartVerbs:
    def __init__(self, settings: Settings, creation: Creation, shown: Views) -> None:
        self._settings = settings
        self._creation = creation
        self._views = shown

    @verb("thread.start", Access.WRITE, waits=True)
    async def start(self, call: Call, params: Start) -> views.Thread:
        """Creates a thread and starts its run. With neither `repo` nor `workspace` it clones the repository
        around `cwd`, if there is one."""
        if params.repo is not None and params.workspace:
            raise Refusal(Code.INVALID_REQUEST, "Give a repository to clone or a workspace to share, not both.")
        git = Git(Path(params.cwd or "/"), self._settings.environment)
        workspace = real_folder(Path(params.workspace), "workspace") if params.workspace else None
        store = real_folder(Path(params.store), "store") if params.store else None
        source, notes = None, []
        if workspace:
            notes = [text async for text in hazards(git.at(workspace))]
            # For the threads that it launches. Decided now: later, a `.git` could be the agent's own work.
            source = str(workspace) if await repository_around(git.at(workspace)) == workspace else None
        elif params.repo is not None:
            source = await find_source(git, params.repo)
        elif params.cwd and (around := await repository_around(git)):
            source = str(around)
            notes = [f"{params.thread} works on a private clone of {source}, as with --repo."]
        place = workspace or (source if source and is_local(source) else None)
        project = params.project or (place and self._settings.config.project_at(place)) or call.caller.project
        new = NewThread(
            params.thread,
            project,
            params.role,
            params.harness,
            params.model,
            source,
            workspace,
            store,
            allow_hosts=checked_hosts(*params.allow_hosts),
        )
        thread, _ = await self._creation.create(new, call.note)
        for text in notes:
            await call.note(text)
        return await self._views.thread(thread)
