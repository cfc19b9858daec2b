"""The client's methods for reading a thread from its end."""

from __future__ import annotations

from launcher.client.base import BaseClient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


class ConversationCalls(BaseClient):
    def conversation(self, thread: str, *, before: int | None = None, since: int | None = None) -> views.Conversation:
        """The last messages, with their turns and the queue. Its `earlier` is the `before` of the page before it."""
        page: views.Conversation = self.call("conversation.get", thread=thread, before=before, since=since)
        return page

    def message(self, thread: str, message: int) -> views.LogRow:
        row: views.LogRow = self.call("message.get", thread=thread, message=message)
        return row

    def mark_seen(self, messages: list[int]) -> None:
        self.call("message.seen", messages=messages)

    def turn_calls(
        self, thread: str, turn: int, *, skip: int = 0, count: int | None = None, with_text: bool = False
    ) -> views.TurnCalls:
        calls: views.TurnCalls = self.call(
            "turn.calls", thread=thread, turn=turn, skip=skip, count=count, withText=with_text
        )
        return calls

    def latest_events(self, thread: str, *, before: int | None = None, count: int | None = None) -> list[views.Event]:
        """Newest first."""
        return list(self.call("event.latest", thread=thread, before=before, count=count))
