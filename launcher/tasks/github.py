"""Reads tasks from GitHub's issues."""

from collections.abc import AsyncIterator

import httpx
import msgspec

from launcher.records.tasks import Task, TaskState
from launcher.tasks.api import Api, linked_page


class Issue(msgspec.Struct):
    number: int
    title: str
    state: str
    body: str | None = None
    html_url: str | None = None
    pull_request: object = None

    def as_task(self) -> Task:
        state = TaskState.OPEN if self.state == "open" else TaskState.CLOSED
        return Task(f"#{self.number}", state, self.title, self.body or "", self.html_url)


class GitHub:
    query = "state=open&per_page=100&sort=created&direction=asc"
    gone = (301, 404, 410)
    """The statuses for an issue that was transferred (301), is not visible to us (404) or was deleted (410)."""

    def __init__(self, client: httpx.AsyncClient, url: str, repo: str, token: str | None) -> None:
        self._api = Api(client, f"{url}/repos/{repo}/issues", token and f"Bearer {token}")

    async def open_tasks(self) -> AsyncIterator[Task]:
        async for issue in self._api.pages("", self.query, Issue, linked_page):
            if issue.pull_request is None:  # GitHub lists pull requests among the issues.
                yield issue.as_task()

    async def task(self, number: str) -> Task | None:
        issue = await self._api.one(f"/{number}", Issue, self.gone)
        return issue.as_task() if issue else None
