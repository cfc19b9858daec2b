"""The host socket."""

import os
import socket
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import trio

from launcher import instance
from launcher.contract.refusal import Refusal
from launcher.rpc import dispatch as rpc
from launcher.rpc.access import Caller, Who
from launcher.rpc.channel import Channel

MAX_CALLS = 64
"""At once on one connection. A client that does not read its answers is then not read either."""


@contextmanager
def bound(root: Path) -> Iterator[trio.socket.SocketType]:
    """Call it with the instance's lock: any socket found there is a dead supervisor's."""
    path = root / instance.SOCKET
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        with instance.socket_address(str(root)) as address:
            listener.bind(address)
        try:
            path.chmod(0o600)
            listener.listen(socket.SOMAXCONN)
            yield trio.socket.from_stdlib_socket(listener)
        finally:
            path.unlink(missing_ok=True)


async def accept_clients(listener: trio.socket.SocketType, dispatcher: rpc.Dispatcher) -> None:
    async with trio.open_nursery() as nursery:
        while True:
            try:
                nursery.start_soon(serve_client, (await listener.accept())[0], dispatcher)
            except OSError:  # Out of descriptors, for now.
                await trio.sleep(0.1)


async def serve_client(connected: trio.socket.SocketType, dispatcher: rpc.Dispatcher) -> None:
    _, uid, _ = struct.unpack("iII", connected.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    call = rpc.Call(Caller(Who.HUMAN if uid == os.geteuid() else None), Channel(connected))
    room = trio.Semaphore(MAX_CALLS)

    async def answer(request: rpc.Request, task_status: trio.TaskStatus[None]) -> None:
        task_status.started()  # So that calls begin in the order in which they were sent.
        try:
            await dispatcher.answer(call, request)
        finally:
            room.release()

    with closing(call.channel):
        async with trio.open_nursery() as calls:
            with suppress(EOFError):
                while True:
                    try:
                        request = rpc.parse(await call.channel.receive())
                    except Refusal as refusal:
                        await call.channel.send(rpc.error_response(None, refusal))
                    else:
                        await room.acquire()
                        await calls.start(answer, request)
            # A script may close its writing side and still wait for its answers.
            while room.value < MAX_CALLS and not call.channel.peer_left():  # noqa: ASYNC110
                await trio.sleep(0.05)
            calls.cancel_scope.cancel()
