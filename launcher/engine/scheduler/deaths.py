"""What is recorded, and who is told, when a thread's run dies or the thread fails."""

from launcher.contract.events import EventKind
from launcher.contract.outcomes import Outcome
from launcher.records import Records
from launcher.records.messages import Message
from launcher.records.threads import Standing


def tell_owner_of_death(records: Records, thread_id: int, why: str, unanswered: Message | None) -> None:
    """An agent that owns the thread is told, unless the result of its own request has just told it."""

    def write() -> None:
        thread = records.threads.get(thread_id)
        if thread.owner_id and not (unanswered and unanswered.sender.id == thread.owner_id):
            text = f"Its sandbox died, and is being restarted: {why}"
            records.messages.remark(thread, text, Outcome.FAILED, wake_owner=True)

    records.eventually(write)


def mark_failed(records: Records, thread_id: int, why: str) -> None:
    """The queued requests fail. The owner is told, unless one of them was its own."""

    def write() -> None:
        thread = records.threads.get(thread_id)
        records.threads.set_standing(thread, Standing.FAILED, why)
        records.events.add(thread, None, EventKind.FAILED, detail=why)
        failed = records.messages.fail_queued_requests(thread, f"the thread failed: {why}")
        if all(message.sender.id != thread.owner_id for message in failed):
            records.messages.remark(thread, f"The thread failed: {why}", Outcome.FAILED, wake_owner=True)

    records.eventually(write)
