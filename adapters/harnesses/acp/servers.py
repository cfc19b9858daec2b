"""The MCP servers that an ACP agent is given, in the protocol's form."""

import os
import shutil
from collections.abc import Iterator

from adapters.harnesses.mcp_variables import expanded
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import Notice

TOOLS_FILE = f"{sandbox_paths.HOME}/.mosaic/tools.json"


def mcp_servers(spec: HarnessSpec, transports: Json) -> Iterator[Json | Notice]:
    """Yield each server, or why it is left out. `transports` says which remote ones the agent can reach."""
    yield {"name": "mosaic", **sandbox_paths.tools_server(TOOLS_FILE), "env": []}
    for name, entry in spec.mcp_servers.items():
        try:
            if name != "mosaic" and entry.get("enabled", True):
                yield _local(name, entry) if "command" in entry else _remote(name, entry, transports)
        except (AttributeError, KeyError, TypeError):
            yield Notice(f"The MCP server {name!r} is left out, because its entry is not valid.")


def _local(name: str, entry: Json) -> Json:
    program = expanded(entry["command"])
    return {
        "name": name,
        "command": os.path.abspath(shutil.which(program) or program),  # The protocol asks for an absolute path.
        "args": [expanded(word) for word in entry.get("args", ())],
        "env": _pairs(entry.get("env", {})),
    }


def _remote(name: str, entry: Json, transports: Json) -> Json | Notice:
    kind, url = "sse" if entry.get("type") == "sse" else "http", expanded(entry["url"])
    if not transports.get(kind):
        return Notice(f"The MCP server {name!r} is left out, because the agent has no MCP over {kind.upper()}.")
    return {"name": name, "type": kind, "url": url, "headers": _pairs(entry.get("headers", {}))}


def _pairs(values: Json) -> list[Json]:
    return [{"name": name, "value": expanded(value)} for name, value in values.items()]
