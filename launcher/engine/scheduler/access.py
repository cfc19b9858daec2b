"""What several verbs make sure of first: who is calling, and what they may name."""

from launcher.config.hosts import parse_rules
from launcher.contract.refusal import Forbidden, InvalidRequest, NotFound
from launcher.engine.scheduler.scheduler import Actor
from launcher.records.threads import Thread, Threads
from launcher.rpc.access import Caller
from launcher.rpc.calls import Call


def actor_of(call: Call, threads: Threads) -> Actor:
    return Actor(threads.get(call.caller.agent.thread_id) if call.caller.agent else None, call.confirm)


def reach(caller: Caller, threads: Threads, name: str, *, also_own: bool = False, also_any: bool = False) -> Thread:
    """The thread that a tool names. An agent reaches those that it owns, and learns nothing of other projects."""
    thread = threads.find(name)
    if thread is None or thread.project != caller.project:
        raise NotFound(f"The project {caller.project} has no thread {name[:80]!r}.")
    agent = caller.agent
    if agent and not (also_any or thread.owner_id == agent.thread_id or (also_own and thread.id == agent.thread_id)):
        raise Forbidden(f"{agent.name} does not own the thread {name}.")
    return thread


def named_in(call: Call, threads: Threads, name: str, *, also_own: bool = False) -> Thread:
    """For a handler of both a verb and a tool. A person's verb reaches the threads of every project."""
    return reach(call.caller, threads, name, also_own=also_own) if call.is_of_a_tool else threads.named(name)


def checked_hosts(*entries: str) -> tuple[str, ...]:
    try:
        parse_rules(entries)
    except ValueError as error:
        raise InvalidRequest(f"{error}.") from None
    return entries
