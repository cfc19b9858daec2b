"""The pull requests of a repository on GitHub or Gitea."""

import httpx
import msgspec

from launcher.config.settings import Tracker
from launcher.forges.http import Api, Connection, linked_page

_ADVICE = "check its url and its repo, and that the token may write pull requests"


class Repository(msgspec.Struct):
    id: int


class Branch(msgspec.Struct):
    ref: str
    repo: Repository | None = None


class PullRequest(msgspec.Struct):
    number: int
    html_url: str
    head: Branch
    base: Branch
    body: str | None = None


class Forge:
    def __init__(self, client: httpx.AsyncClient, tracker: Tracker, token: str) -> None:
        self._is_github = tracker.kind == "github"
        prefix, scheme = ("", "Bearer") if self._is_github else ("/api/v1", "token")
        base = f"{tracker.address}{prefix}/repos/{tracker.repo}"
        self._api = Api(Connection(client, {}, 0), base, f"{scheme} {token}", _ADVICE)

    async def find_open(self, branch: str) -> PullRequest | None:
        """All are listed, because Gitea has no filter by branch, and GitHub's needs the owner's present name."""
        query = "state=open&" + ("per_page=100" if self._is_github else "limit=50")
        listed = [each async for each in self._api.pages("/pulls", query, PullRequest, linked_page)]
        # A stranger's fork may have a branch of the same name.
        return next((each for each in listed if each.head.ref == branch and each.head.repo == each.base.repo), None)

    async def open(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return await self._api.write("POST", "/pulls", fields, PullRequest)

    async def set_body(self, pull_request: PullRequest, body: str) -> PullRequest:
        return await self._api.write("PATCH", f"/pulls/{pull_request.number}", {"body": body}, PullRequest)
