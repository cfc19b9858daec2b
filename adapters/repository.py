"""Reads a repository's settings for a harness. This runs inside the sandbox, in the workspace."""

import json
import os
from contextlib import suppress

from adapters.lines import Json


def read_object(path: str, key: str | None = None) -> Json:
    """Return the object in a JSON file, or the one under `key` in it. It is empty if there is no such object."""
    with suppress(OSError, ValueError, RecursionError, LookupError, TypeError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                document = json.load(file)
            if isinstance(found := document[key] if key else document, dict):
                return found
    return {}
