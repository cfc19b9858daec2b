"""One message, from the queue to its result."""

import logging

from adapters.orders import Turn
from adapters.reports import Finished, StateUnreadable, Stirred
from launcher.bus import Bus
from launcher.bus.messages import Kind, Message
from launcher.runs.run import Outcome, Run
from launcher.supervisor.budgets import exhausted

log = logging.getLogger(__name__)


async def take_turn(bus: Bus, run: Run, message: Message) -> Outcome | None:
    """None if the run ended first, and then the record of its exit answers the message."""
    bus.messages.begin(message)
    outcome = await run.ask(Turn(message.id, message.sender.name, message.at, message.kind, message.text))

    settle = run.meter.settlement()

    def record() -> None:
        settle()
        thread = bus.threads.get(run.thread.id)
        match outcome:
            case Finished(ok, text):
                bus.messages.finish(thread, message, ok, text)
                if (why := exhausted(bus, thread)) and (thread.owner_id or bus.threads.owned_by(thread)):
                    bus.messages.remark(
                        bus.threads.get(thread.owner_id or thread.id), f"The work has paused: {why}.", ok=False
                    )
            case StateUnreadable(code):
                log.warning("%s could not read the state for message %d: %s", thread.name, message.id, code)
                bus.events.add(thread, run.id, "state-unreadable", message=message.id, code=code)
                if message.kind is Kind.REQUEST:
                    bus.messages.finish(thread, message, False, f"could not read the current state: {code}")
                else:  # Nobody would learn that it was lost, and the harness has not seen it.
                    bus.messages.begin(message, begun=False)

    bus.eventually(record)
    return outcome


async def watch_unasked_turn(bus: Bus, run: Run) -> None:
    """It keeps the thread busy, times out and can be interrupted like any other."""
    if await run.ask(Stirred()) is None:
        text = f"A turn that the agent began by itself was cut off: {run.ending}"
        bus.eventually(lambda: bus.messages.remark(bus.threads.get(run.thread.id), text, ok=False))
