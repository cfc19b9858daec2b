"""Any agent that speaks version 1 of the Agent Client Protocol. Its entry in the config says how to start it.

These placeholders are filled in anywhere in the entry's `command`, `env` and `settings`. An entry with none of the
first three runs without a model, and its spend is what the agent reports.

- `{{gateway}}` is the provider's `baseUrl`, as the sandbox reaches it. For Anthropic's API some agents want `/v1` after
  it.
- `{{key}}` is a made-up key, in whose place the gateway puts the real one.
- `{{model}}` is the model's id, without the provider's name.
- `{{settingsFile}}` is a JSON file with the entry's `settings`, which reach the agent in no other way.
- `{{memory}}` is a writable folder that belongs to the session.

Mosaic uses what the agent offers, and tells you what it lacks.

- The memory is kept with `session/resume` or `session/load`. `clear`, `undo` and `fork` begin a new one.
- The role's prompt goes into the system prompt. An agent without one gets it as a message, which it may compact away.
- The answer is its last message after its last tool call. The protocol cannot take text back, so a reply that broke off
  stays in the conversation.
- Permission is always granted, because the sandbox is the boundary. Mosaic offers no files, no terminal and no login.
- An entry of `mcpServers` has `command`, `args` and `env`, or `url`, `type` and `headers`.
- Mosaic does not know where the agent looks, so **a repository's settings apply even without trust**, in the sandbox.
- Its transcripts cannot be read. The compactions that it announces are a lower bound.
"""

import json
from typing import Any

from adapters.adapter import Adapter, Invocation
from adapters.harnesses.acp.driver import AcpDriver
from adapters.harnesses.acp.servers import TOOLS_FILE
from adapters.protocol import placeholders, sandbox_paths
from adapters.protocol.orders import HarnessSpec

MEMORY_FOLDER = "acp"
MEMORY = f"{sandbox_paths.STORE}/{MEMORY_FOLDER}"
_SETTINGS_FILE = f"{sandbox_paths.HOME}/.mosaic/settings.json"


def filled(value: Any, spec: HarnessSpec) -> Any:
    meanings = {
        "gateway": sandbox_paths.GATEWAY_URL,
        "key": sandbox_paths.PLACEHOLDER_KEY,
        "model": spec.model,
        "memory": MEMORY,
        "settingsFile": _SETTINGS_FILE,
    }
    return placeholders.filled(value, meanings)


def invoke(spec: HarnessSpec) -> Invocation:
    files = {_SETTINGS_FILE: json.dumps(filled(spec.settings, spec)), TOOLS_FILE: json.dumps(spec.tools)}
    return Invocation(filled(spec.command, spec), filled(dict(spec.environment), spec), files)


ADAPTER = Adapter(
    invoke,
    AcpDriver,
    title="any ACP agent",
    has_mcp=lambda version: True,
    has_handshake=True,
    is_strict=True,
    repeats_interrupt=True,
    takes_placeholders=True,
    memory_folder=MEMORY_FOLDER,
)
