"""The server-sent events that keep a page current. They say what has changed, and the page then fetches itself anew.

| event | data |
|---|---|
| `changed` | the event log's `cursor`, and the names of the `threads` that have changed, or null for anything |
| `text` | a piece of what the page's thread is writing, with its `turn` and its `step` |
| `text_withdrawn` | the `turn` and the `step` whose text is void |
| `away` | the `message` of why the supervisor does not answer. The next `changed` shows that it is back |
"""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

import trio
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from launcher.client import Refusal
from launcher.contract.refusal import NotFound, Unavailable
from launcher.web.instance import Instance

RETRY_SECONDS = 0.5
QUIET_SECONDS = 20
"""A comment is sent this often, so that no proxy takes the stream for dead."""


async def stream(request: Request) -> Response:
    after = request.headers.get("last-event-id") or request.query_params.get("after", "")
    cursor = int(after) if after.isdecimal() and len(after) < 19 else 0
    return _Stream(Instance.of(request), cursor, request.query_params.get("thread"))


class _Stream(Response):
    def __init__(self, instance: Instance, cursor: int, thread: str | None) -> None:
        self._instance = instance
        self._cursor = cursor
        self._thread = thread
        self._outgoing, self._events = trio.open_memory_channel[str](100)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = [(b"content-type", b"text/event-stream"), (b"x-accel-buffering", b"no")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        async with self._events, trio.open_nursery() as nursery:
            nursery.start_soon(self._follow_supervisors)
            nursery.start_soon(self._pass_on, send)
            while (await receive())["type"] != "http.disconnect":
                pass
            nursery.cancel_scope.cancel()

    async def _pass_on(self, send: Send) -> None:
        event = "retry: 1000\n\n"
        while True:
            await send({"type": "http.response.body", "body": event.encode(), "more_body": True})
            event = ":\n\n"
            with trio.move_on_after(QUIET_SECONDS):
                event = await self._events.receive()

    async def _follow_supervisors(self) -> None:
        while True:
            try:
                async with self._streaming_text():
                    await self._listen("event.follow", {"after": self._cursor}, self._changed)
            except* Refusal as refusals:
                await self._outgoing.send(_event("away", {"message": str(refusals.exceptions[0])}))
            await trio.sleep(RETRY_SECONDS)

    @asynccontextmanager
    async def _streaming_text(self) -> AsyncIterator[None]:
        async def watch() -> None:
            with suppress(
                NotFound, Unavailable
            ):  # The thread is gone, or the supervisor is. Either shows as another event.
                await self._listen("watch", {"thread": self._thread}, self._said)

        async with trio.open_nursery() as nursery:
            if self._thread:
                nursery.start_soon(watch)
            yield

    def _changed(self, method: str, params: dict[str, Any]) -> str | None:
        self._cursor = params.get("cursor", self._cursor)
        return f"id: {self._cursor}\n{_event(method, params)}" if method == "changed" else None

    def _said(self, method: str, params: dict[str, Any]) -> str | None:
        return _event(method, params) if method in ("text", "text_withdrawn") else None

    async def _listen(self, verb: str, params: dict[str, Any], as_event: Callable[..., str | None]) -> None:
        """Ends only by a refusal. The call is not repeated after a restart, because the page is to say so."""
        token = trio.lowlevel.current_trio_token()

        def hear(method: str, details: dict[str, Any]) -> None:
            if event := as_event(method, details):
                trio.from_thread.run(self._outgoing.send, event, trio_token=token)

        await self._instance.run(lambda client: client.connection.call(verb, params, hear))


def _event(name: str, data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
