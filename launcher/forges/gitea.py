"""Gitea's issues and pull requests, as far as they differ from GitHub's."""

import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

import httpx
import msgspec

from launcher.forges.github.issues import GitHubIssues, Issue, Label
from launcher.forges.github.jobs import STATES, Status
from launcher.forges.github.pulls import GitHubPulls, LineComment, Review
from launcher.forges.github.repository import Account, Repository
from launcher.forges.http import ForgeFailed
from launcher.forges.pull_requests import Job, JobState, Seen
from launcher.forges.trust import LabelEvent

_OCCASION = re.compile(r" \((push|pull_request\w*)\)$")
"""A job of Actions has that in its name, so it would not be known again on the base."""


class TimelineEntry(msgspec.Struct):
    id: int
    type: str
    body: str = ""
    """For a label, this is "1" if it was given and empty if it was taken off."""
    user: Account | None = None
    label: Label | None = None


class CommentAtPosition(LineComment):
    position: int = 0
    original_position: int = 0


class _Gitea(Repository):
    api_path = "/api/v1"
    token_scheme = "token"
    page_query = "limit=50&page=1"
    headers: ClassVar[Mapping[str, str]] = {}


class GiteaIssues(_Gitea, GitHubIssues):
    query = "state=open&type=issues"
    gone = (404, 410)
    """Gitea cannot transfer an issue, so a redirect always means a new name for the repository or its owner."""

    async def _labellings(self, issue: Issue) -> list[LabelEvent]:
        return [
            LabelEvent(entry.id, entry.label.name, entry.user.login)
            for entry in await self._all(f"/issues/{issue.number}/timeline", TimelineEntry, next_page=_until_empty)
            if entry.type == "label" and entry.body == "1" and entry.label and entry.user
        ]

    async def _blockers(self, issue: Issue) -> list[Issue]:
        try:
            return await self._all(f"/issues/{issue.number}/dependencies", Issue, next_page=_until_empty)
        except ForgeFailed as failure:
            if failure.status != 404:
                raise
            return []  # The repository has dependencies turned off.


class GiteaPulls(_Gitea, GitHubPulls):
    permissions: ClassVar[Sequence[tuple[str, str, str, str]]] = (
        ("POST", "/pulls", "write:repository", "to push, and to open and merge pull requests"),
        ("POST", "/issues/0/comments", "write:issue", "to read issues and to answer in pull requests"),
    )

    async def jobs(self, commit: str) -> list[Job]:
        statuses = await self._all(f"/commits/{commit}/status", Status, key="statuses", next_page=_until_empty)
        return [
            Job(_OCCASION.sub("", each.context), _state_of(each), each.description or "", each.target_url)
            for each in statuses
        ]

    async def merge(self, seen: Seen, method: str) -> None:
        """Gitea holds every token to its rules, unless it is asked to force the merge."""
        await self._merge("POST", seen, {"Do": method, "head_commit_id": seen.head})

    async def update_branch(self, seen: Seen) -> None:
        await self._api.write("POST", f"/pulls/{seen.number}/update", {})

    async def _number_of(self, commit: str, log: str) -> str | None:
        jobs = [job async for job in self._jobs_of_actions(commit)]
        return next((str(job.id) for job in jobs if (job.html_url or "").endswith(log)), None)

    async def _reviews(self, number: int) -> list[Review]:
        reviews = await self._all(f"/pulls/{number}/reviews", Review, next_page=_until_empty)
        return [each for each in reviews if each.state != "REQUEST_REVIEW"]

    async def _line_comments(self, number: int, reviews: Sequence[Review]) -> list[LineComment]:
        found: list[LineComment] = []
        for review in (each for each in reviews if each.comments_count):
            for comment in await self._all(f"/pulls/{number}/reviews/{review.id}/comments", CommentAtPosition):
                found.append(msgspec.structs.replace(comment, line=comment.position or comment.original_position))
        return found


def _state_of(status: Status) -> JobState:
    """Gitea gives a job of Actions that was cancelled the status of one that has failed."""
    if status.description == "Has been cancelled":
        return JobState.STALLED
    return STATES.get(status.status, JobState.PENDING)


def _until_empty(response: httpx.Response) -> httpx.QueryParams | None:
    """Some pages have no link to the next, and Gitea drops hidden entries from them, so any page may be short."""
    params, page = response.url.params, response.json()
    items = page.get("statuses") if isinstance(page, dict) else page
    return params.set("page", int(params["page"]) + 1) if items else None
