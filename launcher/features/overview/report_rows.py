"""Works out one row of the report: a task or a thread, with its status and its figures. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from launcher.contract import views
from launcher.contract.report import Count, LandedCommit, Reading, Work, WorkStatus
from launcher.contract.sums import total_cost, total_count
from launcher.contract.tasks import Task, TaskState
from launcher.records.attempts import Attempt, AttemptState
from launcher.records.history import Member
from launcher.records.landings import Landing, LandingState
from launcher.records.pull_requests import PullRequest, PullRequestState

_OPEN_STAGES: dict[LandingState, WorkStatus] = {
    LandingState.QUEUED: "landing",
    LandingState.CHECKING: "landing",
    LandingState.MOVING: "landing",
    LandingState.BLOCKED: "blocked",
    LandingState.RETURNED: "sent-back",
    LandingState.IN_REVIEW: "in-review",
    LandingState.NEEDS_APPROVAL: "to-approve",
    LandingState.PROPOSED: "proposed",
}
_UNDER_WAY: tuple[WorkStatus, ...] = ("asking", "paused", "working")


@dataclass
class Effort:
    """All that went into one task, or into one thread that has no task. Its lists are oldest first."""

    task: Task | None = None
    after: list[str] = field(default_factory=list)
    authors: list[Member] = field(default_factory=list)
    reviewers: list[Member] = field(default_factory=list)
    landings: list[Landing] = field(default_factory=list)
    attempts: list[Attempt] = field(default_factory=list)
    pull_request: PullRequest | None = None

    @property
    def members(self) -> list[Member]:
        """Those whose work has landed come first."""
        return [*sorted(self.authors, key=lambda author: author.id not in self._landers), *self.reviewers]

    @property
    def present_authors(self) -> list[Member]:
        """Without the attempts that have given way to another."""
        over = {each.thread_id for each in self.attempts if each.state is AttemptState.OVER}
        return [author for author in self.authors if author.id not in over - self._landers]

    @property
    def _landers(self) -> set[int]:
        return {landing.thread_id for landing in self.landings if landing.has_landed}

    @property
    def _last_landing(self) -> Landing | None:
        """One that has ended without success says nothing of work that has landed."""
        present = {author.id for author in self.present_authors}
        landings = [each for each in self.landings if each.thread_id in present]
        telling = [each for each in landings if each.has_landed or each.is_open or not self._has_landed]
        return telling[-1] if telling else None

    @property
    def is_ended_revert(self) -> bool:
        last = self.landings[-1] if self.landings else None
        return bool(last and last.reverts and last.state in (LandingState.LANDED, LandingState.WITHDRAWN))

    def is_recent(self, since: str, doing: Mapping[int, WorkStatus]) -> bool:
        """Whether it is open or under way, or anything has happened to it since that time."""
        return (
            bool(self.task and (not self.task.is_done or (self.task.done or "") >= since))
            or any(landing.is_open or (landing.reverted or landing.since) >= since for landing in self.landings)
            or any((member.worked or "") >= since or doing.get(member.id) in _UNDER_WAY for member in self.members)
        )

    def row(self, doing: Mapping[int, WorkStatus], counts: Mapping[int, Count], reading: Reading) -> Work:
        """`doing` and `counts` hold what is true now of each thread that still exists."""
        checked = last.checked if (last := self._last_landing) else None
        shown = [landing for landing in self.landings if self._is_reverted or not landing.reverted]
        return {
            "task": self.task.ref if self.task else None,
            "title": self.task.title if self.task else f"{self.authors[0].name} ({self.authors[0].role})",
            "status": self._status(doing),
            "after": self.after,
            "threads": [member.name for member in self.members],
            "commits": [commit for landing in shown for commit in _landed_commits(landing)],
            "check": None if checked is None else "passed" if checked else "failed",
            "checkedWith": last.checked_with if last and checked else [],
            "attempts": sum(landing.attempts for landing in self.landings),
            "cost": total_cost([member.cost for member in self.members]),
            "compactions": total_count([counts.get(member.id, member.last_count) for member in self.members]),
            "pullRequest": self.pull_request.view() if self.pull_request else None,
            "coders": [self._coder(each) for each in self.attempts] if self.attempts[1:] else [],
            **reading,
        }

    def _coder(self, attempt: Attempt) -> views.Attempt:
        has_landed = attempt.thread_id in self._landers
        why = attempt.why.partition("\n")[0] if attempt.why else None
        return {
            "thread": attempt.name,
            "coder": attempt.coder,
            "landed": has_landed,
            "score": attempt.score,
            "why": why,
        }

    @property
    def _has_landed(self) -> bool:
        return any(landing.has_landed for landing in self.landings)

    @property
    def _is_reverted(self) -> bool:
        """Whether any of its work was taken off the branch, and none has landed since."""
        if self.task:  # Once a person has released it, it is a task like any other.
            return bool(self.task.reverted and (self.task.held or self.task.is_done))
        landed = [landing for landing in self.landings if landing.has_landed]
        return bool(landed) and max(each.reverted or "" for each in landed) >= max(each.since for each in landed)

    def _status(self, doing: Mapping[int, WorkStatus]) -> WorkStatus:
        """Only a landing makes work done. A task that somebody has closed without one is merely closed."""
        authors = [doing[author.id] for author in self.present_authors if author.id in doing]
        open_stages = [_OPEN_STAGES[landing.state.shown] for landing in self.landings if landing.is_open]
        under_way = [status for status in _UNDER_WAY if status in authors]
        last = self._last_landing.state if self._last_landing else None
        if open_stages[-1:] == ["sent-back"] and under_way[:1] in (["asking"], ["paused"]):
            return under_way[0]
        if open_stages or under_way:
            return open_stages[-1] if open_stages else under_way[0]
        if self._is_reverted:
            return "reverted"
        if self.pull_request and self.pull_request.is_merged and (self.task.is_done if self.task else True):
            return "done"
        if self.task and self.task.is_done:
            return "done" if self._has_landed else "deleted" if self.task.state is TaskState.DELETED else "closed"
        is_closed = self.pull_request and self.pull_request.state is PullRequestState.CLOSED
        if last is LandingState.FAILED or (last is LandingState.WITHDRAWN and is_closed):
            return "not-landed"
        if last is LandingState.LANDED and not self.task:
            return "done"
        if any(each.has_failed for each in self.attempts):
            return "stopped" if "stopped" in authors else "failed"
        if authors and not (last is LandingState.LANDED and len(self.present_authors) == 1):
            return authors[-1]
        return "removed" if not self.task else "waiting" if self.after else "ready"


def _landed_commits(landing: Landing) -> list[LandedCommit]:
    subjects = landing.commits if landing.has_landed else {}
    return [{"id": commit, "subject": subject, "branch": landing.branch} for commit, subject in subjects.items()]
