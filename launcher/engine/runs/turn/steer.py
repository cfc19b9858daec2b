"""Decides whether a run's turn can be steered now, and makes the order that steers it."""

from adapters import registry
from adapters.protocol import orders
from launcher.contract.refusal import StorageError
from launcher.engine.runs.turn.open_turn import OpenTurn
from launcher.records import Records
from launcher.records.threads import Thread


def obstacle(records: Records, thread: Thread, turn: OpenTurn | None) -> str | None:
    """Why an urgent request cannot go into a turn now, or None if it can."""
    if (wait := records.waits.of(thread.id)) and wait.until:  # The turn may be parked, which would lose the steer.
        return "it waits for its provider"
    if not turn:
        return "no turn is under way"
    if not registry.load(thread.adapter).can_steer:
        return f"the harness {thread.harness} cannot be steered"
    if not turn.record.message:
        return f"a turn of the kind {turn.record.kind} cannot be steered"
    return "its turn is ending" if turn.interrupts or turn.report else None


def next_steer(records: Records, thread: Thread, turn: OpenTurn) -> orders.Steer | None:
    """The next urgent request, which by now is on disk as a part of the open turn."""
    if not turn.record.message or obstacle(records, thread, turn):
        return None
    try:
        steer = records.steers.join_next(thread, turn.record.message)
    except StorageError:  # On a full disk the request stays in the queue, and the turn goes on.
        return None
    if not steer:
        return None
    turn.unheard.add(steer.id)
    return orders.Steer(steer.id, steer.sender.name, steer.at, steer.text, records.messages.images_of(steer))
