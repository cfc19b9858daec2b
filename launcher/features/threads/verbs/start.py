"""Verbs that start threads: a person's `thread.start`, and the tools with which a PM runs its team."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec import field, structs

from launcher.config.load import LiveSettings
from launcher.contract import tools, views
from launcher.contract.params import AbsolutePath, Dollars, Key, OnThread, Params, Word
from launcher.contract.refusal import Forbidden, InvalidRequest, NotFound
from launcher.contract.tasks import TaskState
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.roles import DEFAULT_ROLE, find_role
from launcher.engine.runs.plan.shared_workspace import hazards, is_repository, real_folder
from launcher.engine.scheduler.access import actor_of, checked_hosts, reach
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views, for_caller
from launcher.features.threads.budget_notes import BudgetNotes
from launcher.features.threads.create import NewThread
from launcher.features.threads.start import Starter
from launcher.features.threads.start_from import starting_from
from launcher.git.clone.create import BASE, Beginning, branch_for_team, find_source, is_local, repository_around
from launcher.git.git import Git
from launcher.records import Records
from launcher.records.feed import Output
from launcher.records.messages import check_text
from launcher.records.threads import Thread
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
    message: str | None = None


@dataclass(frozen=True)
class StartVerbs:
    settings: LiveSettings
    records: Records
    starter: Starter
    mirrors: Mirrors
    budget_notes: BudgetNotes
    shown: Views
    scheduler: Scheduler
    take_backs: TakeBacks

    @verb("thread.start", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def start(self, call: Call, params: Start) -> views.Thread:
        """Creates a thread and starts its run. With neither `repo` nor `workspace` it clones the repository
        around `cwd`, if there is one, and with `message` it queues a first request. A repeat with the same `key` gives
        the thread that the first one made."""
        if params.message is not None:
            check_text(params.message)

        async def show(output: Output) -> None:
            await call.notify(output.method, **output.params)

        if thread := self.records.threads.started_with(params.thread, params.key):
            await self.starter.rejoin(thread, call.note, show)
        else:
            thread = await self.starter.start(await self._interpret(params, call.caller.project), call.note, show)
        if thread.task and self.records.tasks.is_held(thread.project, thread.task):
            self.records.tasks.release(thread.project, thread.task)
        if thread.budget is not None:
            await self.budget_notes.tell(call, thread)
        if params.message is not None:
            await self.scheduler.send(thread, params.message, key=params.key and f"first of {thread.folder.path.name}")
        return await self.shown.thread(thread)

    @verb(None, Access.WRITE, tool=tools.LAUNCH, at_restart=AtRestart.PUT_OFF)
    async def launch(self, call: Call, params: tools.Launch) -> dict[str, object]:
        caller, actor = call.caller, actor_of(call, self.records.threads)
        owner = actor.thread
        if "launch" in find_role(self.settings.current.config.roles, params.role).tools:
            raise Forbidden(f"Only a person can start a thread with the role {params.role}.")
        if params.task:
            await self.take_backs.look(caller.project)  # The task may come after work that is no longer there.
        task = self.records.tasks.get(caller.project, params.task) if params.task else None
        if task and task.state is TaskState.DELETED:
            raise NotFound(f"The task {task.ref} was deleted.")
        if task and task.held:
            problem = f"The person has taken the work of {task.ref} off the branch, and has not released the task."
            raise Forbidden(f"{problem} Leave it to them.")
        if task and any(each.is_open for each in self.records.attempts.live_of_task(caller.project, task.ref)):
            raise Forbidden(f"`mosaic work` has a coder on {task.ref}. Leave it to that one.")
        if task and (earlier := self.records.tasks.waits_for(caller.project, [task])[task.ref]):
            problem = f"{task.ref} comes after {', '.join(earlier)}, which must land or be closed first."
            raise InvalidRequest(f"{problem} Launch it then.")
        source = owner.source if owner else None
        if (
            not owner
            and caller.cwd
            and (around := await repository_around(Git(caller.cwd, self.settings.current.environment)))
        ):
            source = str(around)
        new = NewThread(
            params.name,
            caller.project,
            params.role,
            params.harness,
            params.model,
            source,
            effort=params.effort,
            owner=owner,
            task=task.ref if task else None,
            beginning=await self._beginning_of_team(owner) if owner else Beginning(),
        )
        new = await starting_from(params.from_, new, self.records.threads, self.mirrors)
        thread, message = await self.starter.launch(new, call.note, params.message, actor)
        return {**for_caller(caller, await self.shown.thread(thread)), "message": message}

    @verb(None, Access.WRITE, tool=tools.SEND)
    async def send(self, call: Call, params: tools.Send) -> dict[str, object]:
        thread = reach(call.caller, self.records.threads, params.thread, also_any=self._reaches_project(call))
        if params.now and call.caller.thread_id not in (None, thread.owner_id):  # A steer changes the owner's answer.
            raise Forbidden(f"Only the owner of {thread.name} may steer it. Send this without `now`.")
        message = await self.scheduler.send(thread, params.text, actor_of(call, self.records.threads), now=params.now)
        note = params.now and self.scheduler.why_not_steered(thread, message)
        return {"message": message, **({"note": note} if note else {})}

    @verb(None, Access.WRITE, tool=tools.STOP)
    async def stop(self, call: Call, params: OnThread) -> dict[str, object]:
        thread = reach(call.caller, self.records.threads, params.thread)
        await self.scheduler.stop(thread, actor_of(call, self.records.threads))
        return for_caller(call.caller, await self.shown.thread(thread))

    @verb(None, Access.READ, tool=tools.THREADS)
    async def threads(self, call: Call, params: Params) -> list[dict[str, object]]:
        caller, threads = call.caller, self.records.threads
        if caller.thread_id and not self._reaches_project(call):
            found = threads.owned_by(threads.get(caller.thread_id))
        else:
            found = [thread for thread in threads.all(caller.project) if thread.id != caller.thread_id]
        return [for_caller(caller, view) for view in await self.shown.threads(found)]

    async def _interpret(self, params: Start, usual_project: str) -> NewThread:
        """The thread that the parameters describe."""
        if params.workspace and (params.repo, params.from_) != (None, None):
            raise InvalidRequest("Give a repository to clone or a workspace to share, not both.")
        params = structs.replace(params, repo=params.repo and os.path.expanduser(params.repo))
        git = Git(Path(params.cwd or "/"), self.settings.current.environment)
        workspace = real_folder(Path(params.workspace), "workspace") if params.workspace else None
        store = real_folder(Path(params.store), "store") if params.store else None
        source, project, notes = None, params.project, []
        if workspace:
            notes = [text async for text in hazards(git.at(workspace))]
            # For the threads that it launches. Decided now: later, a `.git` could be the agent's own work.
            source = str(workspace) if await is_repository(git.at(workspace)) else None
        elif params.repo is not None:
            source = await find_source(git, params.repo)
        elif params.from_ and (other := self.records.threads.find(params.from_)) and other.private:
            source, project = other.source, project or other.project
        elif params.cwd and (around := await repository_around(git)):
            source = str(around)
            notes = [f"{params.thread} works on a private clone of {source}, as with --repo."]
        project = project or self._project_of(params, workspace, source) or usual_project
        if project != DEFAULT_PROJECT:
            notes.append(f"{params.thread} belongs to the project {project}.")
        task = None if params.task is None else self.records.tasks.get(project, params.task)
        if task and task.state is TaskState.DELETED:
            raise NotFound(f"The task {task.ref} was deleted. `mosaic task list` shows the others.")
        if task and (earlier := self.records.tasks.waits_for(project, [task])[task.ref]):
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
        return await starting_from(params.from_, new, self.records.threads, self.mirrors)

    def _project_of(self, params: Start, workspace: Path | None, source: str | None) -> str | None:
        """The folder that the person named or stands in decides, since a project may be one part of a repository."""
        config = self.settings.current.config
        if workspace or not source:
            return config.project_at(workspace) if workspace else None
        if not is_local(source):
            return config.project_with_remote(source)
        named = Path(params.cwd or "/", params.repo or "").resolve()
        return config.project_at(named if named.is_relative_to(source) else source)

    async def _beginning_of_team(self, leader: Thread) -> Beginning:
        """The person may have switched branches since the team started, and that changes nothing."""
        if not leader.source:
            return Beginning()
        mirror = Git(leader.folder.mirror, self.settings.current.environment).unconfigured()
        if (branch := leader.team_branch) is None:  # It could launch none when it was started.
            self.records.threads.set_team_branch(leader, branch := await branch_for_team(mirror, leader.source))
        configured = self.settings.current.config.project(leader.project).land.branch
        if branches := tuple(filter(None, [configured, branch])):
            return Beginning(team_branches=branches)
        return Beginning(ref=(leader.has_clone and await mirror.commit(BASE)) or "HEAD", any_revision=True)

    def _reaches_project(self, call: Call) -> bool:
        """This follows the config as it stands, so that a person can take the right away from an agent that runs."""
        agent = call.caller.agent
        role = self.settings.current.config.roles.get(agent.role) if agent else None
        return role is not None and role.reach == "project"
