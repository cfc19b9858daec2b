"""Who is calling, and what each kind of caller may use."""

from dataclasses import dataclass
from enum import Enum, Flag, auto

from launcher.bus.threads import Thread

DEFAULT_PROJECT = "default"


class Who(Flag):
    HUMAN = auto()
    """Known by the peer's uid on the host socket."""
    READER = auto()
    """A human's connection that gave up writing."""
    ROLE = auto()
    """An agent, known by the socketpair of its run and never by a name that it sends."""


class Access(Enum):
    WRITE = Who.HUMAN
    READ = Who.HUMAN | Who.READER
    ANYONE = Who.HUMAN | Who.READER | Who.ROLE


@dataclass
class Caller:
    who: Who | None
    """None once it is no longer known: another uid, or a run that has ended."""
    project: str = DEFAULT_PROJECT
    thread: Thread | None = None
    tools: frozenset[str] = frozenset()
