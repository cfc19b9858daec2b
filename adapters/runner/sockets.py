"""The runner's socket calls. They use the C module, because importing `socket` would take a sixth of the start-up."""

import _socket
import sys

from adapters.cheap import Sequence

Socket = _socket.socket


def listening(address: str | tuple[str, int]) -> Socket:
    listener = Socket(_socket.AF_UNIX if isinstance(address, str) else _socket.AF_INET)
    listener.bind(address)
    listener.listen(128)
    return listener


def accept(listener: Socket) -> int:
    descriptor: int = listener._accept()[0]  # type: ignore[attr-defined]
    return descriptor


def send(connection: Socket, data: bytes, descriptors: Sequence[int]) -> None:
    numbers = b"".join(descriptor.to_bytes(4, sys.byteorder) for descriptor in descriptors)
    sent = connection.sendmsg([data], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, numbers)]) if descriptors else 0
    connection.sendall(memoryview(data)[sent:])
