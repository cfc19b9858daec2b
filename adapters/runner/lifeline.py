"""The runner's end of its socket to the supervisor."""

import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

from adapters.protocol.lines import Json, LineSplitter, decode, encode
from adapters.protocol.orders import HarnessSpec, Open, Order
from adapters.protocol.reports import Ready, Report
from adapters.protocol.wire import PROTOCOL_VERSION, notification

_ORDERS = {order.__name__: order for order in Order.__args__}


class Lifeline:
    def __init__(self, descriptor: int) -> None:
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._splitter = LineSplitter(64 << 20)
        self._calls: dict[int, Callable[[Json], None]] = {}
        self._last_call = 0

    def report(self, report: Report, descriptors: Sequence[int] = ()) -> None:
        self._send(notification(report), descriptors)

    def call(self, method: str, params: object, then: Callable[[Json], None]) -> None:
        self._last_call += 1
        self._calls[self._last_call] = then
        self._send({"jsonrpc": "2.0", "id": self._last_call, "method": method, "params": params})

    def receive(self, obey: Callable[[Order], None]) -> bool:
        """Handle what has arrived. Return False once the supervisor has hung up or died."""
        try:
            data = self._socket.recv(1 << 18)
        except ConnectionError:
            return False
        for line in self._splitter.feed(data):
            match message := decode(line) or {}:
                case {"method": "Configure", "params": {"protocol": version}} if version != PROTOCOL_VERSION:
                    # The other fields may differ too, so none is read. The supervisor sees our version and hangs up.
                    self.report(Ready(PROTOCOL_VERSION))
                case {"method": name, "params": fields}:
                    obey(_order(name, fields))
                case {"id": number} if number in self._calls:
                    self._calls.pop(number)(message)
        return bool(data)

    def _send(self, message: Json, descriptors: Sequence[int] = ()) -> None:
        # The send blocks on purpose, so a harness that floods its output must wait for the supervisor to read.
        with suppress(ConnectionError):
            data = encode(message)
            sent = socket.send_fds(self._socket, [data], descriptors) if descriptors else 0
            self._socket.sendall(memoryview(data)[sent:])


def _order(name: str, fields: Json) -> Order:
    if name == Open.__name__:
        fields = {**fields, "spec": HarnessSpec(**fields["spec"])}
    order: Order = _ORDERS[name](**fields)
    return order
