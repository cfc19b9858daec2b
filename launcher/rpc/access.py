"""Who is calling, and what each kind of caller may use."""

from dataclasses import dataclass
from enum import Enum, Flag, auto
from pathlib import Path

from launcher.contract.refusal import Code, Refusal
from launcher.records.threads import Thread, Threads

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
    AGENT = Who.ROLE
    ANYONE = Who.HUMAN | Who.READER | Who.ROLE


@dataclass
class Caller:
    who: Who | None
    """None once it is no longer known: another uid, or a run that has ended."""
    project: str = DEFAULT_PROJECT
    cwd: Path | None = None
    thread: Thread | None = None
    tools: frozenset[str] = frozenset()


def reach(caller: Caller, threads: Threads, name: str, *, also_own: bool = False, also_any: bool = False) -> Thread:
    """The thread that a tool names. An agent reaches those that it owns, and learns nothing of other projects."""
    thread = threads.find(name)
    if thread is None or thread.project != caller.project:
        raise Refusal(Code.NOT_FOUND, f"The project {caller.project} has no thread {name[:80]!r}.")
    agent = caller.thread
    if agent and not (also_any or thread.owner_id == agent.id or (also_own and thread.id == agent.id)):
        raise Refusal(Code.FORBIDDEN, f"{agent.name} does not own the thread {name}.")
    return thread
