"""The pull requests of a repository on GitHub."""

from collections.abc import Mapping, Sequence
from typing import Annotated, ClassVar, Literal
from urllib.parse import quote

import msgspec

from launcher.forges.github.jobs import GitHubJobs
from launcher.forges.github.repository import Facts, Written
from launcher.forges.http import ForgeFailed, Outage, Refused
from launcher.forges.pull_requests import OWN_MARK, NotMerged, Remark, Seen, Talk

# These go on to git's command line and into pages.
CommitId = Annotated[str, msgspec.Meta(pattern=r"^([0-9a-f]{40}|[0-9a-f]{64})?\Z")]
BranchName = Annotated[str, msgspec.Meta(pattern=r"^[^\x00- :]{0,1000}\Z")]
Link = Annotated[str, msgspec.Meta(pattern=r"^https?://[!-~]{1,2000}\Z")]

_VERDICTS: dict[str, Literal["approves", "asks for changes"]] = {
    "APPROVED": "approves",
    "CHANGES_REQUESTED": "asks for changes",
    "REQUEST_CHANGES": "asks for changes",
}
_HELD_UP = {
    "blocked": "its rules for the branch are not met, such as a required approval",
    "behind": "the branch is behind its base",
    "dirty": "it conflicts with its base",
    "unstable": "one of its checks has not passed",
}
"""By `mergeable_state`."""


class Owner(msgspec.Struct):
    id: int


class End(msgspec.Struct):
    ref: BranchName
    sha: CommitId = ""
    repo: Owner | None = None


class Pull(msgspec.Struct):
    number: int
    html_url: Link
    state: str
    head: End
    base: End
    body: str | None = None
    draft: bool = False
    merged: bool = False
    merge_commit_sha: CommitId | None = None
    mergeable: bool | None = None
    mergeable_state: str = ""

    def as_seen(self) -> Seen:
        """Until the merge, GitHub's `merge_commit_sha` is that of a trial."""
        merged = (self.merge_commit_sha or self.head.sha) if self.merged else None
        facts = (self.state == "closed", merged, self.draft, self.mergeable is False)
        return Seen(self.number, self.html_url, self.base.ref, self.head.sha, self.body or "", *facts)


class Review(Written):
    state: str
    dismissed: bool = False
    official: bool = False
    """Gitea's word that its author's verdict counts."""
    comments_count: int = 0


class LineComment(Written):
    path: str
    pull_request_review_id: int | None = None
    line: int | None = None
    original_line: int | None = None


class Tip(msgspec.Struct):
    sha: CommitId | None = None
    id: CommitId | None = None


class Branch(msgspec.Struct):
    commit: Tip


class GitHubPulls(GitHubJobs):
    permissions: ClassVar[Sequence[tuple[str, str, str, str]]] = (
        ("GET", "/branches/{branch}", "Contents: read", "to fetch the base"),
        ("POST", "/git/blobs", "Contents: write", "to push and to merge"),
        ("GET", "/issues", "Issues: read", "to read issues and their comments"),
        ("POST", "/pulls", "Pull requests: write", "to open pull requests and to answer in them"),
        ("GET", "/commits/{branch}/status", "Commit statuses: read", "to see CI"),
        ("GET", "/actions/runs", "Actions: read", "to read CI's logs"),
    )
    """A request that needs each. One that writes has no fields, so it is refused in any case."""

    async def read(self, number: int) -> Seen:
        return (await self._api.get(f"/pulls/{number}", Pull)).as_seen()

    async def find_open(self, branch: str) -> Seen | None:
        """All are listed, because Gitea has no filter by branch, and GitHub's needs the owner's present name."""
        for pull in await self._all("/pulls", Pull, "state=open"):
            if pull.head.ref == branch and pull.head.repo == pull.base.repo:  # A fork may have a branch of that name.
                return pull.as_seen()
        return None

    async def open(self, branch: str, base: str, title: str, body: str) -> Seen:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        try:
            return (await self._api.create("/pulls", fields, Pull)).as_seen()
        except Refused as refusal:
            advice = "check that the token may write pull requests, and that the base branch is pushed"
            raise ForgeFailed(f"{refusal.problem}; {advice}") from None

    async def set_body(self, number: int, body: str) -> None:
        await self._api.write("PATCH", f"/pulls/{number}", {"body": body})

    async def comment(self, number: int, text: str) -> None:
        await self._api.write("POST", f"/issues/{number}/comments", {"body": text})

    async def tip_of(self, branch: str) -> str:
        tip = (await self._api.get(f"/branches/{quote(branch)}", Branch)).commit
        return tip.sha or tip.id or ""

    async def talk(self, number: int) -> Talk:
        """A line's comment counts once its review is listed, so that the two come in one message."""
        reviews = [each for each in await self._reviews(number) if each.state not in ("PENDING", "DISMISSED")]
        reviews = [each for each in reviews if not each.dismissed]
        on_lines = await self._line_comments(number, reviews)
        remarks = []
        for review in reviews:
            verdict = _VERDICTS.get(review.state)
            remarks.append(Remark(f"review {review.id}", review.author, review.body or "", None, verdict))
            remarks += [_on_a_line(each) for each in on_lines if each.pull_request_review_id == review.id]
        remarks += [Remark(f"comment {each.id}", each.author, each.body or "") for each in await self._comments(number)]
        theirs = [each for each in remarks if (each.text or each.verdict) and not each.text.startswith(OWN_MARK)]
        trust = self._trust(await self._facts() if theirs else Facts())
        official = {review.author for review in reviews if review.official}
        trusted = [each for each in theirs if each.author in official or await trust.trusts(each.author)]
        return Talk(trusted, sorted(trust.in_doubt), [each.text for each in remarks if each.text.startswith(OWN_MARK)])

    async def merge(self, seen: Seen, method: str) -> None:
        """GitHub would let an admin's token override the rules, so it is asked first whether they are met."""
        state = (await self._api.get(f"/pulls/{seen.number}", Pull)).mergeable_state
        if state not in ("clean", "has_hooks"):
            raise NotMerged(_HELD_UP.get(state, "it has yet to work out whether it can be merged. Try again"))
        await self._merge("PUT", seen, {"sha": seen.head, "merge_method": method})

    async def update_branch(self, seen: Seen) -> None:
        await self._api.write("PUT", f"/pulls/{seen.number}/update-branch", {"expected_head_sha": seen.head})

    async def lacking_permissions(self) -> Mapping[str, str]:
        facts, lacking = await self._api.get("", Facts), {}
        if facts.permissions and not facts.permissions.get("push"):
            lacking["write access for its account"] = "to push"
        for method, path, name, purpose in self.permissions:
            try:
                path = path.format(branch=quote(facts.default_branch, safe=""))
                await (self._api.get(path, msgspec.Raw) if method == "GET" else self._api.write(method, path, {}))
            except Outage:
                raise
            except ForgeFailed as failure:
                lacking |= {name: purpose} if failure.status in (401, 403) else {}
        return lacking

    async def _merge(self, verb: str, seen: Seen, fields: Mapping[str, str]) -> None:
        try:
            await self._api.write(verb, f"/pulls/{seen.number}/merge", fields)
        except Refused as refusal:
            raise NotMerged(refusal.words) from None

    async def _reviews(self, number: int) -> list[Review]:
        return await self._all(f"/pulls/{number}/reviews", Review)

    async def _line_comments(self, number: int, reviews: Sequence[Review]) -> list[LineComment]:
        return await self._all(f"/pulls/{number}/comments", LineComment) if reviews else []


def _on_a_line(comment: LineComment) -> Remark:
    line = comment.line or comment.original_line
    place = f"{comment.path}:{line}" if line else comment.path
    return Remark(f"line {comment.id}", comment.author, comment.body or "", place)
