"""Verbs on the caller's project: its state, its launch switch and its tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, cast

from msgspec import Meta

from launcher.contract import tools, views
from launcher.contract.events import EventKind
from launcher.contract.params import Params
from launcher.contract.refusal import Forbidden, LimitReached
from launcher.contract.tasks import LOCAL, Task, TaskState
from launcher.contract.tools import OnTask
from launcher.engine.clones.take_backs import TakeBacks
from launcher.features.tasks.add import Draft, add_tasks
from launcher.features.tasks.markdown import read_list
from launcher.features.tasks.sync import Trackers
from launcher.records import Records
from launcher.records.frozen import FrozenRecords, read_frozen
from launcher.records.tasks import Tasks
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.system.instance import MAX_LIST_CHARACTERS

MAX_ADDED = 100
"""So many tasks an agent may add, until a person next writes to it. It could otherwise keep itself busy for ever."""


class TaskList(Params, frozen=True):
    markdown: Annotated[str, Meta(max_length=MAX_LIST_CHARACTERS)]


@dataclass(frozen=True)
class TaskVerbs:
    records: Records
    trackers: Trackers
    take_backs: TakeBacks

    @verb("state", Access.ANYONE)
    async def state(self, call: Call, params: Params) -> views.State:
        """The launch switch and the open tasks. Runners read it before each turn."""
        project = call.caller.project
        return {"launch": self.records.events.launch_switch(project), "tasks": self.records.tasks.open(project)}

    @verb("launch.revoke", Access.WRITE)
    async def revoke(self, call: Call, params: Params) -> views.State:
        """Stops agents from starting or resuming others, and returns the state."""
        self.records.events.add_to_project(call.caller.project, EventKind.LAUNCH_REVOKED)
        return await self.state(call, params)

    @verb("launch.restore", Access.WRITE)
    async def restore(self, call: Call, params: Params) -> views.State:
        """Allows that again, and returns the state."""
        self.records.events.add_to_project(call.caller.project, EventKind.LAUNCH_RESTORED)
        return await self.state(call, params)

    @verb("task.add", Access.WRITE, tool=tools.ADD_TASK)
    async def add(self, call: Call, params: tools.NewTask) -> views.Task:
        project, agent_id = call.caller.project, call.caller.thread_id
        if agent_id and self.records.tasks.added_since_a_person_wrote(agent_id) >= MAX_ADDED:
            problem = f"You have added {MAX_ADDED} tasks since a person last wrote to you."
            raise LimitReached(f"{problem} Finish those, and say what is left.")
        with self.records.transaction():
            call.confirm()
            draft = Draft(params.ref, params.title, params.body, params.after)
            return self._view(project, *add_tasks(self.records, project, [draft], agent_id))

    @verb("task.add_list", Access.WRITE)
    async def add_list(self, call: Call, params: TaskList) -> list[views.Task]:
        """Adds a local task for each item of a Markdown list, or none if one is refused."""
        project = call.caller.project
        drafts = await read_frozen(self.records, lambda frozen: read_list(params.markdown, frozen.tasks.all(project)))
        return _views(self.records.tasks, project, add_tasks(self.records, project, drafts))

    @verb("task.close", Access.WRITE, tool=tools.CLOSE_TASK)
    async def close(self, call: Call, params: OnTask) -> views.EndedTask:
        with self.records.transaction():
            call.confirm()
            if call.caller.agent and self.records.tasks.get(call.caller.project, params.ref).held:
                raise Forbidden(f"The person has taken back the work of {params.ref}. Leave it to them.")
            return self._change(call.caller.project, params.ref, TaskState.CLOSED)

    @verb("task.release", Access.WRITE)
    async def release(self, call: Call, params: OnTask) -> views.Task:
        """Lets agents take up a task again whose work was reverted."""
        project, tasks = call.caller.project, self.records.tasks
        tasks.release(project, tasks.get(project, params.ref).ref)
        return self._view(project, tasks.get(project, params.ref))

    @verb("task.remove", Access.WRITE)
    async def remove(self, call: Call, params: OnTask) -> views.EndedTask:
        """Turns a local task into a tombstone."""
        return self._change(call.caller.project, params.ref, TaskState.DELETED)

    @verb("task.get", Access.READ, tool=tools.GET_TASK)
    async def get(self, call: Call, params: OnTask) -> views.Task:
        return self._view(call.caller.project, self.records.tasks.get(call.caller.project, params.ref))

    @verb("task.list", Access.READ)
    async def list_all(self, call: Call, params: Params) -> list[views.Task]:
        """All tasks, closed and deleted ones too. Notes a failed poll of the tracker, and the issues left out."""
        await self.take_backs.look(call.caller.project)
        for text in self.trackers.notes(call.caller.project):
            await call.note(text)
        project = call.caller.project
        return await read_frozen(self.records, lambda frozen: _views(frozen.tasks, project, frozen.tasks.all(project)))

    @verb(None, Access.READ, tool=tools.LIST_TASKS)
    async def list_open(self, call: Call, params: Params) -> dict[str, object]:
        project = call.caller.project

        def read(frozen: FrozenRecords) -> list[views.OpenTask]:
            to_do = [task for task in frozen.tasks.all(project) if not (task.is_done or task.held)]
            return frozen.tasks.in_brief(project, to_do)

        return {"open": await read_frozen(self.records, read), "stale": self.trackers.failure(project)}

    @verb("task.sync", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def sync(self, call: Call, params: Params) -> list[views.Task]:
        """Polls the tracker now, asks it again who may write, and lists all tasks."""
        self.trackers.forget_permissions(call.caller.project)
        await self.trackers.sync(call.caller.project)
        return await self.list_all(call, params)

    def _change(self, project: str, ref: str, state: TaskState) -> views.EndedTask:
        tasks = self.records.tasks
        task = tasks.get(project, ref)
        if task.origin != LOCAL and not task.held and self.trackers.of(project):
            raise Forbidden(f"{task.ref} belongs to the tracker. Change it there: {task.url}")
        freed = [] if task.state is TaskState.DELETED else tasks.end(project, task, state)
        return {**self._view(project, tasks.get(project, task.ref)), "freed": [other.ref for other in freed]}

    def _view(self, project: str, task: Task) -> views.Task:
        return _views(self.records.tasks, project, [task])[0]


def _views(table: Tasks, project: str, tasks: Sequence[Task]) -> list[views.Task]:
    waits = table.waits_for(project, tasks)
    return [
        {
            "task_ref": task.ref,
            "title": task.title,
            "state": cast(views.TaskState, task.state.value),
            "body": task.body,
            "origin": task.origin.kind,
            "url": task.url,
            "after": list(task.after),
            "waitsFor": waits[task.ref],
            "added": task.added,
            "done": task.done,
            "reverted": task.reverted,
            "held": task.held,
        }
        for task in tasks
    ]
