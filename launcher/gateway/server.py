"""Accepts a sandbox's connections and decides where each request may go."""

import logging
import socket
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import trio

from launcher.config.models import Model
from launcher.gateway.exchange import Exchange, Rejection
from launcher.gateway.models import Providers
from launcher.gateway.proxy import Proxy
from launcher.gateway.requests import check_is_inference, read_request
from launcher.gateway.sender import Sender

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 256
"""For each listener. More wait in its backlog, where they cost the supervisor nothing."""


MAX_MODEL_REQUESTS = 16
"""A run may have this many under way, since each is kept in memory. More wait for their turn."""


@dataclass(frozen=True)
class Route:
    """Where a run's model requests go, and who is told of them."""

    model: Model
    sender: Sender
    room: trio.Semaphore = field(default_factory=lambda: trio.Semaphore(MAX_MODEL_REQUESTS))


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
                check_is_inference(self.route.model, request)
                async with self.route.room:
                    whole = await read_request(self.route.model, request, exchange)
                    async with exchange.while_client_waits():
                        await self.providers.forward(whole, self.route.sender, exchange)
        except* Rejection as group:
            rejection = group.exceptions[0]
            assert isinstance(rejection, Rejection)
            await exchange.reject(rejection)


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
