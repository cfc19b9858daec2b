"""The tools with which a PM, or a person's own agent, runs other threads."""

from typing import Annotated

from msgspec import Meta, field

from launcher.config.settings import Settings, Word
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.mirrors import Mirrors
from launcher.records import Records
from launcher.records.tasks import TaskState
from launcher.roles import find_role
from launcher.rpc.access import Access, reach
from launcher.rpc.dispatch import Call, Params, verb
from launcher.scheduler.creation import Creation, NewThread
from launcher.scheduler.scheduler import Scheduler
from launcher.verbs.beginning import starting_from
from launcher.verbs.params import OnThread
from launcher.verbs.views import Views, for_caller
from launcher.workspaces.clone import repository_around
from launcher.workspaces.git import Git


class Launch(Params, frozen=True):
    name: Annotated[str, Meta(description="For the new thread: letters, digits, '.', '_' and '-'")]
    role: Annotated[str, Meta(description="coder, tester, or one that the person configured")]
    message: Annotated[str, Meta(description="All that the agent needs to know to do the work")]
    task: Annotated[str | None, Meta(description="The reference of the task that it works on")] = None
    from_: Annotated[Word | None, Meta(description="A thread whose commits to start from, or a branch or tag")] = field(
        default=None, name="from"
    )
    harness: Annotated[str | None, Meta(description="Leave it out unless you were told which")] = None
    model: Annotated[str | None, Meta(description="PROVIDER/ID. Leave it out unless you were told which")] = None


class Send(OnThread, frozen=True):
    text: str


class TeamVerbs:
    def __init__(
        self,
        settings: Settings,
        records: Records,
        scheduler: Scheduler,
        creation: Creation,
        mirrors: Mirrors,
        shown: Views,
    ) -> None:
        self._mirrors = mirrors
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._creation = creation
        self._views = shown

    @verb(None, Access.WRITE, tool="launch")
    async def launch(self, call: Call, params: Launch) -> dict[str, object]:
        """Starts an agent on its own clone of the repository, sends it the message, and returns at once with that
        message's id. Its answer comes later."""
        caller, owner = call.caller, call.caller.thread
        if "launch" in find_role(self._settings.config.roles, params.role).tools:
            raise Refusal(Code.FORBIDDEN, f"Only a person can start a thread with the role {params.role}.")
        task = self._records.tasks.get(caller.project, params.task) if params.task else None
        if task and task.state is TaskState.DELETED:
            raise Refusal(Code.NOT_FOUND, f"The task {task.ref} was deleted.")
        source = owner.source if owner else None
        if (
            not owner
            and caller.cwd
            and (around := await repository_around(Git(caller.cwd, self._settings.environment)))
        ):
            source = str(around)
        new = NewThread(
            params.name,
            caller.project,
            params.role,
            params.harness,
            params.model,
            source,
            owner=owner,
            task=task.ref if task else None,
        )
        new = await starting_from(params.from_, new, self._records.threads, self._mirrors)
        thread, message = await self._creation.create(new, call.note, params.message)
        return {**for_caller(caller, await self._views.thread(thread)), "message": message}

    @verb(None, Access.WRITE, tool="send")
    async def send(self, call: Call, params: Send) -> dict[str, object]:
        """Sends a message to a thread of yours, resuming it if you stopped it, and returns at once with the
        message's id. Its answer comes later."""
        thread = reach(call.caller, self._records.threads, params.thread)
        return {"message": await self._scheduler.resume(thread, call.caller.thread, params.text)}

    @verb(None, Access.WRITE, tool="stop")
    async def stop(self, call: Call, params: OnThread) -> dict[str, object]:
        """Stops a thread of yours. Its memory and its work stay."""
        thread = reach(call.caller, self._records.threads, params.thread)
        await self._scheduler.stop(thread, call.caller.thread)
        return for_caller(call.caller, await self._views.thread(thread))

    @verb(None, Access.READ, tool="threads")
    async def threads(self, call: Call, params: Params) -> list[dict[str, object]]:
        """Your threads, with the state, task and compaction count of each."""
        caller, threads = call.caller, self._records.threads
        found = threads.owned_by(caller.thread) if caller.thread else threads.all(caller.project)
        return [for_caller(caller, view) for view in await self._views.threads(found)]
