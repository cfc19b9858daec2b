"""Passes a sandbox's model requests to its provider, adding the key that the sandbox never has."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import h11
import httpx
import trio

from adapters.adapter import ANTHROPIC_MESSAGES, OPENAI_COMPLETIONS, OPENAI_RESPONSES
from launcher.gateway.exchange import Exchange, Headers, Rejection, end_to_end
from launcher.gateway.outbound import http_client

INFERENCE_PATHS = {
    ANTHROPIC_MESSAGES: (b"/v1/messages", b"/v1/messages/count_tokens"),
    OPENAI_COMPLETIONS: (b"/chat/completions",),
    OPENAI_RESPONSES: (b"/responses",),
}

_NOT_PASSED_UP = (b"host", b"authorization", b"x-api-key", b"cookie", b"accept-encoding", b"expect")
_NOT_PASSED_DOWN = (b"set-cookie", b"content-length", b"content-encoding")
_ERROR_BYTES = 1 << 16


@dataclass(frozen=True)
class Route:
    provider: str
    api: str
    base_url: str
    key: str | None = field(repr=False)


class Providers:
    """The connections to all providers, shared by all runs."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._client: httpx.AsyncClient | None = None

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    async def forward(self, route: Route, request: h11.Request, exchange: Exchange) -> None:
        if request.method != b"POST" or request.target.partition(b"?")[0] not in INFERENCE_PATHS[route.api]:
            raise Rejection(403, f"Mosaic passes only inference requests to {route.provider}.")
        try:
            outbound = httpx.Request(
                "POST",
                route.base_url.rstrip("/") + request.target.decode(),
                headers=end_to_end(request.headers, _NOT_PASSED_UP) + _credentials(route),
                content=exchange.body(),
                # The turn's own timeout bounds the rest: a model may think for a long time.
                extensions={"timeout": httpx.Timeout(None, connect=15).as_dict()},
            )
            self._client = self._client or http_client(self._environment, limits=httpx.Limits(max_connections=None))
            response = await self._client.send(outbound, stream=True)
            try:
                await _relay(route, response, exchange)
            finally:
                with trio.CancelScope(shield=True):
                    await response.aclose()
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            cause = _without_key(route, _cause(error).encode()).decode()
            raise Rejection(502, f"Mosaic could not reach the provider {route.provider}: {cause}") from None


async def _relay(route: Route, response: httpx.Response, exchange: Exchange) -> None:
    headers = [(name, _without_key(route, value)) for name, value in response.headers.raw]
    headers = end_to_end(headers, _NOT_PASSED_DOWN)
    if response.status_code in (401, 403):  # Claude Code would try the same key again.
        headers = [*end_to_end(headers, [b"x-should-retry"]), (b"x-should-retry", b"false")]
    await exchange.begin(response.status_code, headers)
    error = b""
    async for chunk in response.aiter_bytes():
        if response.is_success:
            await exchange.write(chunk)
        elif len(error := error + chunk) > _ERROR_BYTES:
            break
    if error:  # Providers quote a key that they reject.
        await exchange.write(_without_key(route, error))
    await exchange.end()


def _cause(error: BaseException) -> str:
    """A refused certificate arrives wrapped in errors that have no text of their own."""
    inner = error.__cause__ or error.__context__
    return str(error) or (_cause(inner) if inner else type(error).__name__)


def _credentials(route: Route) -> Headers:
    if route.key is None:
        return []
    if route.api == ANTHROPIC_MESSAGES:
        return [(b"x-api-key", route.key.encode())]
    return [(b"authorization", b"Bearer " + route.key.encode())]


def _without_key(route: Route, data: bytes) -> bytes:
    return data.replace(route.key.encode(), b"[the key]") if route.key else data
