"""Accepts a sandbox's connections and decides where each request may go."""

import logging
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

import h11
import trio

from launcher.config.hosts import is_allowed
from launcher.gateway.egress.proxy import Proxy
from launcher.gateway.exchange import Exchange, Rejection
from launcher.gateway.models.forward import Providers
from launcher.gateway.models.memory import MAX_BYTES_OF_ONE_RUN, RequestMemory
from launcher.gateway.models.requests import ModelRequest, announced_size, check_head, parse_request, read_body
from launcher.gateway.models.sender import Sender

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
"""For each listener. More wait in its backlog, where they cost the supervisor nothing."""

MAX_MODEL_REQUESTS = 16
"""A run may have this many under way, if they are small. More wait for their turn."""
_REPORTED_AT_ONCE = 10


@dataclass(frozen=True)
class Route:
    """The run whose model requests these are, and its share of the gateway."""

    sender: Sender
    places: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(MAX_MODEL_REQUESTS))
    memory: RequestMemory = field(default_factory=lambda: RequestMemory(MAX_BYTES_OF_ONE_RUN))
    """The run's share, so that one sandbox cannot take the memory of all."""


@dataclass(frozen=True)
class Gateway:
    providers: Providers
    route: Route | None
    proxy: Proxy

    async def handle(self, stream: trio.abc.HalfCloseableStream) -> None:
        exchange = Exchange(stream)
        try:
            while request := await exchange.next_request():
                if not request.target.startswith(b"/"):
                    await self.proxy.serve(request, exchange)
                    break
                if self.route is None:
                    raise Rejection(403, "This thread has no model.")
                await self._ask_model(self.route, request, exchange)
        except* Rejection as group:
            rejection: BaseException = group
            while isinstance(rejection, BaseExceptionGroup):  # Each nursery on the way has wrapped it once.
                rejection = rejection.exceptions[0]
            assert isinstance(rejection, Rejection)
            await exchange.reject(rejection)

    async def _ask_model(self, route: Route, head: h11.Request, exchange: Exchange) -> None:
        check_head(route.sender.model, head, route.sender.key)
        size, providers = announced_size(head), self.providers
        async with route.places, route.memory.taken(size) as keep_own, providers.memory.taken(size) as keep_shared:
            body = await read_body(exchange)
            keep_own(len(body))
            keep_shared(len(body))
            async with exchange.while_client_waits():
                parse = partial(parse_request, route.sender.model, head, body)
                request = await trio.to_thread.run_sync(parse, limiter=providers.parsers)
                self._check_reach(request, route.sender)
                await providers.forward(request, route.sender, exchange)

    def _check_reach(self, request: ModelRequest, sender: Sender) -> None:
        """The provider may reach only the hosts that the sandbox may, and use only the tools that the person chose."""
        rules, name = self.proxy.rules(), request.model.provider_name
        hosts = sorted((host for host in request.reach.hosts if not is_allowed(rules, host)), key=str)
        tools = sorted(request.reach.tools - request.model.provider.wanted_tools)
        refusals = [
            self.proxy.deny(host, host, f"it would have {name} contact {host}, which is not an allowed host")
            for host in hosts[:_REPORTED_AT_ONCE]
        ]
        for tool in tools[:_REPORTED_AT_ONCE]:
            sender.was_refused(tool)
            problem = f"Mosaic refused this: it asks for {tool}, which is not known to run inside the sandbox."
            advice = f'A person can allow it by adding "{tool}" to providers.{name}.serverTools in the config.'
            refusals.append(Rejection(403, f"{problem} {advice}"))
        if refusals:
            raise refusals[0]


async def accept_forever(listener: socket.socket, handle: Callable[[trio.SocketStream], Awaitable[None]]) -> None:
    """No failure of one connection reaches another, or the run."""
    room = trio.Semaphore(MAX_CONNECTIONS)

    async def serve(stream: trio.SocketStream) -> None:
        try:
            async with stream:
                await handle(stream)
        except* (trio.BrokenResourceError, trio.ClosedResourceError):
            pass
        except* Exception:
            log.exception("A connection from a sandbox failed")
        finally:
            room.release()

    async with (
        trio.SocketListener(trio.socket.from_stdlib_socket(listener)) as ours,
        trio.open_nursery() as nursery,
    ):
        while True:
            await room.acquire()
            try:
                nursery.start_soon(serve, await ours.accept())
            except OSError:  # Out of descriptors, for now.
                room.release()
                await trio.sleep(0.1)
