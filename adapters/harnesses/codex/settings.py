"""How Codex is started: its config, and how much of a repository's settings it takes."""

import glob
import json
import os

from adapters.adapter import Invocation, SettingPlaces, merged
from adapters.harnesses.codex.rollouts import TRANSCRIPTS
from adapters.harnesses.mcp_variables import expanded
from adapters.harnesses.repository import read_mcp_servers
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec

PROVIDER = "mosaic"
"""The name under which Codex knows the gateway."""
PLACES = SettingPlaces(
    instructions=(".codex/AGENTS.md",),
    skills=(".agents/skills",),
    mcp_servers=".codex/config.toml",
    never_passed_on=tuple(f".codex/{name}" for name in ("config.toml", "hooks.json", "rules", "agents", "prompts")),
    need_trust=tuple(f".codex/{name}" for name in ("config.toml", "hooks.json", "rules", "agents")),
    uncommitted=("AGENTS.md", "AGENTS.override.md", ".agents/skills", ".codex/config.toml"),
    repository_mcp_servers=".codex/config.toml",
)

_HOME = f"{sandbox_paths.HOME}/.codex"
_SESSIONS = f"{sandbox_paths.STORE}/{TRANSCRIPTS.folder}"
_WEEK_SECONDS = 7 * 24 * 3600
_INSTRUCTIONS_BYTES = 256 << 10
_TIPS_HOST = "raw.githubusercontent.com"
"""The terminal UI asks this host for announcements, whatever its settings. Without the proxy it has no way there."""
_DEFAULTS = {
    "allow_login_shell": False,  # A login shell would replace the sandbox's PATH.
    "project_doc_max_bytes": _INSTRUCTIONS_BYTES,
    # With `instant_interrupt`, a steer would not wait for the running tool.
    "features": {"omit_skill_descriptions": False, "instant_interrupt": False},
}
_OFFLINE = {
    "check_for_update_on_startup": False,
    "analytics": {"enabled": False},
    "feedback": {"enabled": False},
    "features": dict.fromkeys(
        ("plugins", "apps", "image_generation", "in_app_updates", "api_key_model_discovery", "pets"), False
    ),
}
"""Each of these would ask for more than the gateway's inference, or let the model reach other hosts."""
_SERVER_TOOLS = {"web_search": ("web_search", "disabled"), "image_generation": ("features.image_generation", False)}
"""The setting and the value that keep Codex from offering each of the provider's tools."""


def invoke(spec: HarnessSpec) -> Invocation:
    config = merged(_config(spec), spec.settings)
    # Options outrank every config file, a trusted repository's too.
    options = [word for key, value in _fixed(spec).items() for word in ("-c", f"{key}={_toml(value)}")]
    no_tips = {name: f"{hosts},{_TIPS_HOST}" for name, hosts in _no_proxy().items()} if spec.interactive else {}
    return Invocation(
        argv=[*spec.command, *(_terminal_ui(spec) if spec.interactive else ["app-server"]), *options],
        environment={"CODEX_HOME": _HOME, "MOSAIC_MODEL_KEY": sandbox_paths.PLACEHOLDER_KEY, **no_tips},
        files={
            f"{_HOME}/config.toml": "\n".join(_assignments(config)),
            # Codex tells the model when this file has changed. It would not do so for `developer_instructions`.
            f"{_HOME}/AGENTS.md": spec.prompt + (_agents_md() if _trust(spec) == "untrusted" else ""),
            f"{_HOME}/mosaic-tools.json": json.dumps(spec.tools),
        },
        links={f"{_HOME}/sessions": _SESSIONS, f"{_HOME}/skills/personal": sandbox_paths.SKILLS},
    )


def runs_hooks(spec: HarnessSpec) -> bool:
    """Whether hooks apply. Codex would otherwise skip each until someone had reviewed it in its terminal UI."""
    return spec.trusts_repository or "hooks" in spec.settings


def _terminal_ui(spec: HarnessSpec) -> list[str]:
    exists = glob.glob(f"{_SESSIONS}/*/*/*/*{glob.escape(spec.transcript)}*")
    hooks = ["--dangerously-bypass-hook-trust"] if runs_hooks(spec) else []
    return [*(("resume", spec.transcript) if exists else ()), "--no-daemon", *hooks]


def _no_proxy() -> dict[str, str]:
    return {name: os.environ.get(name, "") for name in ("NO_PROXY", "no_proxy")}


def _trust(spec: HarnessSpec) -> str | None:
    """Told nothing, Codex reads AGENTS.md and leaves `.codex` alone. Its terminal UI would offer to trust it."""
    if spec.trusts_repository:
        return "trusted"
    return "untrusted" if spec.interactive else None


def _agents_md() -> str:
    """Return the repository's instructions, which Codex does not read in a folder that is marked as untrusted."""
    for name in filter(os.path.isfile, ("AGENTS.override.md", "AGENTS.md")):
        with open(name, encoding="utf-8-sig", errors="replace") as file:
            return f"\n\n# The repository's {name}\n\n{file.read(_INSTRUCTIONS_BYTES)}"
    return ""


def _config(spec: HarnessSpec) -> Json:
    """Return the settings that the user's `settings` may change."""
    trust = _trust(spec)
    theirs = read_mcp_servers(PLACES.repository_mcp_servers) if spec.trusts_repository else {}
    servers = {name: server for name, server in (theirs | spec.mcp_servers).items() if isinstance(server, dict)}
    return {
        **merged(_OFFLINE, _DEFAULTS),
        "web_search": "live",
        "model_context_window": spec.model_limits.get("contextWindow"),
        "projects": {os.getcwd(): {"trust_level": trust}} if trust else {},
        "shell_environment_policy": {"ignore_default_excludes": True, "set": _no_proxy()},
        "mcp_servers": {name: _mcp_server(_with_variables(server)) for name, server in servers.items()},
    }


def _fixed(spec: HarnessSpec) -> Json:
    """Return the settings without which Codex would not work under Mosaic."""
    tools = {**sandbox_paths.tools_server(f"{_HOME}/mosaic-tools.json"), "required": True}
    return {
        "model": spec.model,
        **({"model_reasoning_effort": spec.effort} if spec.effort else {}),
        **{key: off for tool, (key, off) in _SERVER_TOOLS.items() if tool not in spec.server_tools},
        "model_provider": PROVIDER,
        f"model_providers.{PROVIDER}": {
            "name": "Mosaic",
            "base_url": sandbox_paths.GATEWAY_URL,
            "env_key": "MOSAIC_MODEL_KEY",
            "wire_api": "responses",
            # The gateway has already waited and tried again. It may also hold a request for hours.
            "request_max_retries": 0,
            "stream_max_retries": 3,
            "stream_idle_timeout_ms": _WEEK_SECONDS * 1000,
        },
        # Codex indexes its rollouts in SQLite. Kept in the home, that index would outlast an undo or a clear, and
        # describe files that the store no longer has. Codex builds it again from the rollouts.
        "sqlite_home": "/tmp/codex-index",
        "features.local_thread_store_compression": False,  # A compressed rollout cannot be counted.
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",  # Codex's own sandbox cannot start inside Mosaic's.
        "mcp_servers.mosaic": _mcp_server({**tools, "tool_timeout_sec": _WEEK_SECONDS}),
    }


def _mcp_server(server: Json) -> Json:
    # A model that Codex knows by name would otherwise have to search for the server's tools.
    return {"omit_tools_from": ["deferred"], **server}


def _with_variables(server: Json) -> Json:
    """Give a server's program the sandbox's environment, as other harnesses do. It needs the proxy's address."""
    match {"args": [], "env": {}, **server}:
        case {"command": str(command), "args": list(arguments), "env": dict(variables)}:
            filled = {
                "command": expanded(command),
                "args": [expanded(str(word)) for word in arguments],
                "env": {name: expanded(str(value)) for name, value in variables.items()},
            }
            return {"env_vars": sorted(os.environ), **server, **filled}
    return server


def _assignments(table: Json) -> list[str]:
    """TOML has no null, so such a field is left out."""
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items() if value is not None]


def _toml(value: object) -> str:
    """Spell a JSON value in TOML, on one line."""
    if isinstance(value, dict):
        return f"{{{', '.join(_assignments(value))}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
