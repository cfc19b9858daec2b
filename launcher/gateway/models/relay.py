"""Passes a provider's response on to the sandbox, and meters it on the way."""

import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx
import trio

from adapters.protocol.lines import LineSplitter
from launcher.gateway.egress.outbound import cause_of
from launcher.gateway.egress.proxy_settings import MalformedProxy
from launcher.gateway.exchange import Exchange, Headers, end_to_end
from launcher.gateway.models.errors import Prospect, Trouble, trouble_in_stream
from launcher.gateway.models.memory import MAX_BODY_BYTES
from launcher.gateway.models.request_line import Attempt
from launcher.gateway.models.requests import ModelRequest
from launcher.gateway.models.sender import Sender
from launcher.gateway.models.usage import AnswerReader
from launcher.system import clock

ERROR_BYTES = 1 << 16

_NOT_PASSED_DOWN = (b"set-cookie", b"content-length", b"content-encoding")
_ENDED_EARLY = Trouble(Prospect.PASSING, "its answer ended before it was whole")

_Piece = tuple[bytes, Trouble | None, bool]
"""Some bytes of an answer, the trouble that it has shown so far, and whether the answer ends with them."""


class Relay:
    def __init__(self, request: ModelRequest, response: httpx.Response, key: str | None, exchange: Exchange) -> None:
        self._request = request
        self._response = response
        self._key = key
        self._exchange = exchange
        self._reader = AnswerReader(request.model.provider.api)
        self._is_recorded = False

    async def error_body(self) -> bytes:
        body = b""
        async for chunk in self._response.aiter_bytes():
            if len(body := body + chunk) > ERROR_BYTES:
                break
        if proxy := self._response.extensions.get("host_proxy"):
            body = proxy.without_login(body.decode("latin-1")).encode("latin-1")
        return without_key(body, self._key)

    async def pass_on_error(self, body: bytes, *, final: bool) -> None:
        """With `final`, a header tells the harness not to try again."""
        headers = self._headers()
        if final:
            headers = [*end_to_end(headers, [b"x-should-retry"]), (b"x-should-retry", b"false")]
        await self._exchange.begin(self._response.status_code, headers)
        await self._exchange.write(body)
        await self._exchange.end()

    async def pass_on_answer(self, sender: Sender, attempt: Attempt) -> Trouble | None:
        """Returns the trouble if the answer begins with one that may pass. The sandbox was then sent nothing."""
        try:
            async with aclosing(self._pieces()) as pieces:
                async for piece, trouble, is_last in pieces:
                    if trouble and trouble.prospect is Prospect.PASSING and not attempt.was_answered:
                        return trouble
                    if not attempt.was_answered:
                        sender.answering(attempt.answered())
                        await self._exchange.begin(self._response.status_code, self._headers())
                    while self._reader.calls:  # This is known before the harness can run the tool.
                        sender.called(self._reader.calls.pop())
                    if is_last:  # The cost is on record before the harness can send its next request.
                        self._record(sender, attempt, trouble)
                    await self._exchange.write(without_key(piece, self._key) if self._reader.error else piece)
            await self._exchange.end()
        except httpx.HTTPError as error:
            if not attempt.was_answered:
                raise
            self._record(sender, attempt, connection_trouble(error, self._key))
            await self._exchange.stream.aclose()  # The harness must not take half an answer for a whole one.
        except trio.Cancelled:
            self._reader.has_begun = True  # The provider has accepted the request, and bills it though the client left.
            raise
        finally:
            self._record(sender, attempt, None, whole=False)
        return None

    async def _pieces(self) -> AsyncGenerator[_Piece, None]:
        """Each piece of a stream goes on as it comes, except that nothing does before the first event."""
        reader, lines, chunks = self._reader, LineSplitter(MAX_BODY_BYTES), self._response.aiter_bytes()
        chunk, unsent = await anext(chunks, b""), b""
        if not self._is_stream(chunk):
            body = b"".join([chunk, *[rest async for rest in chunks]])
            reader.read_whole(body)
            yield body, self._trouble(), True
            return
        while chunk:
            unsent += self._read_events(chunk, lines)
            if reader.has_begun or len(unsent) > ERROR_BYTES:
                yield unsent, self._trouble(), reader.is_over
                unsent = b""
            chunk = await anext(chunks, b"")
        unsent += self._read_events(b"\n", lines).rstrip()  # The last line may have had no end.
        yield unsent, self._trouble() if reader.is_over or reader.seems_whole else _ENDED_EARLY, True

    def _is_stream(self, beginning: bytes) -> bool:
        """Some servers do not label their streams."""
        is_labelled = "event-stream" in self._response.headers.get("content-type", "")
        return is_labelled or beginning.lstrip().startswith((b"data:", b"event:", b":"))

    def _read_events(self, chunk: bytes, lines: LineSplitter) -> bytes:
        """Returns what to pass on. A client that did not ask for the usage may not expect it, and does not get it."""
        kept = [line for line in filter(None, lines.feed(chunk)) if not self._reader.read_line(line)]
        return b"".join(line + b"\n\n" for line in kept) if self._request.original_body else chunk

    def _trouble(self) -> Trouble | None:
        if not (error := self._reader.error):
            return None
        message = without_key(str(error.get("message")).encode(errors="replace"), self._key).decode()
        return trouble_in_stream(error | {"message": message}, clock.wall_time())

    def _record(self, sender: Sender, attempt: Attempt, trouble: Trouble | None, whole: bool = True) -> None:
        if self._is_recorded:
            return
        self._is_recorded = True
        if trouble and trouble.prospect is Prospect.PASSING:
            attempt.failed(trouble)
        request = self._request
        if not request.is_free and (tokens := self._reader.tokens(request.most_tokens)):
            sender.charge(tokens, request.model, self._reader.model)
        sender.answered(whole and not trouble and not request.is_free, trouble)

    def _headers(self) -> Headers:
        headers = [(name, without_key(value, self._key)) for name, value in self._response.headers.raw]
        return end_to_end(headers, _NOT_PASSED_DOWN)


def connection_trouble(error: BaseException, key: str | None) -> Trouble:
    """A refused certificate or a malformed setting does not mend itself, as a connection may."""
    causes = [error]
    while inner := causes[-1].__cause__ or causes[-1].__context__:
        causes.append(inner)
    lasting = (
        ssl.SSLCertVerificationError,
        MalformedProxy,
        httpx.InvalidURL,
        httpx.UnsupportedProtocol,
        httpx.LocalProtocolError,
    )
    prospect = Prospect.DENIED if any(isinstance(cause, lasting) for cause in causes) else Prospect.PASSING
    return Trouble(prospect, without_key(cause_of(error).encode(errors="replace"), key).decode())


def without_key(data: bytes, key: str | None) -> bytes:
    """Providers quote a key that they reject."""
    return data.replace(key.encode(), b"[the key]") if key else data
