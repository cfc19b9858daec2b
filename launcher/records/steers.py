"""Steers are requests that go into a turn which is under way. Their state is kept in their rows of the queue.

A steer first *joins* the turn's message, on disk, and only then is it given to the harness. From there on it gets
whatever result that message gets. It returns to the queue only if the harness ends the turn without having heard it,
so it can never reach the model twice.
"""

from launcher.contract.outcomes import Outcome
from launcher.records.messages import Message, Messages
from launcher.records.storage.database import Database
from launcher.records.threads import Thread


class Steers:
    def __init__(self, database: Database, messages: Messages) -> None:
        self._database = database
        self._messages = messages

    def join_next(self, thread: Thread, leader: int) -> Message | None:
        """Join the oldest urgent request to the message whose turn is under way, and return it.

        One whose own turn was set aside, as for a question, is left alone, because the model has had it.
        """
        query = "SELECT min(message_id) FROM unread WHERE recipient_id = ? AND urgent AND joins IS NULL"
        if not (steer := self._database.value(f"{query} AND continues IS NULL AND message_id != ?", thread.id, leader)):
            return None
        with self._database.transaction():
            self._database.change("UPDATE unread SET joins = ? WHERE message_id = ?", leader, steer)
        return self._messages.get(steer)

    def leader_of(self, steer: Message) -> int | None:
        leader: int | None = self._database.value("SELECT joins FROM unread WHERE message_id = ?", steer.id)
        return leader

    def mark_heard(self, steer: int) -> None:
        self._database.change("UPDATE unread SET heard = 1 WHERE message_id = ?", steer)

    def withdraw(self, steer: Message) -> None:
        """If the turn ends without having heard this steer, it gets no turn of its own."""
        with self._database.transaction():
            self._database.change("UPDATE unread SET urgent = 0 WHERE message_id = ?", steer.id)

    def release_unheard(self, thread: Thread, leader: int) -> None:
        """The harness has ended the turn and dropped the steers that it had not heard, so they are queued again."""
        query = "SELECT message_id, urgent FROM unread WHERE recipient_id = ? AND joins = ? AND NOT heard"
        for steer, is_wanted in self._database.rows(query, thread.id, leader):
            if is_wanted and thread.active:
                self._database.change("UPDATE unread SET joins = NULL WHERE message_id = ?", steer)
            else:  # It was taken back, or its thread was stopped and so keeps no requests.
                why = "interrupted before it began"
                self._messages.answer(thread, self._messages.get(steer), Outcome.INTERRUPTED, why)

    def fail_unheard(self, thread: Thread, leader: int | None) -> None:
        """The harness went before it could say what became of these steers, though their turn may go on later."""
        query = "SELECT message_id FROM unread WHERE recipient_id = ? AND joins = ? AND NOT heard"
        why = "its sandbox had to end, and the agent may not have heard this message. Send it again."
        for (steer,) in self._database.rows(query, thread.id, leader):
            self._messages.answer(thread, self._messages.get(steer), Outcome.FAILED, why)
