"""A task, as a tracker reads it and as it is kept."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from launcher.contract.tools import MAX_BODY, MAX_TITLE


@dataclass(frozen=True)
class Origin:
    """The tracker that a task came from."""

    kind: str
    address: str = ""
    repo: str = ""


LOCAL = Origin("local")
BY_ID = "#id-"
"""Followed by a global id, this names a task whose number is not known, or has gone to another task."""


class TaskState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    DELETED = "deleted"
    """A tombstone, so that an agent that remembers the task learns what became of it."""
    LEFT_OUT = "left-out"
    """Nobody who is trusted stands behind the issue any longer. It is no task, but those after it keep waiting."""


@dataclass(frozen=True)
class Task:
    ref: str
    state: TaskState
    title: str
    body: str = ""
    url: str | None = None
    origin: Origin = LOCAL
    after: tuple[str, ...] = ()
    """The references of the tasks that come before it, done or not."""
    added: str | None = None
    done: str | None = None
    """When it was closed or deleted, or its work landed. Like `added`, it is None if an earlier release saw that."""
    labelling: int | None = None
    """For a stranger's issue, the id of the forge's event in which a trusted person labelled it."""
    reverted: str | None = None
    """When its landed work was taken off the branch."""
    held: bool = False
    """Agents have to leave it until a person releases it."""
    accept: tuple[str, ...] = ()
    """Lines for `sh` that its work has to pass, besides the project's check."""
    accept_files: Mapping[str, str] = field(default_factory=dict)
    """The digests of the files that only those lines get, by their paths in the checkout."""
    listed: tuple[str, ...] = ()
    """The title and a digest of the item of a list that it was last read from."""

    def has_text_of(self, other: "Task") -> bool:
        """Whether the two say the same, as far as a task is stored."""
        return (self.title[:MAX_TITLE], self.body[:MAX_BODY]) == (other.title[:MAX_TITLE], other.body[:MAX_BODY])

    @property
    def is_done(self) -> bool:
        """A tracker's task is done once its work has landed, though the tracker may still show it as open."""
        return self.state is not TaskState.OPEN or self.done is not None


@dataclass(frozen=True)
class Snapshot:
    tasks: Sequence[Task]
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The new reference of each task whose reference has changed, by its old one. These tasks are among `tasks`."""
    left_out: int = 0
    in_doubt: Sequence[str] = ()
    edited: Sequence[str] = ()
