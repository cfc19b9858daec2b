"""Reads tasks from a Vikunja project.

A task is named by its `index`, which is the number that people see. That number can change hands: a task that moves
gets a new one, and the highest is given out again once its task has left. So a task is recognised by its global id,
which its stored URL ends in, and its reference follows it.
"""

from dataclasses import replace

import httpx
import msgspec
import trio

from launcher.config import settings as config
from launcher.contract.tasks import BY_ID, Snapshot, Task, TaskState
from launcher.forges.http import Api, Connection, ForgeFailed

_GONE = (403, 404)
"""The statuses for a task that moved where the token cannot read, or was deleted. A lack of `read_one` gives 401."""
_ADVICE = "check its url, its repo and the token, which needs both `read_all` and `read_one` on tasks"


class Item(msgspec.Struct):
    id: int
    index: int
    title: str
    done: bool
    project_id: int
    description: str = ""


class Vikunja:
    def __init__(self, connection: Connection, tracker: config.Tracker, token: str | None) -> None:
        self._api = Api(
            connection, f"{tracker.address}/api/v1", {"authorization": token and f"Bearer {token}"}, _ADVICE
        )
        self._url = tracker.address
        self._project = str(tracker.repo)

    async def snapshot(self, known: list[Task]) -> Snapshot:
        before = {_id_of(task): task for task in known}
        wanted = {task_id for task_id, task in before.items() if _needs_reading(task)}
        query = "sort_by=id&order_by=asc&per_page=50&page=1"
        if all(before[task_id].state is TaskState.OPEN for task_id in wanted):
            query += "&filter=done+%3D+false"
        listing = self._api.pages(f"/projects/{self._project}/tasks", query, Item, _next_page)
        read = {item.id: await self._task(item) async for item in listing if not item.done or item.id in wanted}
        unread = dict(before)
        for task_id in sorted(wanted - read.keys()):
            item = await self._api.one(f"/tasks/{task_id}", Item, _GONE)
            if item and str(item.project_id) == self._project:
                read[task_id] = await self._task(item)
            else:
                unread[task_id] = replace(before[task_id], state=TaskState.DELETED)
        # What was just read comes first, so a number goes to the task that has it now.
        after = _with_unique_refs(read | {task_id: task for task_id, task in unread.items() if task_id not in read})
        renamed = {task.ref: after[task_id].ref for task_id, task in before.items() if task.ref != after[task_id].ref}
        return Snapshot(list(after.values()), renamed)

    async def _task(self, item: Item) -> Task:
        state = TaskState.CLOSED if item.done else TaskState.OPEN
        body = await trio.to_thread.run_sync(_as_text, item.description, abandon_on_cancel=True)
        return Task(f"#{item.index}", state, item.title, body, f"{self._url}/tasks/{item.id}")


def _as_text(html: str) -> str:
    from launcher.forges.html_text import as_text  # Its libraries would slow every supervisor's start.

    return as_text(html)


def _id_of(task: Task) -> int:
    assert task.url
    return int(task.url.rpartition("/")[2])


def _needs_reading(task: Task) -> bool:
    """An open task may have changed. A closed one is read only to learn its number."""
    return task.state is TaskState.OPEN or (task.state is TaskState.CLOSED and task.ref.startswith(BY_ID))


def _with_unique_refs(tasks: dict[int, Task]) -> dict[int, Task]:
    """Of the tasks that claim one number, the first keeps it, and the others are named by their ids."""
    holders: dict[str, int] = {}
    return {
        task_id: task if holders.setdefault(task.ref, task_id) == task_id else replace(task, ref=f"{BY_ID}{task_id}")
        for task_id, task in tasks.items()
    }


def _next_page(response: httpx.Response) -> httpx.QueryParams | None:
    """Returns the next page's query, if any. It goes by the page count, as a short page need not be the last."""
    total, params = response.headers.get("x-pagination-total-pages", ""), response.url.params
    if not total.isdecimal():
        raise ForgeFailed("did not say how many pages there are")
    page = int(params["page"])
    return params.set("page", page + 1) if page < int(total) else None
