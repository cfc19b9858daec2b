"""opencode, which speaks ACP. This gives it its model and its instructions, and keeps it off the network.

- Its `command` is the program alone, and its `settings` are the keys of `opencode.json`.
- Its search tools need `rg` in the sandbox. The packages of a trusted `.opencode/package.json` need `@npm`.
- For a model that it does not know, set `contextWindow`, or it never compacts. Set `images` too if the model takes
  them.
- A repository's `AGENTS.md` or `CLAUDE.md` and its skills always apply.
- If the model's reply breaks off and it asks again, the answer begins with the broken piece.
- On a busy machine it may lose the end of a command's long output, so `repeatLimit` notices a loop later.
"""

import glob
import json
import os
import re
from collections.abc import Iterator

from adapters.adapter import (
    ANTHROPIC_MESSAGES,
    OPENAI_COMPLETIONS,
    OPENAI_RESPONSES,
    Invocation,
    SettingPlaces,
    Step,
    merged,
)
from adapters.harnesses import acp
from adapters.harnesses.acp.driver import AcpDriver
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec

_CONFIG_DIR = f"{sandbox_paths.HOME}/.config/opencode"
_PROMPT_FILE = f"{_CONFIG_DIR}/mosaic-prompt.md"
_LIBRARIES = {
    ANTHROPIC_MESSAGES: "@ai-sdk/anthropic",
    OPENAI_COMPLETIONS: "@ai-sdk/openai-compatible",
    OPENAI_RESPONSES: "@ai-sdk/openai",
}
"""The library that speaks each API. All three are part of opencode's program."""
_BUILT_IN = {("anthropic", ANTHROPIC_MESSAGES), ("openai", OPENAI_RESPONSES)}
_SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
_PLUGIN_LIBRARY = "@opencode-ai/plugin"
_SPILL_FILE = re.compile(r"/tool-output/\w+")
"""A long result names the file that holds all of it, and that name differs from call to call."""
_SKILLS = (".opencode/skills", ".opencode/skill")
_PLACES = SettingPlaces(
    instructions=(".config/opencode/AGENTS.md",),
    skills=(".config/opencode/skills",),
    never_passed_on=tuple(
        f".config/opencode/{name}" for name in ("opencode.json", "opencode.jsonc", "agents", "commands", "plugins")
    ),
    need_trust=("opencode.json", "opencode.jsonc", ".opencode"),
    uncommitted=("AGENTS.md", "CLAUDE.md"),
)


def invoke(spec: HarnessSpec) -> Invocation:
    config = _config(spec)
    config = merged(config, spec.settings) | {
        "instructions": [*config["instructions"], *spec.settings.get("instructions", ())]
    }
    invocation = acp.invoke(spec._replace(settings={}))
    environment = {
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
        "OPENCODE_DISABLE_PROJECT_CONFIG": "0" if spec.trusts_repository else "1",
        # Unlike a file of settings, this outranks a trusted repository's own.
        "OPENCODE_CONFIG_CONTENT": json.dumps(acp.filled(config, spec)),
        "OPENCODE_DB": f"{acp.MEMORY}/opencode.db",
    }
    files = {**invocation.files, _PROMPT_FILE: spec.prompt, **_as_if_installed(_CONFIG_DIR)}
    if spec.trusts_repository and _needs_no_packages(folder := f"{sandbox_paths.PRIVATE_WORKSPACE}/.opencode"):
        files |= _as_if_installed(folder)  # Only in a clone. In a person's own folder it would mislead their opencode.
    return Invocation([*invocation.argv, "acp"], {**environment, **invocation.environment}, files)


def _as_if_installed(folder: str) -> dict[str, str]:
    """Without these files, opencode fetches its library for plugins from npm into each folder of settings."""
    lock = {"packages": {"": {"dependencies": {_PLUGIN_LIBRARY: "*"}}}}
    return {f"{folder}/node_modules/.keep": "", f"{folder}/package-lock.json": json.dumps(lock)}


def _needs_no_packages(folder: str) -> bool:
    if not os.path.isdir(folder) or glob.glob(f"{folder}/package*.json"):
        return False
    for path in filter(os.path.isfile, glob.glob(f"{folder}/*/*.[jt]s")):
        with open(path, errors="replace") as script:
            if _PLUGIN_LIBRARY in script.read():
                return False
    return True


def _config(spec: HarnessSpec) -> Json:
    # Under a provider's own name, opencode knows the limits and the quirks of that provider's models.
    provider = spec.provider if (spec.provider, spec.api) in _BUILT_IN else "mosaic"
    options = {
        "baseURL": sandbox_paths.GATEWAY_URL + ("/v1" if spec.api == ANTHROPIC_MESSAGES else ""),
        "apiKey": sandbox_paths.PLACEHOLDER_KEY,
        # The gateway may hold a request for hours.
        **dict.fromkeys(("timeout", "headerTimeout", "chunkTimeout"), False),
    }
    models = {"whitelist": [spec.model], "models": {spec.model: _model(spec.model_limits)}}
    # When it leaves out a repository's settings, opencode also leaves out the texts that it has for the model.
    texts, skills = ([], []) if spec.trusts_repository else (_present("AGENTS.md", "CLAUDE.md")[:1], _present(*_SKILLS))
    return {
        "model": f"{provider}/{spec.model}",
        "small_model": f"{provider}/{spec.model}",
        "enabled_providers": [provider],
        "provider": {provider: {"npm": _LIBRARIES[spec.api], "options": options, **models}},
        "instructions": [_PROMPT_FILE, *texts],
        "skills": {"paths": [*skills, *([sandbox_paths.SKILLS] if spec.has_skills else [])]},
        "agent": {"title": {"disable": True}},  # A title costs a request, and nobody sees it.
        "share": "disabled",
        "snapshot": False,  # Mosaic has checkpoints of its own.
        "experimental": {"mcp_timeout": 7 * 24 * 3600 * 1000},  # Some of Mosaic's tools wait for a long time.
    }


def _model(limits: Json) -> Json:
    model: Json = {}
    if "contextWindow" in limits or "maxTokens" in limits:  # opencode wants both, and takes 0 as unknown.
        model["limit"] = {"context": limits.get("contextWindow", 0), "output": limits.get("maxTokens", 0)}
    if "images" in limits:
        model["modalities"] = {"input": ["text", "image"] if limits["images"] else ["text"], "output": ["text"]}
    if "reasoning" in limits:
        model["reasoning"] = limits["reasoning"]
    return model


def _present(*paths: str) -> list[str]:
    return [os.path.abspath(path) for path in paths if os.path.exists(path)]


class OpencodeDriver(AcpDriver):
    def comparable(self, result: str) -> str:
        return _SPILL_FILE.sub("", result)

    def instructions(self, spec: HarnessSpec) -> Iterator[str]:
        """They are in its system prompt, where a compaction cannot drop them."""
        yield from ()

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {"params": {"update": {"status": "completed", "rawOutput": {"metadata": {"exit": status}}} as update}}:
                if status != 0:  # To opencode, a command that failed is a call that succeeded.
                    update["status"] = "failed"
        match event:
            case {"params": {"update": {"rawInput": {"command": _, "cwd": folder} as given}}} if folder == os.getcwd():
                del given["cwd"]  # The model did not write that.
        return super().receive(event)


ADAPTER = acp.ADAPTER._replace(
    invoke=invoke,
    driver=OpencodeDriver,
    title="opencode",
    apis=tuple(_LIBRARIES),
    package="opencode-ai",
    tested=("1.19.5",),
    can_continue=True,
    headers=("x-opencode-",),
    places=_PLACES,
)
