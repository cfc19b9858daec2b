"""Reads tasks from Gitea's issues, whose API has nearly the same shape as GitHub's."""

import httpx
import msgspec

from launcher.forges.github import Account, GitHub, Issue, Label
from launcher.forges.trust import LabelEvent


class TimelineEntry(msgspec.Struct):
    id: int
    type: str
    body: str = ""
    """For a label, this is "1" if it was given and empty if it was taken off."""
    user: Account | None = None
    label: Label | None = None


class Gitea(GitHub):
    page_size = 50
    page_query = f"limit={page_size}"
    query = f"state=open&type=issues&{page_query}"
    api_path = "/api/v1"
    token_scheme = "token"
    gone = (404, 410)
    """Gitea cannot transfer an issue, so a redirect always means a new name for the repository or its owner."""

    async def _labellings(self, issue: Issue) -> list[LabelEvent]:
        query = f"limit={self.page_size}&page=1"
        entries = self._api.pages(f"/issues/{issue.number}/timeline", query, TimelineEntry, _until_empty)
        return [
            LabelEvent(entry.id, entry.label.name, entry.user.login)
            async for entry in entries
            if entry.type == "label" and entry.body == "1" and entry.label and entry.user
        ]


def _until_empty(response: httpx.Response) -> httpx.QueryParams | None:
    """A timeline's page has no link to the next, and Gitea drops hidden entries from it, so any page may be short."""
    params = response.url.params
    return params.set("page", int(params["page"]) + 1) if response.json() else None
