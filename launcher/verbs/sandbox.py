"""Verbs by which a person reaches into a thread's sandbox. Each keeps the thread awake while it lasts."""

import socket
from functools import partial
from typing import Annotated

import trio
from msgspec import Meta

from adapters import inside
from launcher.bus import Bus
from launcher.bus.access import Access
from launcher.bus.rpc import Call, verb
from launcher.config import Command
from launcher.gateway.ports import carry
from launcher.gateway.server import accept_forever
from launcher.refusal import Code, Refusal
from launcher.runs.ending import code_and_signal
from launcher.supervisor.keepers import Keepers
from launcher.verbs.params import OnThread


class Execute(OnThread, frozen=True):
    argv: Command


class Port(OnThread, frozen=True):
    port: Annotated[int, Meta(gt=0, lt=65536)]
    local: Annotated[int, Meta(ge=0, lt=65536)] | None = None


class SandboxVerbs:
    def __init__(self, bus: Bus, keepers: Keepers) -> None:
        self._bus = bus
        self._keepers = keepers

    @verb("thread.exec", Access.WRITE, waits=True)
    async def execute(self, call: Call, params: Execute) -> dict[str, int | None]:
        """Runs a command in the thread's sandbox. The notification `started` carries its stdin, stdout and stderr
        as descriptors. The command is killed if the caller leaves."""
        if not params.argv[0]:
            raise Refusal(Code.INVALID_REQUEST, "The command's name is empty.")
        async with self._keepers.of(self._bus.threads.named(params.thread)).visit() as run:
            link = run.link
            assert link
            async with link.execute(params.argv) as command:
                await call.notify("started", command.pipes)
                command.close_pipes()
                return code_and_signal(await link.status_of(command))

    @verb("thread.port", Access.WRITE, waits=True)
    async def port(self, call: Call, params: Port) -> None:
        """Serves a port of the sandbox on the host's loopback until the caller leaves. Notifies `listening` with
        the host's port, which is `local`, or any free one if that is 0."""
        if params.port == inside.GATEWAY_PORT:
            raise Refusal(Code.FORBIDDEN, f"Port {params.port} is the gateway, which spends your key for any caller.")
        keeper = self._keepers.of(self._bus.threads.named(params.thread))
        local = params.port if params.local is None else params.local
        try:
            listener = socket.create_server(("127.0.0.1", local))
        except OSError as error:
            advice = f"Choose another with {params.port}:LOCAL."
            raise Refusal(
                Code.EXISTS, f"Cannot listen on the host's port {local}: {error.strerror}. {advice}"
            ) from None
        with listener:
            async with keeper.visit() as run, trio.open_nursery() as nursery:
                assert run.link
                address = listener.getsockname()
                nursery.start_soon(accept_forever, listener, partial(carry, run.link.new_socket, params.port))
                await call.notify("listening", port=address[1])
                await keeper.changed.until(lambda: run.ending)
                nursery.cancel_scope.cancel()
        raise Refusal(Code.SANDBOX_FAILED, f"The sandbox ended: {run.ending}.")
