"""The server's side of an HTTP/1.1 connection from a sandbox."""

import json
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import h11
import trio

Headers = list[tuple[bytes, bytes]]

HEAD_SECONDS = 120
"""For a request's head to arrive, and so also how long an idle connection is kept."""

_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding upgrade".split()
)


class Rejection(Exception):
    """An error response, worded for the agent that will read it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def end_to_end(headers: Iterable[tuple[bytes, bytes]], without: Iterable[bytes] = ()) -> Headers:
    dropped = _HOP_BY_HOP.union(without)
    return [(name, value) for name, value in headers if name.lower() not in dropped]


class Exchange:
    def __init__(self, stream: trio.abc.HalfCloseableStream) -> None:
        self.stream = stream
        self._http = h11.Connection(h11.SERVER)
        self._head_only = False
        self._body_read = trio.Event()

    async def next_request(self) -> h11.Request | None:
        """None when the connection is over."""
        if self._http.states == {h11.CLIENT: h11.DONE, h11.SERVER: h11.DONE}:
            self._http.start_next_cycle()
        if self._http.our_state is not h11.IDLE:
            return None
        self._head_only, self._body_read = False, trio.Event()
        with trio.move_on_after(HEAD_SECONDS):
            if isinstance(request := await self._next_event(), h11.Request):
                self._head_only = request.method == b"HEAD"
                return request
        return None

    def unread(self) -> bytes:
        """What has arrived after the request's head."""
        return self._http.trailing_data[0]

    async def body(self) -> AsyncIterator[bytes]:
        if self._http.they_are_waiting_for_100_continue:
            await self._send(h11.InformationalResponse(status_code=100, headers=[]))
        while isinstance(event := await self._next_event(), h11.Data):
            yield bytes(event.data)
        self._body_read.set()

    @asynccontextmanager
    async def while_client_waits(self) -> AsyncIterator[None]:
        """Cancels the block if the client leaves once its request is read, so that nobody pays in vain."""

        async def watch() -> None:
            await self._body_read.wait()  # Only one task may read the stream at a time.
            if data := await self.stream.receive_some():
                self._http.receive_data(bytes(data))
            else:
                nursery.cancel_scope.cancel()

        async with trio.open_nursery() as nursery:
            nursery.start_soon(watch)
            yield
            nursery.cancel_scope.cancel()

    async def begin(self, status: int, headers: Headers, reason: bytes = b"") -> None:
        await self._send(h11.Response(status_code=status, headers=headers, reason=reason))

    async def write(self, data: bytes) -> None:
        if not self._head_only:
            await self._send(h11.Data(data))

    async def end(self) -> None:
        await self._send(h11.EndOfMessage())

    async def reject(self, rejection: Rejection) -> None:
        """Answer in the shape of a provider's error, which harnesses show. Too late once an answer has begun."""
        if self._http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        body = json.dumps({"type": "error", "error": {"type": "mosaic_gateway", "message": str(rejection)}}) + "\n"
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        # Of a refused CONNECT, clients show at most this line.
        reason = str(rejection) if str(rejection).isascii() and str(rejection).isprintable() else "Refused"
        await self.begin(rejection.status, [*headers, (b"connection", b"close")], reason.encode())
        await self.write(body.encode())
        await self.end()
        # Closing with the request unread would reset the connection, and the answer could be lost.
        with trio.move_on_after(1):
            while await self.stream.receive_some():
                pass

    async def _next_event(self) -> object:
        try:
            while (event := self._http.next_event()) is h11.NEED_DATA:
                self._http.receive_data(bytes(await self.stream.receive_some()))
        except h11.RemoteProtocolError as error:
            raise Rejection(error.error_status_hint, f"Not a valid HTTP request: {str(error)[:200]}") from None
        return event

    async def _send(self, event: h11.Event) -> None:
        await self.stream.send_all(self._http.send(event) or b"")
