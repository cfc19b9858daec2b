"""Turns a sandbox's model request into the one that its provider gets, with the key that the sandbox never has."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from urllib.parse import parse_qsl, urlencode

import h11
import httpx
import msgspec
import trio

from adapters import registry
from adapters.adapter import ANTHROPIC_MESSAGES, OPENAI_COMPLETIONS, OPENAI_RESPONSES
from adapters.protocol.lines import Json
from launcher.config.models import Model
from launcher.gateway.exchange import Exchange, Rejection
from launcher.gateway.models.memory import MAX_BODY_BYTES
from launcher.gateway.models.outline import TooManyParts, Unreadable, read_outline
from launcher.gateway.models.reach import Reach, reach_of
from launcher.gateway.models.usage import Tokens, tier_in

INFERENCE_PATHS = {
    ANTHROPIC_MESSAGES: (b"/v1/messages", b"/v1/messages/count_tokens"),
    OPENAI_COMPLETIONS: (b"/chat/completions",),
    OPENAI_RESPONSES: (b"/responses",),
}
SILENCE_SECONDS = 1200
"""A model may think for a long time. A connection that is silent for longer than this is taken for dead."""
BODY_SECONDS = 60
"""Memory is set aside for a body while it arrives, so a client cannot take for ever over it."""

_PASSED_HEADERS = frozenset(
    b"""
    accept accept-language user-agent http-referer x-title openai-beta
    anthropic-version anthropic-beta anthropic-dangerous-direct-browser-access
    session-id session_id x-session-id x-session-affinity x-client-request-id
    """.split()
)
_PASSED_HEADER_FAMILIES = (b"x-stainless-", *map(str.encode, registry.header_prefixes()))
"""Any other header could choose who is billed, or where a proxy sends the request. Only the config may add one."""
_PASSED_QUERY = ("beta", "api-version")
_USUAL_MAX_TOKENS = 32_000
_PIECE_BYTES = 1 << 18


@dataclass(frozen=True)
class ModelRequest:
    model: Model
    """The model that the request names, which need not be the thread's own."""
    head: h11.Request
    body: bytes
    reach: Reach
    most_tokens: Tokens
    """An estimate of its input, and the most output that it allows."""
    calls: frozenset[str]
    """The ids of the tool calls whose results it holds. Only the Responses API's are read."""
    original_body: bytes | None = None
    """Set if `body` was changed to ask for the usage."""

    @property
    def is_free(self) -> bool:
        return self.head.target.partition(b"?")[0].endswith(b"/count_tokens")

    def as_it_came(self) -> "ModelRequest":
        return replace(self, body=self.original_body or self.body, original_body=None)

    def outbound(self, key: str | None, sent: trio.Event) -> httpx.Request:
        """`sent` is set once all of the body has gone out."""

        async def pieces() -> AsyncIterator[bytes]:
            """TLS would copy a body that came in one piece, and hold up the event loop while it did."""
            for start in range(0, len(self.body), _PIECE_BYTES):
                yield self.body[start : start + _PIECE_BYTES]
            sent.set()

        timeout = httpx.Timeout(SILENCE_SECONDS, connect=15, pool=None).as_dict()
        headers = self._headers(key)
        return httpx.Request("POST", self._url(), headers=headers, content=pieces(), extensions={"timeout": timeout})

    def _url(self) -> str:
        base, _, fixed_query = self.model.provider.base_url.partition("?")
        path, _, query = self.head.target.decode().partition("?")
        passed = set(_PASSED_QUERY) - httpx.QueryParams(fixed_query).keys()
        own_query = urlencode([(name, value) for name, value in parse_qsl(query) if name in passed])
        query = "&".join(filter(None, [fixed_query, own_query]))
        return base.rstrip("/") + path + (f"?{query}" if query else "")

    def _headers(self, key: str | None) -> httpx.Headers:
        provider = self.model.provider
        headers = httpx.Headers([(name, value) for name, value in self.head.headers if _is_passed(name)])
        headers.update({"content-type": "application/json", **provider.headers, "content-length": str(len(self.body))})
        if key is not None:
            usual = "x-api-key" if provider.api == ANTHROPIC_MESSAGES else "bearer"
            auth = "bearer" if self.model.subscription else provider.auth or usual
            headers["authorization" if auth == "bearer" else auth] = f"Bearer {key}" if auth == "bearer" else key
        return headers


def _is_passed(header: bytes) -> bool:
    return header in _PASSED_HEADERS or header.startswith(_PASSED_HEADER_FAMILIES)


def check_head(model: Model, head: h11.Request, key: str | None) -> None:
    if head.method != b"POST" or head.target.partition(b"?")[0] not in INFERENCE_PATHS[model.provider.api]:
        raise Rejection(403, f"Mosaic passes only inference requests to {model.provider_name}.")
    # The gateway adds a subscription's token to nothing. Another account's token would let data out to that account.
    if model.subscription and (b"authorization", f"Bearer {key}".encode()) not in list(head.headers):
        raise Rejection(403, "Mosaic passes on only the requests that carry this thread's own subscription token.")


def announced_size(head: h11.Request) -> int:
    """The most bytes that the body can have. One that is sent in chunks does not say."""
    headers = dict(head.headers)
    size = MAX_BODY_BYTES if b"transfer-encoding" in headers else int(headers.get(b"content-length", 0))
    _check_size(size)
    return size


async def read_body(exchange: Exchange) -> bytes:
    received = bytearray()
    with trio.move_on_after(BODY_SECONDS):
        async for piece in exchange.body():
            received += piece
            _check_size(len(received))
        return bytes(received)
    raise Rejection(408, f"Mosaic waits no more than {BODY_SECONDS} s for a request's body.")


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Rejection(413, f"Mosaic passes on no request over {MAX_BODY_BYTES >> 20} MiB.")


def parse_request(model: Model, head: h11.Request, body: bytes) -> ModelRequest:
    """This takes a while for a large body, so it is not for the event loop."""
    try:
        outline = read_outline(body)
        fields = outline.fields
        if fields.get("background"):
            raise Unreadable("it asks for an answer in the background, whose cost Mosaic would never learn")
        if not isinstance(name := fields.get("model", model.id), str):
            raise Unreadable("its model is not a string")
        request = ModelRequest(
            replace(model, id=name),
            head,
            body,
            reach_of(fields, model.provider.api),
            Tokens(outline.tokens, _most_output(fields), tier=tier_in(fields)),
            _calls_in(fields),
        )
        if model.provider.api == OPENAI_COMPLETIONS and fields.get("stream"):
            return _asking_for_usage(request, fields.get("stream_options"))
        return request
    except Unreadable as problem:
        status = 413 if isinstance(problem, TooManyParts) else 400
        raise Rejection(status, f"Mosaic refused this request, because {problem}.") from None


def _most_output(fields: Json) -> int:
    limits = (fields.get(name) for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"))
    return max((limit for limit in limits if isinstance(limit, int) and 0 < limit < 1 << 30), default=_USUAL_MAX_TOKENS)


def _calls_in(fields: Json) -> frozenset[str]:
    items = fields["input"] if isinstance(fields.get("input"), list) else []
    return frozenset(str(item["call_id"]) for item in items if isinstance(item, dict) and "call_id" in item)


def _asking_for_usage(request: ModelRequest, options: object) -> ModelRequest:
    """Chat Completions streams no usage unless it is asked to."""
    options = options if isinstance(options, dict) else {}
    if options.get("include_usage") is True:
        return request
    try:
        fields = msgspec.json.decode(request.body, type=dict[str, msgspec.Raw])  # The values stay unparsed.
        asking = msgspec.json.encode({**fields, "stream_options": options | {"include_usage": True}})
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"it is not plain JSON ({error})") from None
    return replace(request, body=asking, original_body=request.body)
