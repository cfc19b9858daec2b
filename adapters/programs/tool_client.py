"""Calls one of Mosaic's tools from inside a sandbox."""

import socket

from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json, decode, encode


def call_tool(name: str, arguments: object) -> Json:
    """Return the JSON-RPC response, with its `result` or its `error`."""
    with socket.socket(socket.AF_UNIX) as runner:
        runner.connect(sandbox_paths.TOOL_SOCKET)
        runner.sendall(encode({"method": f"tool.{name}", "params": arguments}))
        with runner.makefile("rb") as replies:
            reply = decode(replies.readline())
    if reply is None:
        raise ConnectionError("the runner gave no answer")
    return reply
