"""Reads tasks from GitHub's issues."""

from dataclasses import replace
from urllib.parse import quote, urlsplit

import msgspec

from launcher.config import settings as config
from launcher.contract.tasks import Snapshot, Task, TaskState
from launcher.forges.http import Api, Connection, linked_page
from launcher.forges.pull_requests import ADVICE, PullRequests
from launcher.forges.trust import LabelEvent, Trust


class Account(msgspec.Struct):
    login: str = ""


class Label(msgspec.Struct):
    name: str


class Issue(msgspec.Struct):
    number: int
    title: str
    state: str
    body: str | None = None
    html_url: str | None = None
    pull_request: object = None
    user: Account | None = None
    labels: list[Label] | None = None
    updated_at: str | None = None

    def as_task(self) -> Task:
        state = TaskState.OPEN if self.state == "open" else TaskState.CLOSED
        return Task(f"#{self.number}", state, self.title, self.body or "", self.html_url)


class Repository(msgspec.Struct):
    private: bool = False
    owner: Account | None = None


class Permission(msgspec.Struct):
    permission: str


class IssueEvent(msgspec.Struct):
    id: int
    event: str
    actor: Account | None = None
    label: Label | None = None


class GitHub:
    page_size = 100
    page_query = f"per_page={page_size}"
    query = f"state=open&{page_query}&sort=created&direction=asc"
    api_path = ""
    token_scheme = "Bearer"
    gone: tuple[int, ...] = (301, 404, 410)
    """The statuses for an issue that was transferred (301), is not visible to us (404) or was deleted (410).

    A renamed repository answers 301 too, but the listing comes first and has followed that already.
    """

    def __init__(self, connection: Connection, tracker: config.Tracker, token: str | None) -> None:
        self._api = Api(connection, self._base(tracker), token and f"{self.token_scheme} {token}")
        self._named = tracker.trust or []
        self._remembered = connection.remembered

    @classmethod
    def pull_requests(cls, connection: Connection, tracker: config.Tracker, token: str) -> PullRequests:
        api = Api(connection, cls._base(tracker), f"{cls.token_scheme} {token}", ADVICE)
        site = "{0.scheme}://{0.netloc}".format(urlsplit(tracker.address))
        return PullRequests(api, cls.page_query, "https://github.com" if site == "https://api.github.com" else site)

    @classmethod
    def _base(cls, tracker: config.Tracker) -> str:
        return f"{tracker.address}{cls.api_path}/repos/{tracker.repo}"

    async def snapshot(self, known: list[Task]) -> Snapshot:
        listing = self._api.pages("/issues", self.query, Issue, linked_page, self.page_size)
        # GitHub lists pull requests among the issues.
        issues = {f"#{issue.number}": issue async for issue in listing if issue.pull_request is None}
        deleted = []
        for task in known:
            # A task that left the listing was closed or deleted, or it slipped between two pages.
            if task.state is TaskState.OPEN and task.ref not in issues:
                if issue := await self._api.one(f"/issues/{task.ref[1:]}", Issue, self.gone):
                    issues[task.ref] = issue
                else:
                    deleted.append(replace(task, state=TaskState.DELETED))
        # A token that may read only issues is not told, and the repository is then taken to be public.
        repository = await self._api.one("", Repository, (403, 404)) or Repository()
        if repository.private:
            return Snapshot([*(issue.as_task() for issue in issues.values()), *deleted])
        trusted = await self._trusted_part(issues, {task.ref: task for task in known}, repository)
        return replace(trusted, tasks=[*trusted.tasks, *deleted])

    async def _trusted_part(self, issues: dict[str, Issue], known: dict[str, Task], repository: Repository) -> Snapshot:
        trust = Trust([*self._named, _login(repository.owner)], self._may_write, self._remembered)
        tasks, left_out, edited = [], 0, []
        for ref, issue in issues.items():
            task, earlier = issue.as_task(), known.get(ref)
            if await trust.trusts(_login(issue.user)):
                tasks.append(task)
            elif labelling := await trust.latest_trusted(await self._present_labellings(issue)):
                # Its author can still edit it, and nobody has vouched for what it says afterwards.
                vouched = earlier if earlier and earlier.labelling == labelling.id else task
                tasks.append(replace(task, title=vouched.title, body=vouched.body, labelling=labelling.id))
                if task.state is TaskState.OPEN and not task.has_text_of(vouched):
                    edited.append(ref)
            else:
                left_out += task.state is TaskState.OPEN
                if earlier:
                    tasks.append(Task(ref, TaskState.LEFT_OUT, "", url=task.url))
        return Snapshot(tasks, left_out=left_out, in_doubt=sorted(trust.in_doubt), edited=edited)

    async def _may_write(self, person: str) -> bool | None:
        """An issue's `author_association` would not do, since a member or a collaborator may only be able to read."""
        path = f"/collaborators/{quote(person, safe='')}/permission"
        status, found = await self._api.status_and_one(path, Permission, (401, 403, 404))
        if found:
            return found.permission in ("write", "admin", "owner")
        return False if status == 404 else None

    async def _present_labellings(self, issue: Issue) -> list[LabelEvent]:
        """For each label that the issue has now, who gave it last."""
        if not (labels := {label.name for label in issue.labels or ()}):
            return []
        version, remembered = (issue.updated_at, labels), self._remembered.labellings
        if issue.number not in remembered or remembered[issue.number][0] != version:
            last = {each.label: each for each in sorted(await self._labellings(issue), key=lambda each: each.id)}
            remembered[issue.number] = version, [each for label, each in last.items() if label in labels]
        return remembered[issue.number][1]

    async def _labellings(self, issue: Issue) -> list[LabelEvent]:
        events = self._api.pages(f"/issues/{issue.number}/events", "per_page=100", IssueEvent, linked_page)
        return [
            LabelEvent(event.id, event.label.name, _login(event.actor))
            async for event in events
            if event.event == "labeled" and event.label
        ]


def _login(account: Account | None) -> str:
    return account.login if account else ""
