"""Finds the user's own harness settings, such as instructions and skills, that sandboxed agents do not get."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from launcher.config.settings import Harness

_SETTING_PATHS = {
    "claude": {"instructions": ".claude/CLAUDE.md", "skills": ".claude/skills", "mcpServers": ".claude.json"},
    "pi": {"instructions": ".pi/agent/AGENTS.md", "skills": ".pi/agent/skills", "mcpServers": ".pi/agent/mcp.json"},
}
_NEVER_PASSED_ON = {
    "claude": (".claude/settings.json", ".claude/agents", ".claude/commands", ".claude/plugins"),
    "pi": (".pi/agent/settings.json", ".pi/agent/extensions", ".pi/agent/prompts"),
}


def left_out(home: Path, harnesses: Mapping[str, Harness]) -> Iterator[tuple[str, str, str | None]]:
    """Yields a label for each missing setting, where it was found, and how to pass it on (None if it cannot be)."""
    for name, places in _SETTING_PATHS.items():
        harness = harnesses[name]
        for key, given in (("instructions", harness.instructions), ("skills", harness.skills)):
            if not given and (home / places[key]).exists():
                yield f"{name} {key}", f"~/{places[key]}", f'Add to harnesses.{name}: "{key}": "~/{places[key]}"'
        if servers := sorted(_servers(home / places["mcpServers"]) - harness.mcp_servers.keys()):
            fix = f"Copy their entries to harnesses.{name}.mcpServers. The agent can read any secret in them."
            yield f"{name} mcpServers", f"{', '.join(servers)} in ~/{places['mcpServers']}", fix
        if others := [f"~/{place}" for place in _NEVER_PASSED_ON[name] if (home / place).exists()]:
            yield f"{name} settings", ", ".join(others), None


def _servers(file: Path) -> set[str]:
    with suppress(OSError, ValueError):
        match json.loads(file.read_bytes()):
            case {"mcpServers": dict(servers)}:
                return set(servers)
    return set()
