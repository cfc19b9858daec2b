"""How orders and reports travel between the supervisor and a runner.

Each one is a JSON-RPC notification. Its method is the name of its class, and its params are an object of its fields.
"""

from typing import Any

from adapters.protocol.lines import Json

PROTOCOL_VERSION = 4
"""Raise this whenever an order or a report is added, removed or changed.

`Configure` and `Ready` each carry it in a field named `protocol`. That field must never change, because it is how
two different versions find out that they differ.
"""


def notification(message: Any) -> Json:
    """Return the JSON-RPC notification that carries an order or a report."""
    return {"jsonrpc": "2.0", "method": type(message).__name__, "params": named_fields(message)}


def named_fields(message: Any) -> Json:
    """Return a named tuple as a JSON object. A named tuple in one of its fields becomes an object too."""
    fields = message._asdict().items()
    return {name: named_fields(value) if hasattr(value, "_asdict") else value for name, value in fields}
