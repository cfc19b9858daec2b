"""Fills in the variables that the entry of an MCP server may have."""

import os
import re


def expanded(word: str) -> str:
    """Fill in `${NAME}`, `${NAME:-default}` and a leading `~`."""
    filled = re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", lambda found: os.environ.get(found[1], found[2] or ""), word)
    return os.path.expanduser(filled)
