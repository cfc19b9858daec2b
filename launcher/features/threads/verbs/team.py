"""The tools with which a PM, or a person's own agent, runs other threads."""

from launcher.config.load import LiveSettings
from launcher.contract import tools
from launcher.contract.params import OnThread, Params
from launcher.contract.refusal import Forbidden, InvalidRequest, NotFound
from launcher.contract.tasks import TaskState
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.roles import find_role
from launcher.engine.scheduler.access import actor_of, reach
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views, for_caller
from launcher.features.threads.create import NewThread
from launcher.features.threads.start import Starter
from launcher.features.threads.start_from import starting_from
from launcher.git.clone.create import BASE, Beginning, branch_for_team, repository_around
from launcher.git.git import Git
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb


class TeamVerbs:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        scheduler: Scheduler,
        starter: Starter,
        mirrors: Mirrors,
        take_backs: TakeBacks,
        shown: Views,
    ) -> None:
        self._mirrors = mirrors
        self._take_backs = take_backs
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._starter = starter
        self._views = shown

    @verb(None, Access.WRITE, tool=tools.LAUNCH, at_restart=AtRestart.PUT_OFF)
    async def launch(self, call: Call, params: tools.Launch) -> dict[str, object]:
        caller, actor = call.caller, actor_of(call, self._records.threads)
        owner = actor.thread
        if "launch" in find_role(self._settings.current.config.roles, params.role).tools:
            raise Forbidden(f"Only a person can start a thread with the role {params.role}.")
        if params.task:
            await self._take_backs.look(caller.project)  # The task may come after work that is no longer there.
        task = self._records.tasks.get(caller.project, params.task) if params.task else None
        if task and task.state is TaskState.DELETED:
            raise NotFound(f"The task {task.ref} was deleted.")
        if task and task.held:
            problem = f"The person has taken the work of {task.ref} off the branch, and has not released the task."
            raise Forbidden(f"{problem} Leave it to them.")
        if task and (earlier := self._records.tasks.waits_for(caller.project, [task])[task.ref]):
            problem = f"{task.ref} comes after {', '.join(earlier)}, which must land or be closed first."
            raise InvalidRequest(f"{problem} Launch it then.")
        source = owner.source if owner else None
        if (
            not owner
            and caller.cwd
            and (around := await repository_around(Git(caller.cwd, self._settings.current.environment)))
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
        new = await starting_from(params.from_, new, self._records.threads, self._mirrors)
        thread, message = await self._starter.launch(new, call.note, params.message, actor)
        return {**for_caller(caller, await self._views.thread(thread)), "message": message}

    @verb(None, Access.WRITE, tool=tools.SEND)
    async def send(self, call: Call, params: tools.Send) -> dict[str, object]:
        thread = reach(call.caller, self._records.threads, params.thread, also_any=self._reaches_project(call))
        if params.now and call.caller.thread_id not in (None, thread.owner_id):  # A steer changes the owner's answer.
            raise Forbidden(f"Only the owner of {thread.name} may steer it. Send this without `now`.")
        message = await self._scheduler.send(thread, params.text, actor_of(call, self._records.threads), now=params.now)
        note = params.now and self._scheduler.why_not_steered(thread, message)
        return {"message": message, **({"note": note} if note else {})}

    @verb(None, Access.WRITE, tool=tools.STOP)
    async def stop(self, call: Call, params: OnThread) -> dict[str, object]:
        thread = reach(call.caller, self._records.threads, params.thread)
        await self._scheduler.stop(thread, actor_of(call, self._records.threads))
        return for_caller(call.caller, await self._views.thread(thread))

    @verb(None, Access.READ, tool=tools.THREADS)
    async def threads(self, call: Call, params: Params) -> list[dict[str, object]]:
        caller, threads = call.caller, self._records.threads
        if caller.thread_id and not self._reaches_project(call):
            found = threads.owned_by(threads.get(caller.thread_id))
        else:
            found = [thread for thread in threads.all(caller.project) if thread.id != caller.thread_id]
        return [for_caller(caller, view) for view in await self._views.threads(found)]

    async def _beginning_of_team(self, leader: Thread) -> Beginning:
        """The person may have switched branches since the team started, and that changes nothing."""
        if not leader.source:
            return Beginning()
        mirror = Git(leader.folder.mirror, self._settings.current.environment).unconfigured()
        if (branch := leader.team_branch) is None:  # It could launch none when it was started.
            self._records.threads.set_team_branch(leader, branch := await branch_for_team(mirror, leader.source))
        configured = self._settings.current.config.project(leader.project).land.branch
        if branches := tuple(filter(None, [configured, branch])):
            return Beginning(team_branches=branches)
        return Beginning(ref=(leader.has_clone and await mirror.commit(BASE)) or "HEAD", any_revision=True)

    def _reaches_project(self, call: Call) -> bool:
        """This follows the config as it stands, so that a person can take the right away from an agent that runs."""
        agent = call.caller.agent
        role = self._settings.current.config.roles.get(agent.role) if agent else None
        return role is not None and role.reach == "project"
