"""What Mosaic needs of a forge's pull requests, whichever forge that is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Protocol


@dataclass(frozen=True)
class Seen:
    """A pull request as the forge has it now."""

    number: int
    url: str
    base: str
    head: str
    body: str = ""
    is_closed: bool = False
    merge_commit: str | None = None
    """Where the merge has left the base, by whatever method. None unless it is merged."""
    is_draft: bool = False
    may_conflict: bool = False
    """Gitea also says so while it has yet to find out."""


@dataclass(frozen=True)
class Remark:
    """A review, a comment on a line, or any other comment."""

    id: str
    author: str
    text: str
    place: str | None = None
    """The file and the line."""
    verdict: Literal["approves", "asks for changes"] | None = None


@dataclass(frozen=True)
class Talk:
    trusted: Sequence[Remark] = ()
    """Those of people who may make an agent act, the oldest first."""
    in_doubt: Sequence[str] = ()
    """The authors of whom the forge would not say whether they may write."""
    own: Sequence[str] = ()
    """The texts that begin with `OWN_MARK`."""


OWN_MARK = "<!-- mosaic:"
"""Mosaic's own comments begin with this. Their author tells nothing, since the token may be a person's."""


class JobState(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"
    STALLED = "stalled"
    """It was cancelled or waits to be allowed, which no author can mend."""


@dataclass(frozen=True)
class Job:
    name: str
    state: JobState
    summary: str = ""
    log: str | None = None
    """What the forge's driver finds its log by."""


class NotMerged(Exception):
    """The forge's own rules stand against a merge. The text says how."""

    def __init__(self, words: str) -> None:
        super().__init__(words)
        self.is_behind = "behind" in words
        self.will_pass = "try again" in words.lower()


class PullRequests(Protocol):
    async def read(self, number: int) -> Seen: ...

    async def find_open(self, branch: str) -> Seen | None: ...

    async def open(self, branch: str, base: str, title: str, body: str) -> Seen: ...

    async def set_body(self, number: int, body: str) -> None: ...

    async def talk(self, number: int) -> Talk: ...

    async def comment(self, number: int, text: str) -> None: ...

    async def tip_of(self, branch: str) -> str: ...

    async def jobs(self, commit: str) -> list[Job]:
        """Each job of the forge's CI, or of another that reports to it, in its latest run on the commit."""

    async def log_of(self, commit: str, job: Job) -> str:
        """Its end. It is empty if the forge has none to give."""

    async def merge(self, seen: Seen, method: str) -> None:
        """Merges exactly that head. Raises `NotMerged`, also where the token could override the rules."""

    async def update_branch(self, seen: Seen) -> None:
        """Has the forge merge the base into the head."""

    async def lacking_permissions(self) -> Mapping[str, str]:
        """What each one is needed for, by the name that the forge gives it. This changes nothing."""
