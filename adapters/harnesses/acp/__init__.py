"""Any agent that speaks version 1 of the Agent Client Protocol. Its entry in the config says how to start it."""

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
