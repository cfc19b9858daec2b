"""One message, from the queue to its result."""

import logging

from adapters.orders import Turn
from adapters.reports import Finished, StateUnreadable, TurnStarted
from launcher.records import Records
from launcher.records.messages import Kind, Message
from launcher.runs.run import Outcome, Run
from launcher.scheduler.budgets import exhausted

log = logging.getLogger(__name__)


async def take_turn(records: Records, run: Run, message: Message) -> Outcome | None:
    """None if the run ended first, and then the record of its exit answers the message."""
    records.messages.begin(message)
    outcome = await run.ask(Turn(message.id, message.sender.name, message.at, message.kind, message.text))

    settle = run.meter.settlement()

    def record() -> None:
        settle()
        thread = records.threads.get(run.thread.id)
        match outcome:
            case Finished(ok, text):
                records.messages.finish(thread, message, ok, text)
                if (why := exhausted(records, thread)) and (thread.owner_id or records.threads.owned_by(thread)):
                    records.messages.remark(
                        records.threads.get(thread.owner_id or thread.id), f"The work has paused: {why}.", ok=False
                    )
            case StateUnreadable(code):
                log.warning("%s could not read the state for message %d: %s", thread.name, message.id, code)
                records.events.add(thread, run.id, "state-unreadable", message=message.id, code=code)
                if message.kind is Kind.REQUEST:
                    records.messages.finish(thread, message, False, f"could not read the current state: {code}")
                else:  # Nobody would learn that it was lost, and the harness has not seen it.
                    records.messages.begin(message, begun=False)

    records.eventually(record)
    return outcome


async def watch_unasked_turn(records: Records, run: Run) -> None:
    """It keeps the thread busy, times out and can be interrupted like any other."""
    if await run.ask(TurnStarted()) is None:
        text = f"A turn that the agent began by itself was cut off: {run.ending}"
        records.eventually(lambda: records.messages.remark(records.threads.get(run.thread.id), text, ok=False))
