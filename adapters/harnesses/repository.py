"""Reads a repository's settings for a harness. This runs inside the sandbox, in the workspace."""

import json
import os
from contextlib import suppress

from adapters.protocol.lines import Json


def read_object(path: str, key: str | None = None) -> Json:
    """Return the object in a JSON file, or the one under `key` in it. It is empty if there is no such object."""
    with suppress(OSError, ValueError, RecursionError, LookupError, TypeError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                document = json.load(file)
            if isinstance(found := document[key] if key else document, dict):
                return found
    return {}


def read_mcp_servers(path: str) -> Json:
    """Return the `mcpServers` of a JSON file, or the `mcp_servers` of a TOML file."""
    if not path.endswith(".toml"):
        return read_object(path, "mcpServers")
    import tomllib  # Only this needs it, and every runner would pay for the import.

    with suppress(OSError, ValueError, RecursionError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                found = tomllib.load(file).get("mcp_servers")
            if isinstance(found, dict):
                return dict(json.loads(json.dumps(found, default=str)))  # TOML has dates, and JSON has none.
    return {}
