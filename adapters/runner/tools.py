"""Carries tool calls from inside the sandbox to the supervisor, which alone decides what is allowed.

Each connection makes one call. A call is always forwarded as a JSON-RPC request, while reports are notifications,
so an agent cannot forge a report this way.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json, LineSplitter, decode, encode
from adapters.protocol.reports import MAX_TEXT_BYTES
from adapters.runner.lifeline import Lifeline
from adapters.runner.loop import Loop, Outbox

MAX_CALLS = 16
"""The most calls that may be under way at once. Further connections wait in the listener's backlog."""


class ToolRelay:
    def __init__(self, loop: Loop, lifeline: Lifeline) -> None:
        self._loop = loop
        self._lifeline = lifeline
        self._calls = 0
        self._listener = socket.create_server(sandbox_paths.TOOL_SOCKET, family=socket.AF_UNIX)
        self._listener.setblocking(False)
        self._count(0)

    def _count(self, change: int) -> None:
        self._calls += change
        if self._calls < MAX_CALLS:
            self._loop.readers[self._listener.fileno()] = self._accept
        else:
            self._loop.readers.pop(self._listener.fileno(), None)

    def _accept(self) -> None:
        with suppress(OSError):
            self._serve(self._listener.accept()[0].detach())

    def _serve(self, caller: int) -> None:
        self._count(+1)
        splitter = LineSplitter(6 * MAX_TEXT_BYTES + 4096)
        outbox = Outbox(self._loop, caller)

        def answer(response: Json) -> None:
            outbox.write(encode(response), last=True)
            self._count(-1)

        def read() -> None:
            data = b""
            with suppress(OSError):
                data = os.read(caller, 1 << 18)
            if (lines := splitter.feed(data)) or not data:
                del self._loop.readers[caller]
                self._relay(lines[0] if lines else b"", answer)

        self._loop.readers[caller] = read

    def _relay(self, line: bytes | None, answer: Callable[[Json], None]) -> None:
        match decode(line):
            case {"method": str(method), "params": dict(params)}:
                with suppress(RecursionError):
                    return self._lifeline.call(method, params, answer)
        code = "too-large" if line is None else "invalid-request"
        message = "A call is one line of JSON with a method and an object of params, within 24 MiB."
        return answer({"error": {"code": -32600, "message": message, "data": {"code": code}}})
