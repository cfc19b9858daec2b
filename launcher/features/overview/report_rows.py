"""Works out one row of the report: a task or a thread, with its status and its figures. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from launcher.contract.report import Count, LandedCommit, Reading, Work, WorkStatus
from launcher.contract.sums import total_cost, total_count
from launcher.contract.tasks import Task, TaskState
from launcher.records.history import Member
from launcher.records.landings import Landing, LandingState

_OPEN_STAGES: dict[LandingState, WorkStatus] = {
    LandingState.QUEUED: "landing",
    LandingState.CHECKING: "landing",
    LandingState.MOVING: "landing",
    LandingState.BLOCKED: "blocked",
    LandingState.RETURNED: "sent-back",
    LandingState.IN_REVIEW: "in-review",
    LandingState.NEEDS_APPROVAL: "to-approve",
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

    @property
    def members(self) -> list[Member]:
        return [*self.authors, *self.reviewers]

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
        checked = self.landings[-1].checked if self.landings else None
        shown = [landing for landing in self.landings if self._is_reverted or not landing.reverted]
        return {
            "task": self.task.ref if self.task else None,
            "title": self.task.title if self.task else f"{self.authors[0].name} ({self.authors[0].role})",
            "status": self._status([doing[author.id] for author in self.authors if author.id in doing]),
            "after": self.after,
            "threads": [member.name for member in self.members],
            "commits": [commit for landing in shown for commit in _landed_commits(landing)],
            "check": None if checked is None else "passed" if checked else "failed",
            "checkedWith": self.landings[-1].checked_with if checked else [],
            "attempts": sum(landing.attempts for landing in self.landings),
            "cost": total_cost([member.cost for member in self.members]),
            "compactions": total_count([counts.get(member.id, member.last_count) for member in self.members]),
            **reading,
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

    def _status(self, authors: Sequence[WorkStatus]) -> WorkStatus:
        """Only a landing makes work done. A task that somebody has closed without one is merely closed."""
        open_stages = [_OPEN_STAGES[landing.state.shown] for landing in self.landings if landing.is_open]
        under_way = [status for status in _UNDER_WAY if status in authors]
        last = self.landings[-1].state if self.landings else None
        if open_stages[-1:] == ["sent-back"] and under_way[:1] in (["asking"], ["paused"]):
            return under_way[0]
        if open_stages or under_way:
            return open_stages[-1] if open_stages else under_way[0]
        if self._is_reverted:
            return "reverted"
        if self.task and self.task.is_done:
            return "done" if self._has_landed else "deleted" if self.task.state is TaskState.DELETED else "closed"
        if last is LandingState.FAILED:
            return "not-landed"
        if last is LandingState.LANDED and not self.task:
            return "done"
        if authors and not (self.landings and self.landings[-1].reverted and len(self.authors) == 1):
            return authors[-1]
        return "removed" if not self.task else "waiting" if self.after else "ready"


def _landed_commits(landing: Landing) -> list[LandedCommit]:
    subjects = landing.commits if landing.has_landed else {}
    return [{"id": commit, "subject": subject, "branch": landing.branch} for commit, subject in subjects.items()]
