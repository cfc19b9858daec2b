"""`thread.start`: from what a person typed to a new thread."""

from pathlib import Path

from msgspec import field

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.params import AbsolutePath, Dollars, Key, OnThread, Word
from launcher.contract.refusal import InvalidRequest, NotFound
from launcher.contract.tasks import TaskState
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.roles import DEFAULT_ROLE
from launcher.engine.runs.plan.shared_workspace import hazards, is_repository, real_folder
from launcher.engine.scheduler.access import checked_hosts
from launcher.engine.views.threads import Views
from launcher.features.threads.budget_notes import BudgetNotes
from launcher.features.threads.create import NewThread
from launcher.features.threads.start import Starter
from launcher.features.threads.start_from import starting_from
from launcher.git.clone.create import find_source, is_local, repository_around
from launcher.git.git import Git
from launcher.records import Records
from launcher.records.feed import Output
from launcher.rpc.access import DEFAULT_PROJECT, Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb


class Start(OnThread, frozen=True):
    harness: str | None = None
    model: str | None = None
    effort: str | None = None
    role: str = DEFAULT_ROLE
    project: str | None = None
    task: str | None = None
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
        settings: LiveSettings,
        records: Records,
        starter: Starter,
        mirrors: Mirrors,
        budget_notes: BudgetNotes,
        shown: Views,
    ) -> None:
        self._settings = settings
        self._records = records
        self._starter = starter
        self._mirrors = mirrors
        self._budget_notes = budget_notes
        self._views = shown

    @verb("thread.start", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def start(self, call: Call, params: Start) -> views.Thread:
        """Creates a thread and starts its run. With neither `repo` nor `workspace` it clones the repository
        around `cwd`, if there is one. A repeat with the same `key` gives the thread that the first one made."""

        async def show(output: Output) -> None:
            await call.notify(output.method, **output.params)

        if thread := self._records.threads.started_with(params.thread, params.key):
            await self._starter.rejoin(thread, call.note, show)
        else:
            thread = await self._starter.start(await self._interpret(params, call.caller.project), call.note, show)
        if thread.task and self._records.tasks.is_held(thread.project, thread.task):
            self._records.tasks.release(thread.project, thread.task)
        if thread.budget is not None:
            await self._budget_notes.tell(call, thread)
        return await self._views.thread(thread)

    async def _interpret(self, params: Start, usual_project: str) -> NewThread:
        """The thread that the parameters describe."""
        if params.workspace and (params.repo, params.from_) != (None, None):
            raise InvalidRequest("Give a repository to clone or a workspace to share, not both.")
        git = Git(Path(params.cwd or "/"), self._settings.current.environment)
        workspace = real_folder(Path(params.workspace), "workspace") if params.workspace else None
        store = real_folder(Path(params.store), "store") if params.store else None
        source, project, notes = None, params.project, []
        if workspace:
            notes = [text async for text in hazards(git.at(workspace))]
            # For the threads that it launches. Decided now: later, a `.git` could be the agent's own work.
            source = str(workspace) if await is_repository(git.at(workspace)) else None
        elif params.repo is not None:
            source = await find_source(git, params.repo)
        elif params.from_ and (other := self._records.threads.find(params.from_)) and other.private:
            source, project = other.source, project or other.project
        elif params.cwd and (around := await repository_around(git)):
            source = str(around)
            notes = [f"{params.thread} works on a private clone of {source}, as with --repo."]
        project = project or self._project_of(params, workspace, source) or usual_project
        if project != DEFAULT_PROJECT:
            notes.append(f"{params.thread} belongs to the project {project}.")
        task = None if params.task is None else self._records.tasks.get(project, params.task)
        if task and task.state is TaskState.DELETED:
            raise NotFound(f"The task {task.ref} was deleted. `mosaic task list` shows the others.")
        if task and (earlier := self._records.tasks.waits_for(project, [task])[task.ref]):
            notes.append(f"{task.ref} comes after {', '.join(earlier)}, whose work is not done yet.")
        new = NewThread(
            params.thread,
            project,
            params.role,
            params.harness,
            params.model,
            source,
            workspace,
            store,
            effort=params.effort,
            task=task.ref if task else None,
            budget=params.budget,
            key=params.key,
            notes=tuple(notes),
            allow_hosts=checked_hosts(*params.allow_hosts),
        )
        return await starting_from(params.from_, new, self._records.threads, self._mirrors)

    def _project_of(self, params: Start, workspace: Path | None, source: str | None) -> str | None:
        """The folder that the person named or stands in decides, since a project may be one part of a repository."""
        config = self._settings.current.config
        if workspace or not source:
            return config.project_at(workspace) if workspace else None
        if not is_local(source):
            return config.project_with_remote(source)
        named = Path(params.cwd or "/", params.repo or "").resolve()
        return config.project_at(named if named.is_relative_to(source) else source)
