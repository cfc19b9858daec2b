"""Puts the console together, and serves it on the loopback."""

import signal
import socket
from collections.abc import Callable
from pathlib import Path
from typing import cast

import trio
from hypercorn.config import Config
from hypercorn.trio import serve
from hypercorn.typing import ASGIFramework
from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from launcher.contract.refusal import AlreadyExists
from launcher.web import actions, live, pages
from launcher.web.access import AccessCheck
from launcher.web.instance import Instance
from launcher.web.pages.page import broken, not_found, route_to

HOST = "127.0.0.1"


def serve_console(instance: Instance, port: int, origins: list[str], listening: Callable[[AccessCheck], None]) -> None:
    """Returns at SIGINT or SIGTERM."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        problem = f"Cannot listen on port {port}: {error.strerror}."
        raise AlreadyExists(f"{problem} Choose another with --port, or any free one with --port 0.") from None
    access = AccessCheck(_application(instance), listener.getsockname()[1], origins)
    config = Config()
    config.bind, config.loglevel = [f"fd://{listener.detach()}"], "WARNING"
    config.include_server_header, config.graceful_timeout = False, 0.1  # A live stream never ends by itself.

    async def serve_until_signalled() -> None:
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:

            async def signalled() -> None:
                await anext(signals)

            listening(access)
            await serve(cast(ASGIFramework, access), config, shutdown_trigger=signalled, mode="asgi")

    trio.run(serve_until_signalled)


def _application(instance: Instance) -> Starlette:
    routes = [
        *map(route_to, pages.ALL),
        Route("/live", live.stream),
        Route("/do/{verb}", actions.perform, methods=["POST"]),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    application = Starlette(routes=routes, exception_handlers={404: not_found, 500: broken})
    application.state.instance = instance
    return application
