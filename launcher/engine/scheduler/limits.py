"""Budgets, and the limits on agents that start other threads or write to them."""

from launcher.config.models import Model
from launcher.contract.phrases import dollars
from launcher.contract.refusal import (
    Forbidden,
    InvalidConfig,
    InvalidRequest,
    LaunchRevoked,
    LimitReached,
)
from launcher.engine.runs.turn.provider import can_be_budgeted
from launcher.engine.scheduler.loops import check_may_step
from launcher.gateway.models.prices import load_price_list, missing_price
from launcher.records import Records
from launcher.records.threads import Standing, Thread

MAX_OWNED = 64
MAX_QUEUED = 100
"""An agent may send nothing more to a thread that has this many messages waiting."""
MAX_TO_PEER = 25
"""So many requests may go to a thread that the sender does not own, until a person next writes to either of them.
Two agents that can reach each other would otherwise be able to talk for ever."""


def check_may_launch(records: Records, agent: Thread, *, adds_one: bool = True) -> None:
    if records.events.launches_are_revoked(agent.project):
        raise LaunchRevoked("Launches are revoked. Only a human can restore them.")
    check_may_step(records, agent)
    owned = (thread for thread in records.threads.owned_by(agent) if not records.landings.reviewed_by(thread.id))
    if adds_one and sum(not thread.stopped for thread in owned) >= MAX_OWNED:
        raise LimitReached(f"{agent.name} owns {MAX_OWNED} threads that are not stopped. Stop one.")


def check_may_send(records: Records, agent: Thread, thread: Thread) -> None:
    """A message to a stopped or failed thread resumes it, which counts as a launch."""
    check_may_step(records, agent)
    if records.landings.reviewed_by(thread.id):
        raise Forbidden(f"{thread.name} judges a change on its own, and takes no agent's messages.")
    if records.messages.queue_length(thread.id) >= MAX_QUEUED:
        raise LimitReached(f"{thread.name} has {MAX_QUEUED} messages waiting. Wait for its answers.")
    if thread.owner_id != agent.id:
        _check_may_send_to_peer(records, agent, thread)
    elif records.questions.open(thread.id):  # The message would wait behind it unseen.
        raise InvalidRequest(f"{thread.name} waits for the answer to its question. Use `answer` first.")
    if thread.standing is Standing.STOPPED_BY_HUMAN:
        raise Forbidden(f"A human stopped {thread.name}, so only a human can start it again.")
    if not thread.active:
        check_may_launch(records, agent, adds_one=thread.stopped)


def _check_may_send_to_peer(records: Records, agent: Thread, thread: Thread) -> None:
    if thread.id == agent.id:
        raise Forbidden("A thread cannot send to itself.")
    if not thread.active:
        raise Forbidden(f"{thread.name} is not running, and only {thread.owner} can start it again.")
    if records.messages.requests_since_a_person_wrote(agent, thread) >= MAX_TO_PEER:
        problem = f"{agent.name} has sent {thread.name} {MAX_TO_PEER} messages since a person last wrote to either."
        raise LimitReached(f"{problem} Settle the matter without it, or ask the person.")


def exhausted(records: Records, thread: Thread) -> str | None:
    """Why the thread may spend no more: one of the budgets that cover it is used up."""
    for payer in records.spend.payers(thread):
        if payer.is_exhausted:
            return (
                f"{payer.whose} budget of {dollars(payer.budget)} is used up ({payer.spent_text}). "
                f"A person can raise it with `{payer.command}`"
            )
    return None


async def check_has_price(records: Records, model: Model) -> None:
    """For a model that is about to be used under a budget."""
    await load_price_list()
    if not can_be_budgeted(records, model):
        raise InvalidConfig(missing_price(model))
