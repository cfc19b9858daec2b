"""The client's methods on messages."""

from __future__ import annotations

import binascii
from collections.abc import Iterator, Sequence

from launcher.client.base import BaseClient, new_key
from launcher.client.connection import Listener
from launcher.contract.refusal import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from launcher.client import views

Files = Sequence[tuple[str, bytes]]
"""The files that go with a message: the name and the content of each."""


class MessageCalls(BaseClient):
    def send(self, thread: str, text: str, *, key: str | None = None, files: Files = ()) -> int:
        """Queue a message and return its id, by which time it is on disk. A repeat with one `key` adds none."""
        params = {"thread": thread, "text": text, "key": key or new_key(), "files": encoded(files)}
        return int(self._call_until_answered("message.send", None, params)["message"])

    def steer(self, thread: str, text: str, *, key: str | None = None, files: Files = ()) -> views.Accepted:
        """As `send`, but into the turn under way. If it only went to the front of the queue, `note` says why."""
        params = {"thread": thread, "text": text, "key": key or new_key(), "files": encoded(files), "now": True}
        accepted: views.Accepted = self._call_until_answered("message.send", None, params)
        return accepted

    def ask(
        self, thread: str, text: str, listener: Listener | None = None, *, now: bool = False, files: Files = ()
    ) -> views.Result:
        """Send a message and wait for its result. `listener` hears `accepted`, then `text` and `tool`."""
        accepted: list[int] = []

        def listen(method: str, params: dict[str, Any]) -> None:
            if method == "accepted":
                accepted.append(params["message"])
            if listener:
                listener(method, params)

        params = {"thread": thread, "text": text, "key": new_key(), "wait": True}
        params |= {"now": now or None, "files": encoded(files)}
        while not accepted:
            try:
                result: views.Result = self.call("message.send", listen, **params)
                return result
            except Refusal as refusal:
                if not (accepted or self._autostart):
                    raise
                self._outlast(refusal, listener)
        return self.wait(accepted[0], listener)

    def wait(self, message: int, listener: Listener | None = None) -> views.Result:
        """The message's result, now or when it comes, across restarts of the supervisor."""
        while True:
            try:
                result: views.Result = self.call("message.wait", listener, message=message)
                return result
            except Refusal as refusal:
                self._outlast(refusal, listener)

    def cancel(self, message: int) -> views.Result:
        """Take a message off the queue, or interrupt its turn."""
        result: views.Result = self.call("message.cancel", message=message)
        return result

    def log(self, thread: str, *, follow: bool = False, mark_seen: bool = False) -> Iterator[views.LogRow]:
        return self._pages("message.list", thread=thread, wait=follow, markSeen=mark_seen)

    def tool_calls(self, thread: str, *, after: int = 0) -> Iterator[views.ToolCall]:
        return self._pages("tool_call.list", after=after, thread=thread)

    def log_with_tools(
        self, thread: str, *, follow: bool = False, mark_seen: bool = False
    ) -> Iterator[views.LogRow | views.Step]:
        """Messages, tool calls and the text between them, in order. With `follow`, a step comes once it is over."""
        from heapq import merge
        from itertools import takewhile

        after = after_call = 0
        while True:
            # Messages are read first, so that every call that led to an answer is among the calls.
            rows = list(self._pages("message.list", after=after, thread=thread, markSeen=mark_seen))
            found = self._pages("tool_call.list", after=after_call, thread=thread, withText=True)
            calls = list(takewhile(lambda call: not follow or call["state"] != "running", found))
            # Within one millisecond, a request comes before a call, and a result after it.
            yield from merge(rows, calls, key=lambda row: (row["at"], {"REQUEST": 0, "RESULT": 2}.get(row["class"], 1)))
            if not follow:
                return
            after, after_call = rows[-1]["id"] if rows else after, calls[-1]["id"] if calls else after_call
            self.call("log.wait", thread=thread, after=after, afterCall=after_call, withText=True)

    def answer(
        self, thread: str, text: str, *, question: int | None = None, listener: Listener | None = None
    ) -> views.Thread:
        """Answer the thread's open question. If it has several, `question` is the id of one."""
        answered: views.Thread = self.call("question.answer", listener, thread=thread, text=text, question=question)
        return answered

    def inbox(self) -> Iterator[views.LogRow]:
        """What no human has seen. From here on it counts as seen."""
        last = 0
        while page := [row for row in self.call("message.inbox") if row["id"] > last]:
            yield from page
            last = page[-1]["id"]


def encoded(files: Files) -> list[dict[str, str]] | None:
    return [{"name": name, "data": binascii.b2a_base64(data, newline=False).decode()} for name, data in files] or None
