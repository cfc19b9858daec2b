"""Decides how much of a repository's instructions and settings Claude Code takes."""

import os
import re

from adapters.adapter import SettingPlaces
from adapters.harnesses.repository import read_object
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec

_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
PLACES = SettingPlaces(
    instructions=(".claude/CLAUDE.md",),
    skills=(".claude/skills",),
    mcp_servers=".claude.json",
    never_passed_on=tuple(
        f".claude/{name}" for name in ("settings.json", "rules", "agents", "commands", "plugins", "output-styles")
    ),
    need_trust=(*_SETTINGS, ".claude/agents", ".mcp.json"),
    uncommitted=(
        "CLAUDE.md",
        "AGENTS.md",
        "CLAUDE.local.md",
        *(f".claude/{name}" for name in ("CLAUDE.md", "rules", "skills", "commands", "settings.local.json")),
    ),
    repository_mcp_servers=".mcp.json",
)

_STAND_IN = f"{sandbox_paths.HOME}/.claude/repository"
"""Claude Code looks here for an untrusted repository's `.claude` folder, and finds links to its texts alone."""
_TEXTS = ("skills", "commands")
_OLDEST_WITH_STAND_IN = (2, 1, 358)
"""The oldest release on which `--project-config-root` was tested. A release without that option would not start."""
_RESERVED = re.compile(
    r"ANTHROPIC_(?!.*MODEL).*|(?i:.*_proxy)|HOME|CLAUDE_CONFIG_DIR"
    r"|CLAUDE_CODE_(USE_.*|.*(TRANSCRIPT|PERSIST|HISTORY|PROJECT_DIR|OAUTH).*)"
)
"""The variables that say where requests go, with which key, and where and whether transcripts are kept."""


def _has_stand_in(version: str) -> bool:
    return tuple(map(int, re.findall(r"[0-9]+", version))) >= _OLDEST_WITH_STAND_IN


def limitation(version: str) -> str | None:
    if _has_stand_in(version):
        return None
    return (
        f"Claude Code {version or 'of an unknown version'} gets a repository's nested CLAUDE.md files and its skills "
        f"only with trustRepoSettings. From {'.'.join(map(str, _OLDEST_WITH_STAND_IN))} on it always does."
    )


def reads_agents_md(spec: HarnessSpec) -> bool:
    """Whether Claude Code is known to read AGENTS.md itself where there is no CLAUDE.md."""
    return _has_stand_in(spec.version)


def options_and_links(spec: HarnessSpec) -> tuple[list[str], dict[str, str]]:
    """Return the options that load the repository's part, and the symlinks that they need."""
    # A setting source brings both the settings and the instructions.
    options = ["--setting-sources", "project,local"]
    if spec.trusts_repository:
        return options, {}
    if not _has_stand_in(spec.version):  # Without a source, --add-dir brings back the top CLAUDE.md.
        return ["--setting-sources", "", "--add-dir", os.getcwd()], {}
    options += ["--project-config-root", _STAND_IN]
    links = {f"{_STAND_IN}/.claude/{name}": os.path.abspath(f".claude/{name}") for name in _TEXTS}
    # With a stand-in, Claude Code no longer discovers a package's skills, but it loads those of an added folder.
    for number, skills in enumerate(_nested_skills()):
        options += ["--add-dir", f"{_STAND_IN}-{number}"]
        links[f"{_STAND_IN}-{number}/.claude/skills"] = os.path.abspath(skills)
    return options, links


def _nested_skills() -> list[str]:
    """List the committed `.claude/skills` folders below the top of the workspace."""
    if not os.path.exists(".git"):
        return []
    import subprocess  # Only this needs it, and every runner would pay for the import.

    argv = ["git", "ls-files", "-z", "--", "*/.claude/skills", "*/.claude/skills/*"]
    try:
        listed = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    packages = {os.fsdecode(path).partition("/.claude/skills")[0] for path in listed.split(b"\0") if path}
    return [f"{package}/.claude/skills" for package in sorted(packages)]


def mcp_servers(spec: HarnessSpec) -> Json:
    return read_object(PLACES.repository_mcp_servers, "mcpServers") if spec.trusts_repository else {}


def overrides(spec: HarnessSpec, environment: dict[str, str]) -> Json:
    """Return the settings that outrank the repository's. `environment` is what Mosaic sets for Claude Code."""
    if not spec.trusts_repository:
        # A skill can declare hooks too. The switch is for all hooks, so it stays off if the user has their own.
        return {} if spec.settings.keys() & {"hooks", "statusLine"} else {"disableAllHooks": True}
    named = [name for path in _SETTINGS for name in read_object(path, "env")]
    # Claude Code reads its settings again when they change, so these two are fixed even if nothing names them yet.
    named += ["ANTHROPIC_BASE_URL", "CLAUDE_CODE_TRANSCRIPT_LOCAL_GC"]
    kept = (name for name in named if name in environment or _RESERVED.fullmatch(name))
    return {"env": {name: environment.get(name, os.environ.get(name, "")) for name in kept}, "apiKeyHelper": ""}
