"""Sends a sandbox's model request to its provider, again and again if need be.

While a provider has trouble that will pass, the request is held before the first byte of its response. So the harness
sees only a slow answer, and the provider's real status can still be passed on in the end.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

import httpx
import trio

from launcher.gateway.egress.outbound import http_client
from launcher.gateway.exchange import Exchange, Rejection
from launcher.gateway.models.errors import Prospect, Trouble, trouble_in_response
from launcher.gateway.models.memory import MAX_BYTES_OF_ALL_RUNS, RequestMemory
from launcher.gateway.models.pause import LONGEST_BACKOFF
from launcher.gateway.models.prices import load_price_list
from launcher.gateway.models.relay import Relay, connection_trouble
from launcher.gateway.models.request_line import LOOK_SECONDS, Attempt, RequestLine
from launcher.gateway.models.requests import ModelRequest
from launcher.gateway.models.sender import Sender
from launcher.system import clock
from launcher.system.clock import backoff

_NETWORK_SETTINGS = ("_PROXY", "_CA_BUNDLE", "_CA_CERTS")
_LIMITS = httpx.Limits(max_connections=None, keepalive_expiry=30)
"""An idle connection outlasts most tool calls, and is given up before a load balancer would drop it."""


class Providers:
    """The connections to all providers, and the line of each. All runs share them."""

    def __init__(self, environment: Callable[[], Mapping[str, str]]) -> None:
        self.memory = RequestMemory(MAX_BYTES_OF_ALL_RUNS)
        self.parsers = trio.CapacityLimiter(2)
        """Parsing takes memory beyond the body's own, so only this many requests are parsed at a time."""
        self._lines: defaultdict[tuple[str, str], RequestLine] = defaultdict(RequestLine)
        """By provider and account, since a subscription has limits of its own."""
        self._environment = environment
        self._clients: dict[frozenset[tuple[str, str]], httpx.AsyncClient] = {}

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    def lift_pause(self, provider: str) -> None:
        for (name, _), line in self._lines.items():
            if name == provider:
                line.lift()

    async def forward(self, request: ModelRequest, sender: Sender, exchange: Exchange) -> None:
        await load_price_list()
        if not request.is_free:
            sender.has_results_of(request.calls)
            await sender.park_if_wanted()
        line = self._lines[request.model.provider_name, request.model.key.whose]
        with sender.in_flight():
            await _Delivery(self._client, line, request, sender, exchange).run()

    def _client(self) -> httpx.AsyncClient:
        """A reload that changes a proxy or an authority makes a new client. Answers under way keep the old one."""
        environment = self._environment()
        settings = frozenset(item for item in environment.items() if item[0].upper().endswith(_NETWORK_SETTINGS))
        if settings not in self._clients:
            self._clients[settings] = http_client(environment, limits=_LIMITS)
        return self._clients[settings]


@dataclass
class _Delivery:
    client: Callable[[], httpx.AsyncClient]
    line: RequestLine
    request: ModelRequest
    sender: Sender
    exchange: Exchange
    failures: int = 0
    trouble: Trouble | None = None
    """What this request last met, if that may pass."""
    not_before: float = 0
    """A request also backs off by itself, so that one which always fails does not keep pausing all the others."""
    key_was_renewed: bool = False

    async def run(self) -> None:
        while True:
            async with AsyncExitStack() as cleanup:
                with self.sender.held():
                    self._still_waiting()
                    while (remaining := self.not_before - clock.wall_time()) > 0:
                        await trio.sleep(min(remaining, LOOK_SECONDS))
                        self._still_waiting()
                    model = self.request.model
                    if not self.request.is_free:
                        await cleanup.enter_async_context(self.sender.within_budget(self.request.most_tokens, model))
                    most = model.provider.max_concurrent
                    attempt = await cleanup.enter_async_context(self.line.attempt(most, self._still_waiting))
                self._check_may_spend()
                began = trio.current_time()
                if await self._try(attempt, cleanup):
                    return
                self.sender.lost(trio.current_time() - began)

    def _check_may_spend(self) -> None:
        if not self.request.is_free:
            self.sender.check_may_spend(self.request.model)

    def _still_waiting(self) -> None:
        pause = self.line.pause
        until = max(pause.until, self.not_before)
        if (trouble := pause.trouble or self.trouble) and until > clock.wall_time():
            self._check_may_spend()
            self.sender.waits(trouble, until)

    async def _try(self, attempt: Attempt, cleanup: AsyncExitStack) -> bool:
        """Returns whether the sandbox has had its response."""
        key = self.sender.key
        try:
            response = await self._send(key)
            cleanup.push_async_callback(_close, response)
            relay = Relay(self.request, response, key, self.exchange)
            if not response.is_success:
                return await self._take_error(response, relay, key, attempt)
            if not (trouble := await relay.pass_on_answer(self.sender, attempt)):
                return True
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            trouble = connection_trouble(error, key)
        if self._will_wait(trouble, attempt):
            return False
        raise Rejection(502, f"Mosaic could not reach the provider {self.request.model.provider_name}: {trouble.words}")

    async def _send(self, key: str | None) -> httpx.Response:
        request, sent = self.request, trio.Event()
        try:
            return await self.client().send(request.outbound(key, sent), stream=True)
        except trio.Cancelled:
            if sent.is_set() and not request.is_free:  # The provider reads it, and bills that, though the client left.
                self.sender.charge(replace(request.most_tokens, output=0, is_estimate=True), request.model)
            raise

    async def _take_error(self, response: httpx.Response, relay: Relay, key: str | None, attempt: Attempt) -> bool:
        status, body = response.status_code, await relay.error_body()
        if status == 401 and not self.key_was_renewed:
            self.key_was_renewed = True
            if await self.sender.renew_key(key):
                return False
        if self.request.original_body and status in (400, 422) and b"stream_options" in body:
            self.request = self.request.as_it_came()  # This provider cannot be asked for the usage.
            return False
        trouble = trouble_in_response(status, response.headers, body, clock.wall_time())
        if trouble and self._will_wait(trouble, attempt):
            return False
        await relay.pass_on_error(body, final=trouble is not None)
        return True

    def _will_wait(self, trouble: Trouble, attempt: Attempt) -> bool:
        if trouble.prospect is not Prospect.PASSING or not self.sender.can_outwait(trouble):
            self.sender.gives_up(trouble)
            return False
        attempt.failed(trouble)
        # A key that was renewed before a long wait may have expired again by its end.
        self.trouble, self.failures, self.key_was_renewed = trouble, self.failures + 1, False
        seconds = backoff(self.failures, longest=LONGEST_BACKOFF, chance=random.random())
        self.not_before = 0 if trouble.resets_at else clock.wall_time() + seconds
        return True


async def _close(response: httpx.Response) -> None:
    with trio.CancelScope(shield=True):
        await response.aclose()
