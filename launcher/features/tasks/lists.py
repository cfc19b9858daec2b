"""Holds a Markdown list against the project's tasks, so that a list can be given again and doubles nothing."""

from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Literal

from launcher.contract import views
from launcher.contract.refusal import Code
from launcher.contract.tasks import LOCAL, Task, TaskState
from launcher.features.tasks.add import Draft, checked
from launcher.features.tasks.markdown.read import Ignored, read_list
from launcher.records.tasks import Tasks

Change = Literal["new", "changed", "same"]


@dataclass(frozen=True)
class Item:
    line: int
    task: Task
    change: Change


@dataclass(frozen=True)
class Listing:
    items: list[Item]
    ignored: list[Ignored]

    def tasks(self, change: Change) -> list[Task]:
        return [item.task for item in self.items if item.change == change]

    @property
    def touched(self) -> list[Task]:
        return [item.task for item in self.items if item.change != "same"]

    def view(self) -> views.Listing:
        return {
            "tasks": [_item_view(item) for item in self.items],
            "ignored": [{"line": each.line, "text": each.text, "why": each.why} for each in self.ignored],
        }


def understand(tasks: Tasks, project: str, text: str, *, update: bool) -> Listing:
    """Without `update`, an item whose task exists is refused. With it, an item may also be of a task that is done."""
    every = tasks.all(project)
    known = {task.ref: task for task in every if task.state is not TaskState.DELETED}
    matched = (task for task in known.values() if update or not task.is_done)
    titles = {title: task.ref for task in matched for title in (task.title, *task.listed[:1])}
    drafts, ignored = read_list(text, {task.ref for task in every}, titles)
    drafts = [replace(draft, listed=(draft.title, _digest(draft))) for draft in drafts]
    if not any(_has_title_of(draft, known.get(draft.ref)) for draft in drafts):
        # It is another list, which may well number its tasks from 1 again.
        known = {ref: task for ref, task in known.items() if not task.is_done or task.origin != LOCAL}
    changes = {draft.ref: _change(draft, known.get(draft.ref), update) for draft in drafts}
    changed = [draft for draft in drafts if changes[draft.ref] == "new"]
    for draft in (draft for draft in drafts if changes[draft.ref] == "changed"):
        kept = known[draft.ref]  # A list cannot give files, and so cannot take them or their lines away.
        accept = draft.accept or (kept.accept if kept.accept_files else ())
        changed.append(replace(draft, accept=accept, accept_files=kept.accept_files))
    now = known | {task.ref: task for task in checked(tasks, project, changed)}
    return Listing([Item(draft.line or 0, now[draft.ref], changes[draft.ref]) for draft in drafts], ignored)


def _digest(draft: Draft) -> str:
    return sha256(ascii((draft.title, draft.body, [*draft.after], [*draft.accept], draft.done)).encode()).hexdigest()


def _has_title_of(draft: Draft, task: Task | None) -> bool:
    return task is not None and draft.title in (task.title, *task.listed[:1])


def _change(draft: Draft, task: Task | None, update: bool) -> Change:
    """An item that is as it was leaves its task alone, whatever `task edit` has made of that since."""
    if not task:
        return "new"
    has_its_title = _has_title_of(draft, task)
    if not (update and has_its_title):
        problem = (
            f"{task.ref} has this title already" if has_its_title else f"{task.ref} exists, as {task.title[:80]!r}"
        )
        advice = f"Give the item a new reference, or free this one with `mosaic task rm {task.ref}`."
        raise draft.refusal(Code.EXISTS, f"{problem}. {advice}")
    return "same" if task.is_done or task.origin != LOCAL or task.listed == draft.listed else "changed"


def _item_view(item: Item) -> views.ListedTask:
    task = item.task
    return {
        "line": item.line,
        "task_ref": task.ref,
        "title": task.title,
        "body": task.body,
        "after": list(task.after),
        "accept": list(task.accept),
        "done": task.is_done,
        "change": item.change,
    }
