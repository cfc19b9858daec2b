"""The pull requests of a repository on GitHub or Gitea."""

import msgspec

from launcher.forges.http import Api, linked_page

ADVICE = "check its url and its repo, and that the token may write pull requests"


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


class PullRequests:
    def __init__(self, api: Api, page_query: str, site: str) -> None:
        self.site = site
        """The scheme and the host of the git remotes that may be given the token."""
        self._api = api
        self._page_query = page_query

    async def find_open(self, branch: str) -> PullRequest | None:
        """All are listed, because Gitea has no filter by branch, and GitHub's needs the owner's present name."""
        query = f"state=open&{self._page_query}"
        listed = [each async for each in self._api.pages("/pulls", query, PullRequest, linked_page)]
        # A stranger's fork may have a branch of the same name.
        return next((each for each in listed if each.head.ref == branch and each.head.repo == each.base.repo), None)

    async def open(self, branch: str, base: str, title: str, body: str) -> PullRequest:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return await self._api.write("POST", "/pulls", fields, PullRequest)

    async def set_body(self, pull_request: PullRequest, body: str) -> PullRequest:
        return await self._api.write("PATCH", f"/pulls/{pull_request.number}", {"body": body}, PullRequest)
