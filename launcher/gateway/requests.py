"""Turns a sandbox's model request into the one that its provider gets, with the key that the sandbox never has."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace

import h11
import httpx
import msgspec

from adapters.adapter import ANTHROPIC_MESSAGES, OPENAI_COMPLETIONS, OPENAI_RESPONSES
from launcher.config.models import Model
from launcher.gateway.exchange import Exchange, Rejection, end_to_end

INFERENCE_PATHS = {
    ANTHROPIC_MESSAGES: (b"/v1/messages", b"/v1/messages/count_tokens"),
    OPENAI_COMPLETIONS: (b"/chat/completions",),
    OPENAI_RESPONSES: (b"/responses",),
}
MAX_BODY_BYTES = 64 << 20
"""A request is kept in memory, so that it can be sent again."""
SILENCE_SECONDS = 1200
"""A model may think for a long time. A connection that is silent for longer than this is taken for dead."""

_KEY_HEADERS = (b"authorization", b"x-api-key", b"api-key")
_NOT_PASSED_UP = (b"host", b"cookie", b"accept-encoding", b"expect", b"content-length", *_KEY_HEADERS)


class _Fields(msgspec.Struct):
    model: str | None = None
    stream: bool | None = None
    stream_options: dict[str, object] | None = None


@dataclass(frozen=True)
class ModelRequest:
    model: Model
    """The model that the request names, which need not be the thread's own."""
    head: h11.Request
    body: bytes
    original_body: bytes | None = None
    """Set if `body` was changed to ask for the usage."""

    @property
    def is_free(self) -> bool:
        return self.head.target.partition(b"?")[0].endswith(b"/count_tokens")

    def as_it_came(self) -> "ModelRequest":
        return replace(self, body=self.original_body or self.body, original_body=None)

    def outbound(self, key: str | None) -> httpx.Request:
        provider = self.model.provider
        base, _, fixed_query = provider.base_url.partition("?")
        path, _, query = self.head.target.decode().partition("?")
        fixed_names = httpx.QueryParams(fixed_query).keys()
        own_query = [part for part in query.split("&") if part.partition("=")[0] not in fixed_names]
        query = "&".join(filter(None, [fixed_query, *own_query]))
        headers = httpx.Headers(end_to_end(self.head.headers, _NOT_PASSED_UP))
        headers.update(provider.headers)
        if key is not None:
            auth = provider.auth or ("x-api-key" if provider.api == ANTHROPIC_MESSAGES else "bearer")
            headers["authorization" if auth == "bearer" else auth] = f"Bearer {key}" if auth == "bearer" else key
        timeout = httpx.Timeout(SILENCE_SECONDS, connect=15, pool=None).as_dict()
        url = base.rstrip("/") + path + (f"?{query}" if query else "")
        return httpx.Request("POST", url, headers=headers, content=self.body, extensions={"timeout": timeout})


def check_is_inference(model: Model, head: h11.Request) -> None:
    if head.method != b"POST" or head.target.partition(b"?")[0] not in INFERENCE_PATHS[model.provider.api]:
        raise Rejection(403, f"Mosaic passes only inference requests to {model.provider_name}.")


async def read_request(model: Model, head: h11.Request, exchange: Exchange) -> ModelRequest:
    received = bytearray()
    async for piece in exchange.body():
        received += piece
        if len(received) > MAX_BODY_BYTES:
            raise Rejection(413, f"Mosaic passes on no request over {MAX_BODY_BYTES >> 20} MiB.")
    request = ModelRequest(model, head, bytes(received))
    with suppress(ValueError, RecursionError):  # The provider will say what is wrong with it.
        fields = msgspec.json.decode(request.body, type=_Fields)
        request = replace(request, model=replace(model, id=fields.model or model.id))
        options = fields.stream_options or {}
        # This API streams no usage unless it is asked to.
        if model.provider.api == OPENAI_COMPLETIONS and fields.stream and options.get("include_usage") is not True:
            asking = json.loads(request.body) | {"stream_options": options | {"include_usage": True}}
            request = replace(request, body=json.dumps(asking).encode(), original_body=request.body)
    return request
