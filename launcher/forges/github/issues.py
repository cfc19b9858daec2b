"""Reads tasks from GitHub's issues."""

from collections import ChainMap
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import replace
from datetime import datetime
from typing import TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from launcher.config import settings as config
from launcher.contract.tasks import Snapshot, Task, TaskState
from launcher.contract.text import quoted
from launcher.forges.github.repository import Account, Repository, Written
from launcher.forges.http import Connection
from launcher.forges.trust import LabelEvent, Trust
from launcher.system.clock import wall_time

T = TypeVar("T")

_COMMENTS = "\n\n## Comments on the issue\n\n"
_SETTLED_SECONDS = 5
"""An issue's time of change is in whole seconds, so a second change may hide behind a very recent one."""


class Label(msgspec.Struct):
    name: str


class Dependencies(msgspec.Struct):
    total_blocked_by: int = 0


class Issue(Written):
    number: int
    title: str
    state: str
    html_url: str | None = None
    pull_request: object = None
    labels: list[Label] | None = None
    updated_at: datetime | None = None
    comments: int = 0
    issue_dependencies_summary: Dependencies | None = None

    @property
    def ref(self) -> str:
        return f"#{self.number}"

    @property
    def label_names(self) -> set[str]:
        """Both forges ignore their case."""
        return {label.name.lower() for label in self.labels or ()}

    @property
    def repository(self) -> str:
        return "/".join(urlsplit(self.html_url or "").path.split("/")[-4:-2])

    def as_task(self) -> Task:
        state = TaskState.OPEN if self.state == "open" else TaskState.CLOSED
        return Task(self.ref, state, self.title, self.body or "", self.html_url)


class IssueEvent(msgspec.Struct):
    id: int
    event: str
    actor: Account | None = None
    label: Label | None = None


class GitHubIssues(Repository):
    query = "state=open&sort=created&direction=asc"
    gone: tuple[int, ...] = (301, 404, 410)
    """The statuses for an issue that was transferred (301), is not visible to us (404) or was deleted (410).

    A renamed repository answers 301 too, but the listing comes first and has followed that already.
    """

    def __init__(self, connection: Connection, tracker: config.Tracker, token: str | None) -> None:
        super().__init__(connection, tracker, token)
        self._label = tracker.label

    async def snapshot(self, known: list[Task]) -> Snapshot:
        before = {task.ref: task for task in known}
        issues, deleted = await self._issues(before)
        trust = self._trust(facts := await self._facts())
        tasks, left_out, edited = {task.ref: task for task in deleted}, 0, []
        for issue in issues:
            task, earlier = issue.as_task(), before.get(issue.ref)
            if not self._is_labelled(issue) and task.state is TaskState.OPEN:
                if earlier and not earlier.is_done:
                    tasks[task.ref] = _no_task(task.ref, task.url)
            elif facts.private or await trust.trusts(issue.author):
                tasks[task.ref] = task
            elif labelling := await trust.latest_trusted(await self._present_labellings(issue)):
                # Its author can still edit it, and nobody has vouched for what it says afterwards.
                vouched = _without_comments(earlier) if earlier and earlier.labelling == labelling.id else task
                tasks[task.ref] = replace(task, title=vouched.title, body=vouched.body, labelling=labelling.id)
                if task.state is TaskState.OPEN and not task.has_text_of(vouched):
                    edited.append(task.ref)
            else:
                left_out += task.state is TaskState.OPEN
                if earlier:
                    tasks[task.ref] = _no_task(task.ref, task.url)
        in_doubt = sorted(trust.in_doubt)
        for issue in issues:
            if issue.ref in tasks and tasks[issue.ref].state is TaskState.OPEN:
                await self._complete(issue, ChainMap(tasks, before), trust)
        return Snapshot([*tasks.values()], left_out=left_out, in_doubt=in_doubt, edited=edited)

    async def _issues(self, known: dict[str, Task]) -> tuple[list[Issue], list[Task]]:
        """Also returns the tasks whose issues are gone."""
        query = f"{self.query}&{urlencode({'labels': self._label})}" if self._label else self.query
        # GitHub lists pull requests among the issues.
        issues = {issue.ref: issue for issue in await self._all("/issues", Issue, query) if issue.pull_request is None}
        deleted = []
        for task in known.values():
            # A task that left the listing was closed, deleted or lost its label, or it slipped between two pages.
            if task.state is TaskState.OPEN and task.ref not in issues:
                if issue := await self._api.one(f"/issues/{task.ref[1:]}", Issue, self.gone):
                    issues[task.ref] = issue
                else:
                    deleted.append(replace(task, state=TaskState.DELETED))
        return sorted(issues.values(), key=lambda issue: issue.number), deleted

    def _is_labelled(self, issue: Issue) -> bool:
        """Gitea lists every issue for a label that it does not know."""
        return not self._label or self._label.lower() in issue.label_names

    async def _complete(self, issue: Issue, tasks: MutableMapping[str, Task], trust: Trust) -> None:
        """Gives its task the comments and the order. An open issue before it that is no task keeps it waiting.

        `tasks` has those of earlier polls too, since what is remembered of a blocker may be older than its closing.
        """
        comments = await self._detail(issue, self._comments_on) if issue.comments else []
        said = [f"{each.author}:\n{quoted(each.body or '')}" for each in comments if await trust.trusts(each.author)]
        after = []
        for blocker in await self._detail(issue, self._blockers):
            ref = blocker.ref if blocker.repository == issue.repository else f"{blocker.repository}{blocker.ref}"
            is_a_task = ref in tasks and tasks[ref].state is not TaskState.LEFT_OUT
            if not is_a_task and blocker.state == "open":
                self._remembered.of_issues.pop((issue.number, self._blockers.__name__), None)  # Its end is to be seen.
                tasks[ref] = _no_task(ref, blocker.html_url)
            if is_a_task or blocker.state == "open":
                after.append(ref)
        task = tasks[issue.ref]
        body = task.body + _COMMENTS + "\n\n".join(said) if said else task.body
        tasks[issue.ref] = replace(task, body=body, after=tuple(after))

    async def _detail(self, issue: Issue, read: Callable[[Issue], Awaitable[list[T]]]) -> list[T]:
        """It is read again only when the issue has changed."""
        key, remembered = (issue.number, read.__name__), self._remembered.of_issues
        version = (issue.updated_at, issue.label_names, issue.comments, issue.issue_dependencies_summary)
        if key not in remembered or remembered[key][0] != version:
            is_settled = not issue.updated_at or issue.updated_at.timestamp() < wall_time() - _SETTLED_SECONDS
            remembered[key] = version if is_settled else None, await read(issue)
        detail: list[T] = remembered[key][1]
        return detail

    async def _comments_on(self, issue: Issue) -> list[Written]:
        return await self._comments(issue.number)

    async def _blockers(self, issue: Issue) -> list[Issue]:
        if not (issue.issue_dependencies_summary and issue.issue_dependencies_summary.total_blocked_by):
            return []
        return await self._all(f"/issues/{issue.number}/dependencies/blocked_by", Issue)

    async def _present_labellings(self, issue: Issue) -> list[LabelEvent]:
        """For each label that the issue has now and that makes it work, who gave it last."""
        labels = issue.label_names & {self._label.lower()} if self._label else issue.label_names
        labellings = await self._detail(issue, self._labellings) if labels else []
        last = {each.label.lower(): each for each in sorted(labellings, key=lambda each: each.id)}
        return [each for label, each in last.items() if label in labels]

    async def _labellings(self, issue: Issue) -> list[LabelEvent]:
        return [
            LabelEvent(event.id, event.label.name, event.actor.login if event.actor else "")
            for event in await self._all(f"/issues/{issue.number}/events", IssueEvent)
            if event.event == "labeled" and event.label
        ]


def _no_task(ref: str, url: str | None) -> Task:
    return Task(ref, TaskState.LEFT_OUT, "", url=url)


def _without_comments(task: Task) -> Task:
    return replace(task, body=task.body.partition(_COMMENTS)[0])
