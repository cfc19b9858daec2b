"""Verbs on the caller's project: its state, its launch switch and its tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, cast

from msgspec import Meta
from msgspec.structs import asdict

from launcher.contract import tools, views
from launcher.contract.attachments import MAX_BYTES, MAX_FILES
from launcher.contract.events import EventKind
from launcher.contract.params import Params
from launcher.contract.patterns import matching
from launcher.contract.refusal import Forbidden, InvalidRequest, LimitReached, NotFound, TooLarge
from launcher.contract.tasks import LOCAL, Task, TaskState
from launcher.contract.tools import OnTask
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.scheduler.access import actor_of
from launcher.features.evidence.gathering import Gathering
from launcher.features.tasks.add import Draft, add_tasks, check_acceptance, check_for_cycles, checked
from launcher.features.tasks.changes import TaskChanges
from launcher.features.tasks.sync import Trackers
from launcher.records import Records
from launcher.records.frozen import FrozenRecords, read_frozen
from launcher.records.shifts import ShiftState
from launcher.records.tasks import Tasks
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb
from launcher.system.instance import MAX_LIST_CHARACTERS

MAX_ADDED = 100
"""So many tasks an agent may add, until a person next writes to it. It could otherwise keep itself busy for ever."""


Markdown = Annotated[str, Meta(max_length=MAX_LIST_CHARACTERS)]


class TaskList(Params, frozen=True):
    markdown: Markdown
    update: bool = False


class AcceptFile(Params, frozen=True):
    name: Annotated[
        str,
        matching(
            r"^(?!(.*/)?(\.|\.\.|\.git|)(/|\Z))[^\x00\n]+\Z",
            "a plain path from the top of the repository",
            max_length=4096,
        ),
    ]
    data: bytes


class PersonsTask(tools.NewTask, frozen=True):
    accept: tuple[str, ...] = ()
    accept_files: tuple[AcceptFile, ...] = ()


class Edit(OnTask, frozen=True):
    title: str | None = None
    body: str | None = None
    after: Annotated[list[str], Meta(max_length=100)] | None = None
    accept: list[str] | None = None
    accept_files: list[AcceptFile] | None = None


class CheckTask(OnTask, frozen=True):
    thread: str | None = None


@dataclass(frozen=True)
class TaskVerbs:
    records: Records
    trackers: Trackers
    take_backs: TakeBacks
    changes: TaskChanges
    gathering: Gathering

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

    @verb("task.add", Access.WRITE, tool=tools.ADD_TASK, waits=True)
    async def add(self, call: Call, params: PersonsTask) -> views.Task:
        """Adds a local task, and notes each line of `accept` that passes on the branch already. Each of `acceptFiles`
        is a `name`, which is its path in the checkout, and its `data` in base64."""
        project, agent_id = call.caller.project, call.caller.thread_id
        if agent_id and self.records.tasks.added_since_a_person_wrote(agent_id) >= MAX_ADDED:
            problem = f"You have added {MAX_ADDED} tasks since a person last wrote to you."
            raise LimitReached(f"{problem} Finish those, and say what is left.")
        with self.records.transaction():
            call.confirm()
            draft = Draft(params.ref, params.title, params.body, params.after)
            if not call.is_of_a_tool:
                draft = replace(draft, accept=params.accept, accept_files=self._keep(params.accept_files))
            (task,) = add_tasks(self.records, project, [draft], agent_id)
        await self.changes.try_acceptance(project, [task], call.note)
        return self._view(project, task)

    @verb("task.add_list", Access.WRITE, waits=True)
    async def add_list(self, call: Call, params: TaskList) -> list[views.Task]:
        """Adds a local task for each item of a Markdown list, or none if one is refused. With `update`, an item whose
        task exists is not refused, and changes that task if it has changed itself."""
        project, tasks = call.caller.project, self.records.tasks
        listing = await self.changes.take_list(project, params.markdown, call.note, update=params.update)
        shown = _views(tasks, project, [tasks.get(project, item.task.ref) for item in listing.items])
        await self.changes.try_acceptance(project, listing.touched, call.note)
        return shown

    @verb("task.read_list", Access.READ)
    async def read_list(self, call: Call, params: TaskList) -> views.Listing:
        """What `task.add_list` would make of the list, and the items that it would ignore. Changes nothing."""
        return (await self.changes.read_list(call.caller.project, params.markdown, update=params.update)).view()

    @verb("task.edit", Access.WRITE, waits=True)
    async def edit(self, call: Call, params: Edit) -> views.Task:
        """Replaces what is given, and keeps the rest. Of a tracker's task, only the acceptance can be changed here."""
        project, tasks = call.caller.project, self.records.tasks
        earlier = tasks.get(project, params.ref)
        given = {name: value for name, value in asdict(params).items() if value is not None and name != "ref"}
        if not given:
            raise InvalidRequest("Give a title, a body, an order or an acceptance to change.")
        if earlier.origin != LOCAL and given.keys() - {"accept", "accept_files"}:
            raise _belongs_to_the_tracker(earlier)
        with self.records.transaction():
            if params.accept_files is not None or params.accept == []:
                given["accept_files"] = self._keep(params.accept_files or ())
            draft = replace(Draft.of(earlier), **given)
            check_acceptance(draft)
            edited = checked(tasks, project, [draft])[0] if earlier.origin == LOCAL else draft.as_task()
            self.changes.edit(project, edited)
        for thread in self.changes.at_work_on(project, earlier.ref):
            await call.note(f"{thread.name} has begun with the earlier text. `mosaic send {thread.name}` tells it.")
        if (edited.accept, edited.accept_files) != (earlier.accept, earlier.accept_files):
            await self.changes.try_acceptance(project, [edited], call.note)
        return self._view(project, tasks.get(project, earlier.ref))

    @verb("task.check", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF_OR_REPEAT)
    async def check(self, call: Call, params: CheckTask) -> list[views.AcceptanceResult]:
        """Runs each of the task's acceptance lines on the branch, or on its merge with the commits of `thread`."""
        task, acceptance = self.records.tasks.get(call.caller.project, params.ref), self.changes.acceptance
        if not task.accept:
            raise NotFound(f"{task.ref} has no acceptance line. `mosaic task edit {task.ref} --accept LINE` adds one.")
        if params.thread is None:
            subject = await acceptance.checkouts.subject_of_branch(call.caller.project)
        else:
            thread = self.records.threads.named(params.thread)
            if not (candidate := await self.gathering.present_candidate(thread)):
                raise NotFound(f"{thread.name} has no commit that the branch lacks. Leave it out to try the branch.")
            subject = await acceptance.checkouts.subject(thread, candidate.merged)
        return [{**(await acceptance.run(task, line, subject)).view(), "line": line} for line in task.accept]

    @verb("task.close", Access.WRITE, tool=tools.CLOSE_TASK)
    async def close(self, call: Call, params: OnTask) -> views.EndedTask:
        """Closes a local task, stops the threads that are at work on it, and withdraws its landings."""
        task = self.records.tasks.get(call.caller.project, params.ref)
        if call.caller.agent and task.held:
            raise Forbidden(f"The person has taken back the work of {task.ref}. Leave it to them.")
        if call.caller.agent and any(
            each.is_open for each in self.records.landings.of_task(call.caller.project, task.ref)
        ):
            raise Forbidden(f"Work on {task.ref} is in the landing queue. The task is closed when that lands.")
        return await self._end(call, task, TaskState.CLOSED)

    @verb("task.reopen", Access.WRITE)
    async def reopen(self, call: Call, params: OnTask) -> views.Task:
        """Makes a task one to do again: one that is done, or one that `mosaic work` has failed at. What has landed
        for it stays on the branch."""
        project, tasks = call.caller.project, self.records.tasks
        task = tasks.get(project, params.ref)
        if task.origin != LOCAL and task.state is not TaskState.OPEN:
            raise _belongs_to_the_tracker(task)
        with self.records.transaction():
            check_for_cycles(tasks, project, {task.ref: Draft.of(task)})
            tasks.reopen(project, task.ref)
            self.records.attempts.forget_failures(project, task.ref)
        if (shift := self.records.shifts.of(project)) and shift.state is not ShiftState.RUNNING:
            await call.note(f"The work is not running. `mosaic work --continue` takes {task.ref} up.")
        return self._view(project, tasks.get(project, task.ref))

    @verb("task.release", Access.WRITE)
    async def release(self, call: Call, params: OnTask) -> views.Task:
        """Lets agents take up a task again whose work was reverted."""
        project, tasks = call.caller.project, self.records.tasks
        tasks.release(project, tasks.get(project, params.ref).ref)
        return self._view(project, tasks.get(project, params.ref))

    @verb("task.remove", Access.WRITE)
    async def remove(self, call: Call, params: OnTask) -> views.EndedTask:
        """Turns a local task into a tombstone, and stops the work on it as `task.close` does."""
        return await self._end(call, self.records.tasks.get(call.caller.project, params.ref), TaskState.DELETED)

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

    async def _end(self, call: Call, task: Task, state: TaskState) -> views.EndedTask:
        project, tasks = call.caller.project, self.records.tasks
        if task.origin != LOCAL and not task.held and self.trackers.of(project):
            raise _belongs_to_the_tracker(task)
        with self.records.transaction():
            call.confirm()
            freed = [] if task.state is TaskState.DELETED else tasks.end(project, task, state)
        shown = self._view(project, tasks.get(project, task.ref))
        await self.changes.stop_work(project, [] if task.is_done else [task.ref], actor_of(call, self.records.threads))
        return {**shown, "freed": [other.ref for other in freed]}

    def _keep(self, files: Sequence[AcceptFile]) -> dict[str, str]:
        if len(files) > MAX_FILES or sum(len(file.data) for file in files) > MAX_BYTES:
            raise TooLarge(f"A task takes up to {MAX_FILES} acceptance files, of {MAX_BYTES >> 20} MiB in all.")
        if len({file.name for file in files}) < len(files):
            raise InvalidRequest("Two acceptance files would have the same path in the checkout. Rename one.")
        return {file.name: self.records.tasks.keep_file(file.data) for file in files}

    def _view(self, project: str, task: Task) -> views.Task:
        return _views(self.records.tasks, project, [task])[0]


def _belongs_to_the_tracker(task: Task) -> Forbidden:
    return Forbidden(f"{task.ref} belongs to the tracker. Change it there: {task.url}")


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
            "accept": list(task.accept),
            "acceptFiles": list(task.accept_files),
        }
        for task in tasks
    ]
