"""Changes to tasks, with what follows for the threads that work on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import trio

from launcher.contract.failures import result_or_refusal
from launcher.contract.phrases import some_of
from launcher.contract.refusal import Refusal
from launcher.contract.tasks import Task, TaskState
from launcher.engine.scheduler.scheduler import PERSON, Actor, Scheduler
from launcher.features.checks.acceptance import Acceptance
from launcher.features.checks.checkouts import Subject
from launcher.features.tasks.lists import Listing, understand
from launcher.features.threads.create import Note
from launcher.records import Records
from launcher.records.frozen import read_frozen
from launcher.records.threads import Thread
from launcher.system.waiting import side_by_side

WITHDRAWAL_SECONDS = 5
"""The queue withdraws the landings of a task that is done. Whoever has closed it waits this long to see that."""


@dataclass(frozen=True)
class TaskChanges:
    records: Records
    scheduler: Scheduler
    acceptance: Acceptance

    async def read_list(self, project: str, text: str, *, update: bool) -> Listing:
        return await read_frozen(self.records, lambda frozen: understand(frozen.tasks, project, text, update=update))

    async def take_list(self, project: str, text: str, note: Note, *, update: bool) -> Listing:
        """Adds the list's new tasks, and changes those whose items have changed, all or none."""
        tasks = self.records.tasks
        last_added = tasks.last_added(project)
        listing = await self.read_list(project, text, update=update)
        if tasks.last_added(project) != last_added:  # Another call has been quicker, perhaps with the same list.
            return await self.take_list(project, text, note, update=update)
        with self.records.transaction():
            tasks.add(project, listing.tasks("new"))
            for task in listing.tasks("changed"):
                earlier = tasks.get(project, task.ref)
                self.edit(project, task)
                if task.is_done:
                    tasks.end(project, earlier, TaskState.CLOSED)
        await self.stop_work(project, [task.ref for task in listing.tasks("changed") if task.is_done])
        if changed := [task.ref for task in listing.tasks("changed")]:
            await note(f"The list has changed {some_of(changed)}.")
        if lines := [str(each.line) for each in listing.ignored]:
            await note(f"The items on these lines are no tasks: {some_of(lines, 10)}. `--dry-run` says why.")
        return listing

    def edit(self, project: str, task: Task) -> None:
        """A task that has failed as it was written gets a fresh start with its new text."""
        earlier = self.records.tasks.get(project, task.ref)
        self.records.tasks.edit(project, task)
        if replace(self.records.tasks.get(project, task.ref), listed=earlier.listed, after=earlier.after) != earlier:
            self.records.attempts.forget_failures(project, task.ref)

    def at_work_on(self, project: str, ref: str) -> list[Thread]:
        threads = self.records.threads.with_task(project, ref)
        return [each for each in threads if each.active and self.scheduler.has_work(each)]

    async def stop_work(self, project: str, refs: Sequence[str], by: Actor = PERSON) -> None:
        """For tasks that were closed. An agent stops only the threads that it owns."""
        working = [thread for ref in refs for thread in self.at_work_on(project, ref)]
        mine = [thread for thread in working if not by.thread or thread.owner_id == by.thread.id]
        await side_by_side(partial(self.scheduler.stop, thread, by) for thread in mine)
        landings = self.records.landings
        with trio.move_on_after(WITHDRAWAL_SECONDS), self.records.feed.watch() as watcher:
            while any(each.task in refs and each.project == project and not each.is_extra for each in landings.open()):
                await watcher.next_burst()

    async def try_acceptance(self, project: str, tasks: Sequence[Task], note: Note) -> None:
        """Says which lines pass on the branch already, and so cannot tell whether their task is done."""

        async def try_line(task: Task, line: str, branch: Subject) -> None:
            if (await self.acceptance.run(task, line, branch)).ok:
                await note(
                    f"The acceptance line of {task.ref} already passes on the branch, so it shows nothing: {line}"
                )

        async def try_all() -> None:
            branch = await self.acceptance.checkouts.subject_of_branch(project)
            await side_by_side(partial(try_line, task, line, branch) for task, line in lines)

        lines = [(task, line) for task in tasks if not task.is_done for line in task.accept]
        if lines and isinstance(refusal := await result_or_refusal(try_all), Refusal):
            await note(f"The acceptance lines could not be tried on the branch. {refusal.message}")
