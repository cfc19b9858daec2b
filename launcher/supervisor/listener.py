"""The host socket."""

import logging
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import trio

from launcher.contract.refusal import Refusal
from launcher.rpc import wire
from launcher.rpc.access import Caller, Who
from launcher.rpc.calls import Call
from launcher.rpc.channel import Channel
from launcher.rpc.clients import Clients
from launcher.rpc.dispatch import Dispatcher
from launcher.system import instance

log = logging.getLogger(__name__)

MAX_CALLS = 64
"""One connection may have this many calls under way. A client that reads no answers is then not read either."""

LookAtConfig = Callable[[], list[str]]
"""Takes up an edit of the config, and returns what the person should be told about it."""


@contextmanager
def bound(root: Path, inherited: int | None, is_handed_on: Callable[[], bool]) -> Iterator[trio.socket.SocketType]:
    """The caller holds the instance's lock, so any socket that is found there is a dead supervisor's.

    A restart hands the listening socket on, so that no command finds it gone and starts a supervisor of its own.
    """
    path = root / instance.SOCKET
    with socket.socket(socket.AF_UNIX, fileno=inherited) as listener:
        if inherited is None:
            path.unlink(missing_ok=True)
            with instance.socket_address(str(root)) as address:
                listener.bind(address)
        try:
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
            yield trio.socket.from_stdlib_socket(listener)
        finally:
            if not is_handed_on():
                path.unlink(missing_ok=True)


async def accept_clients(
    listener: trio.socket.SocketType, dispatcher: Dispatcher, look_at_config: LookAtConfig, clients: Clients
) -> None:
    async def serve(connected: trio.socket.SocketType) -> None:
        try:
            await serve_client(connected, dispatcher, look_at_config, clients)
        except Exception:  # Only this connection ends, and its client can make another.
            log.exception("Failed to serve a client")

    async with trio.open_nursery() as nursery:
        with clients.accepting:
            while True:
                try:
                    nursery.start_soon(serve, (await listener.accept())[0])
                except OSError:  # Out of descriptors, for now.
                    await trio.sleep(0.1)


async def serve_client(
    connected: trio.socket.SocketType,
    dispatcher: Dispatcher,
    look_at_config: LookAtConfig = list,
    clients: Clients | None = None,
) -> None:
    clients = clients or Clients(dispatcher)
    caller, channel = Caller(Who.HUMAN if _is_our_user(connected) else None), Channel(connected)
    room, told = trio.Semaphore(MAX_CALLS), set()

    async def answer(request: wire.Request, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()  # So that calls begin in the order in which they were sent.
        try:
            await dispatcher.answer(Call(caller, channel, request))
        finally:
            under_way.remove(request)
            room.release()

    with closing(channel), clients.connected(channel) as under_way:
        if clients.accepting.cancel_called:
            await clients.tell_of_restart(channel)
        async with trio.open_nursery() as calls:
            with suppress(EOFError):
                while True:
                    try:
                        request = wire.parse(await channel.receive())
                    except Refusal as refusal:
                        await channel.send(wire.error_response(None, refusal))
                    else:
                        for text in look_at_config() if caller.who else ():
                            if text not in told:
                                told.add(text)
                                await channel.send({"jsonrpc": "2.0", "method": "warning", "params": {"text": text}})
                        await room.acquire()
                        if not await clients.may_begin(channel, request):
                            room.release()
                            continue
                        under_way.append(request)
                        await calls.start(answer, request)
            # A script may close its writing side and still wait for its answers.
            while room.value < MAX_CALLS and not channel.peer_left():  # noqa: ASYNC110
                await trio.sleep(0.05)
            calls.cancel_scope.cancel()


async def serve_signpost(config: Path, root: Path, task_status: trio.TaskStatus[None]) -> None:
    """Tell clients where the data root is. They ask when the config, which names it, can no longer be read."""
    with trio.socket.socket(socket.AF_UNIX) as signpost:
        try:
            await signpost.bind(instance.signpost_address(str(config)))
        except OSError:  # Another supervisor has it, which this config named before its dataRoot was changed.
            return task_status.started()
        signpost.listen()
        task_status.started()
        while True:
            try:
                with (await signpost.accept())[0] as client:
                    if _is_our_user(client):
                        await client.send(bytes(root))
            except OSError:  # Out of descriptors for now, or the client has left.
                await trio.sleep(0.1)


def _is_our_user(connected: trio.socket.SocketType) -> bool:
    return instance.is_our_user(connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
