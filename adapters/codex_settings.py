"""How Codex is started: its config, and how much of a repository's settings it takes."""

import glob
import json
import os

from adapters import inside
from adapters.adapter import Invocation, SettingPlaces, merged
from adapters.codex_rollouts import TRANSCRIPTS
from adapters.lines import Json
from adapters.orders import HarnessSpec

PROVIDER = "mosaic"
"""The name under which Codex knows the gateway."""
PLACES = SettingPlaces(
    instructions=(".codex/AGENTS.md",),
    skills=(".agents/skills",),
    never_passed_on=tuple(f".codex/{name}" for name in ("config.toml", "hooks.json", "rules", "agents", "prompts")),
    need_trust=tuple(f".codex/{name}" for name in ("config.toml", "hooks.json", "rules", "agents")),
    uncommitted=("AGENTS.md", "AGENTS.override.md", ".agents/skills", ".codex/config.toml"),
)

_HOME = f"{inside.HOME}/.codex"
_SESSIONS = f"{inside.STORE}/{TRANSCRIPTS.folder}"
_WEEK_SECONDS = 7 * 24 * 3600
_DEFAULTS = {
    "check_for_update_on_startup": False,
    "web_search": "disabled",
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "features": {"plugins": False, "apps": False},
}
"""Each of these would contact a host other than the provider, or let the model reach one."""


def invoke(spec: HarnessSpec) -> Invocation:
    config = merged(_config(spec), spec.settings)
    # Options outrank every config file, a trusted repository's too.
    options = [word for key, value in _fixed(spec).items() for word in ("-c", f"{key}={_toml(value)}")]
    return Invocation(
        argv=[*spec.command, *(_terminal_ui(spec) if spec.interactive else ["app-server"]), *options],
        environment={"CODEX_HOME": _HOME},
        files={
            f"{_HOME}/config.toml": "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in config.items()),
            # Codex tells the model when this file has changed. It would not do so for `developer_instructions`.
            f"{_HOME}/AGENTS.md": spec.prompt,
            f"{_HOME}/mosaic-tools.json": json.dumps(spec.tools),
        },
        links={f"{_HOME}/sessions": _SESSIONS, f"{_HOME}/skills/personal": inside.SKILLS},
    )


def _terminal_ui(spec: HarnessSpec) -> list[str]:
    exists = glob.glob(f"{_SESSIONS}/*/*/*/*{glob.escape(spec.transcript)}*")
    return ["resume", spec.transcript] if exists else []


def _config(spec: HarnessSpec) -> Json:
    """Return the settings that the user's `settings` may change."""
    window = spec.model_limits.get("contextWindow")
    return {
        **_DEFAULTS,
        **({"model_context_window": window} if window else {}),
        **({"projects": {os.getcwd(): {"trust_level": "trusted"}}} if spec.trusts_repository else {}),
        "mcp_servers": {name: _mcp_server(server) for name, server in spec.mcp_servers.items()},
    }


def _fixed(spec: HarnessSpec) -> Json:
    """Return the settings without which Codex would not work under Mosaic."""
    bridge, *arguments = inside.python_command("adapters.programs.mcp_bridge")
    tools = {"command": bridge, "args": [*arguments, f"{_HOME}/mosaic-tools.json"], "required": True}
    return {
        "model": spec.model,
        **({"model_reasoning_effort": spec.effort} if spec.effort else {}),
        "model_provider": PROVIDER,
        f"model_providers.{PROVIDER}": {
            "name": "Mosaic",
            "base_url": inside.GATEWAY_URL,
            "wire_api": "responses",
            # The gateway has already waited and tried again. It may also hold a request for hours.
            "request_max_retries": 0,
            "stream_max_retries": 3,
            "stream_idle_timeout_ms": _WEEK_SECONDS * 1000,
        },
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",  # Codex's own sandbox cannot start inside Mosaic's.
        "mcp_servers.mosaic": _mcp_server({**tools, "tool_timeout_sec": _WEEK_SECONDS}),
    }


def _mcp_server(server: Json) -> Json:
    # A model that Codex knows by name would otherwise have to search for the server's tools.
    return {"omit_tools_from": ["deferred"], **server}


def _toml(value: object) -> str:
    """Spell a JSON value in TOML, on one line. TOML has no null, so such a field is left out."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items() if item is not None) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
