"""The paths and addresses that are the same inside every sandbox."""

import sys

ROOT = "/mosaic"
HOME = f"{ROOT}/home"
STORE = f"{ROOT}/store"
"""The store's transcript folders are mounted here one by one, so that its ledger stays outside the sandbox."""
FILES = f"{ROOT}/files"
"""The files that were attached to the thread's messages."""
SKILLS = f"{ROOT}/skills"
LIBRARY = f"{ROOT}/lib"
"""The supervisor's copy of the runner is mounted here."""
PRIVATE_WORKSPACE = "/workspace"

GATEWAY_PORT = 28080
GATEWAY_URL = f"http://127.0.0.1:{GATEWAY_PORT}"
PLACEHOLDER_KEY = "mosaic-placeholder-key"

TOOL_SOCKET = "\0mosaic-tools"
"""This is an abstract socket, so it belongs to the sandbox's network namespace and `rm` cannot remove it."""


def python_command(module: str, python: str = sys.executable) -> list[str]:
    """Return a command that runs a module's `main()`, unaffected by the environment and the working directory."""
    # The garbage collector is off during the imports, because it would scan the new modules repeatedly.
    load = f"import gc, sys; gc.disable(); sys.path.append({LIBRARY!r}); import {module} as m; gc.freeze(); gc.enable()"
    return [python, "-ISc", f"{load}; m.main()"]


def tools_server(tools_file: str) -> dict[str, object]:
    """Return the `command` and `args` of the MCP server that offers Mosaic's tools, which that file lists."""
    program, *arguments = python_command("adapters.programs.mcp_bridge")
    return {"command": program, "args": [*arguments, tools_file]}
