"""Plain TCP between a sandbox's loopback and the host's, in either direction."""

import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from launcher.gateway.egress.proxy import splice

NewSocket = Callable[[int], Awaitable[trio.socket.SocketType]]
"""Makes one of an address family, in the network whose loopback is to be reached."""


async def on_host(family: int) -> trio.socket.SocketType:
    return trio.socket.socket(family)


async def carry(new_socket: NewSocket, port: int, stream: trio.SocketStream) -> None:
    """If nothing listens there, the client sees its connection closed."""
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):  # `localhost` may be either.
        with suppress(OSError), await new_socket(family) as far:
            await far.connect((address, port))
            return await splice(stream, trio.SocketStream(far))
    return None
