"""JSON-RPC over the supervisor's socket, one call at a time."""

from __future__ import annotations

import json
import os
import socket
from collections.abc import Callable
from contextlib import suppress

from launcher.contract.refusal import Refusal, Unavailable
from launcher.system import instance

TYPE_CHECKING = False  # Importing `typing` would add a tenth to a quick command's time.
if TYPE_CHECKING:
    from typing import Any

Listener = Callable[[str, "dict[str, Any]"], object]
"""Gets the method and the parameters of each notification that comes before a call's result."""


class Disconnected(Unavailable):
    def __init__(self) -> None:
        super().__init__("The supervisor went away before it answered. Try again.")


def running_data_root(config: str) -> str | None:
    """The data root of the supervisor that is running with this config, if there is one."""
    with socket.socket(socket.AF_UNIX) as signpost, suppress(OSError):
        signpost.settimeout(5)
        signpost.connect(instance.signpost_address(config))
        if instance.is_our_user(signpost.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)):
            return os.fsdecode(signpost.recv(4096)) or None
    return None


class Connection:
    def __init__(self, root: str) -> None:
        """Raises `FileNotFoundError` or `ConnectionError` when no supervisor is listening."""
        self._socket = socket.socket(socket.AF_UNIX)
        self._received = bytearray()
        self._calls = 0
        self.on_warning: Callable[[str], object] = lambda _: None
        self._on_status: Callable[[Any], object] = lambda _: None
        self._begun_at_restart: list[object] | None = None
        self.descriptors: list[int] = []
        """The file descriptors that the supervisor has passed. Whoever takes one closes it."""
        try:
            with instance.socket_address(root) as address:
                self._socket.connect(address)
        except OSError:
            self._socket.close()
            raise

    def close(self) -> None:
        self._socket.close()

    def hang_up(self) -> None:
        """Ends a call that another thread is waiting in."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def ask_for_status(self, on_status: Callable[[Any], object]) -> None:
        """Its answer is read during the next call, so it costs no round trip of its own."""
        self._on_status = on_status
        with suppress(ConnectionError):
            self._socket.sendall(b'{"jsonrpc": "2.0", "id": "status", "method": "supervisor.status"}\n')

    @property
    def is_restarting(self) -> bool:
        return self._begun_at_restart is not None

    @property
    def last_call_had_begun(self) -> bool:
        """Whether the supervisor was at work on it when it let go for a restart, and it is not safe to repeat."""
        return self._calls in (self._begun_at_restart or ())

    def call(self, method: str, params: dict[str, Any], listener: Listener | None = None) -> Any:
        self._calls += 1
        request = {"jsonrpc": "2.0", "id": self._calls, "method": method, "params": params}
        with suppress(ConnectionError):  # A refusal may still be waiting to be read.
            self._socket.sendall(json.dumps(request).encode() + b"\n")
        while True:
            message = self._receive()
            if message.get("method") == "warning":
                self.on_warning(message["params"]["text"])
            elif message.get("method") == "restarting":
                self._begun_at_restart = [*(self._begun_at_restart or ()), *message["params"]["begun"]]
            elif message.get("id") == "status" and "result" in message:
                self._on_status(message["result"])
            elif "method" in message:
                if listener:
                    listener(message["method"], message["params"])
            elif message["id"] not in (self._calls, None):
                continue  # The answer to a call that was given up, by Ctrl-C for one.
            elif "error" in message:
                data = message["error"]["data"]
                raise Refusal.of(data["code"], message["error"]["message"], data.get("log"))
            else:
                return message["result"]

    def _receive(self) -> dict[str, Any]:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            try:
                data, descriptors, _, _ = socket.recv_fds(self._socket, 1 << 18, 8)
            except ConnectionError:
                raise Disconnected from None
            if not data:
                raise Disconnected
            self._received += data
            self.descriptors += descriptors
        message: dict[str, Any] = json.loads(self._received[:end])
        del self._received[: end + 1]
        return message
