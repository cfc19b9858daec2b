"""Reads tasks from GitHub's issues."""

from dataclasses import replace

import msgspec

from launcher.records.tasks import Snapshot, Task, TaskState
from launcher.tasks.api import Api, Connection, linked_page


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
    page_size = 100
    query = f"state=open&per_page={page_size}&sort=created&direction=asc"
    gone: tuple[int, ...] = (301, 404, 410)
    """The statuses for an issue that was transferred (301), is not visible to us (404) or was deleted (410).

    A renamed repository answers 301 too, but the listing comes first and has followed that already.
    """

    def __init__(self, connection: Connection, url: str, repo: str, token: str | None) -> None:
        self._api = Api(connection, f"{url}/repos/{repo}", token and f"Bearer {token}")

    async def snapshot(self, known: list[Task]) -> Snapshot:
        listing = self._api.pages("/issues", self.query, Issue, linked_page, self.page_size)
        # GitHub lists pull requests among the issues.
        tasks = {f"#{issue.number}": issue.as_task() async for issue in listing if issue.pull_request is None}
        for task in known:
            # A task that left the listing was closed or deleted, or it slipped between two pages.
            if task.state is TaskState.OPEN and task.ref not in tasks:
                issue = await self._api.one(f"/issues/{task.ref[1:]}", Issue, self.gone)
                tasks[task.ref] = issue.as_task() if issue else replace(task, state=TaskState.DELETED)
        return Snapshot(list(tasks.values()))
