"""Reads tasks from a Vikunja project."""

from collections.abc import AsyncIterator

import httpx
import msgspec

from launcher.records.tasks import Task, TaskState
from launcher.tasks.api import Api, TrackerFailed


class Item(msgspec.Struct):
    id: int
    title: str
    done: bool
    project_id: int
    description: str = ""


class Vikunja:
    def __init__(self, client: httpx.AsyncClient, url: str, repo: str, token: str | None) -> None:
        self._api = Api(client, f"{url}/api/v1", token and f"Bearer {token}")
        self._url = url
        self._project = repo

    async def open_tasks(self) -> AsyncIterator[Task]:
        query = "filter=done+%3D+false&sort_by=id&order_by=asc&per_page=50&page=1"
        async for item in self._api.pages(f"/projects/{self._project}/tasks", query, Item, _next_page):
            if not item.done:
                yield self._task(item)

    async def task(self, number: str) -> Task | None:
        item = await self._api.one(f"/tasks/{number}", Item, gone=(404,))
        return self._task(item) if item and str(item.project_id) == self._project else None

    def _task(self, item: Item) -> Task:
        state = TaskState.CLOSED if item.done else TaskState.OPEN
        return Task(f"#{item.id}", state, item.title, item.description, f"{self._url}/tasks/{item.id}")


def _next_page(response: httpx.Response) -> httpx.QueryParams | None:
    """Returns the next page's query, if any. It goes by the page count, as a short page need not be the last."""
    total, params = response.headers.get("x-pagination-total-pages", ""), response.url.params
    if not total.isdecimal():
        raise TrackerFailed("did not say how many pages there are")
    page = int(params["page"])
    return params.set("page", page + 1) if page < int(total) else None
