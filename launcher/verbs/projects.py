"""Verbs on the caller's project: its state, its launch switch and its tasks."""

from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from launcher.contract import tools, views
from launcher.contract.events import EventKind
from launcher.contract.params import Params
from launcher.contract.refusal import Code, Refusal
from launcher.contract.tools import OnTask
from launcher.records import Records
from launcher.records.tasks import LOCAL, MAX_BODY, MAX_TITLE, Task, TaskState
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb
from launcher.tasks.polling import Trackers


class NewTask(OnTask, frozen=True):
    title: Annotated[str, Meta(pattern=r"\S", max_length=MAX_TITLE)]
    body: Annotated[str, Meta(max_length=MAX_BODY)] = ""


class ProjectVerbs:
    def __init__(self, records: Records, trackers: Trackers) -> None:
        self._records = records
        self._trackers = trackers

    @verb("state", Access.ANYONE)
    async def state(self, call: Call, params: Params) -> views.State:
        """The launch switch and the open tasks. Runners read it before each turn."""
        project = call.caller.project
        return {"launch": self._records.events.launch_switch(project), "tasks": self._records.tasks.open(project)}

    @verb("launch.revoke", Access.WRITE)
    async def revoke(self, call: Call, params: Params) -> views.State:
        """Stops agents from starting or resuming others, and returns the state."""
        self._records.events.add_to_project(call.caller.project, EventKind.LAUNCH_REVOKED)
        return await self.state(call, params)

    @verb("launch.restore", Access.WRITE)
    async def restore(self, call: Call, params: Params) -> views.State:
        """Allows that again, and returns the state."""
        self._records.events.add_to_project(call.caller.project, EventKind.LAUNCH_RESTORED)
        return await self.state(call, params)

    @verb("task.add", Access.WRITE)
    async def add(self, call: Call, params: NewTask) -> views.Task:
        """Adds a local task."""
        ref = params.ref
        if not (0 < len(ref) <= 64 and ref.isprintable()) or " " in ref or ref.startswith("#"):
            rule = "Use 1 to 64 characters without spaces. A leading # is for a tracker's tasks."
            raise Refusal(Code.INVALID_REQUEST, f"{ref[:80]!r} cannot be a task's reference. {rule}")
        taken = self._records.tasks.find(call.caller.project, ref)
        if taken and taken.state is not TaskState.DELETED:
            raise Refusal(Code.EXISTS, f"The task {ref} exists. `mosaic task rm {ref}` removes it.")
        self._records.tasks.put(call.caller.project, task := Task(ref, TaskState.OPEN, params.title, params.body))
        return _view(task)

    @verb("task.close", Access.WRITE, tool=tools.CLOSE_TASK)
    async def close(self, call: Call, params: OnTask) -> views.Task:
        with self._records.transaction():
            call.confirm()
            return self._change(call.caller.project, params.ref, TaskState.CLOSED)

    @verb("task.remove", Access.WRITE)
    async def remove(self, call: Call, params: OnTask) -> views.Task:
        """Turns a local task into a tombstone."""
        return self._change(call.caller.project, params.ref, TaskState.DELETED)

    @verb("task.get", Access.READ, tool=tools.GET_TASK)
    async def get(self, call: Call, params: OnTask) -> views.Task:
        return _view(self._records.tasks.get(call.caller.project, params.ref))

    @verb("task.list", Access.READ)
    async def list_all(self, call: Call, params: Params) -> list[views.Task]:
        """All tasks, closed and deleted ones too. Notes a failed poll of the tracker."""
        if failure := self._trackers.failure(call.caller.project):
            await call.note(failure)
        return [_view(task) for task in self._records.tasks.all(call.caller.project)]

    @verb(None, Access.READ, tool=tools.LIST_TASKS)
    async def list_open(self, call: Call, params: Params) -> dict[str, object]:
        tasks = (task for task in self._records.tasks.all(call.caller.project) if task.state is TaskState.OPEN)
        listed = [{"task_ref": task.ref, "title": task.title} for task in tasks]
        return {"open": listed, "stale": self._trackers.failure(call.caller.project)}

    @verb("task.sync", Access.WRITE, waits=True)
    async def sync(self, call: Call, params: Params) -> list[views.Task]:
        """Polls the tracker now, and lists all tasks."""
        await self._trackers.sync(call.caller.project)
        return await self.list_all(call, params)

    def _change(self, project: str, ref: str, state: TaskState) -> views.Task:
        task = self._records.tasks.get(project, ref)
        if task.origin != LOCAL and self._trackers.of(project):
            raise Refusal(Code.FORBIDDEN, f"{task.ref} belongs to the tracker. Change it there: {task.url}")
        if task.state is not TaskState.DELETED:
            self._records.tasks.put(project, task := replace(task, state=state))
        return _view(task)


def _view(task: Task) -> views.Task:
    origin = task.origin.partition(" ")[0]
    return {
        "task_ref": task.ref,
        "title": task.title,
        "state": task.state.value,
        "body": task.body,
        "origin": origin,
        "url": task.url,
    }
