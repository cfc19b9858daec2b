"""Finds the user's own harness settings, such as instructions and skills, that sandboxed agents do not get."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from adapters import registry
from adapters.repository import read_mcp_servers
from launcher.config.settings import Harness


def left_out(home: Path, harnesses: Mapping[str, Harness]) -> Iterator[tuple[str, str, str | None]]:
    """Yields a label for each missing setting, where it was found, and how to pass it on (None if it cannot be)."""
    for name, harness in harnesses.items():
        places = registry.load(harness.adapter or name).places
        for key, given, usual in (
            ("instructions", harness.instructions, places.instructions),
            ("skills", harness.skills, places.skills),
        ):
            if not given and (found := _present(home, usual)):
                yield f"{name} {key}", ", ".join(found), f'Add to harnesses.{name}: "{key}": "{found[0]}"'
        own = read_mcp_servers(str(home / places.mcp_servers))
        if servers := sorted(own.keys() - harness.mcp_servers.keys()):
            fix = f"Copy their entries to harnesses.{name}.mcpServers. The agent can read any secret in them."
            yield f"{name} mcpServers", f"{', '.join(servers)} in ~/{places.mcp_servers}", fix
        if others := _present(home, places.never_passed_on):
            yield f"{name} settings", ", ".join(others), None


def _present(home: Path, paths: tuple[str, ...]) -> list[str]:
    return [f"~/{path}" for path in paths if os.path.exists(home / path)]
