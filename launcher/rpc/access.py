"""Who is calling, and what each kind of caller may use."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, Flag, auto
from pathlib import Path

DEFAULT_PROJECT = "default"


class Who(Flag):
    HUMAN = auto()
    """A person, known by the peer's uid on the host socket."""
    READER = auto()
    """A person's connection that has given up writing."""
    ROLE = auto()
    """An agent, known by the socketpair of its run and never by a name that it sends."""


class Access(Enum):
    WRITE = Who.HUMAN
    READ = Who.HUMAN | Who.READER
    AGENT = Who.ROLE
    ANYONE = Who.HUMAN | Who.READER | Who.ROLE


@dataclass(frozen=True)
class Action:
    """One tool call of an agent, as the audit trail records it."""

    tool: str
    target: str | None
    """The thread or the task that the call names."""
    code: str | None = None
    """Why it was refused, or None if it was allowed."""


@dataclass(frozen=True)
class Agent:
    thread_id: int
    name: str
    role: str
    tools: frozenset[str]
    audit: Callable[[Action], None]
    is_ending: Callable[[], bool]
    """Whether its run is ending. From then on it may do nothing."""


@dataclass
class Caller:
    who: Who | None
    """None for another user of this machine, who may do nothing."""
    project: str = DEFAULT_PROJECT
    cwd: Path | None = None
    agent: Agent | None = None

    @property
    def thread_id(self) -> int | None:
        return self.agent.thread_id if self.agent else None
