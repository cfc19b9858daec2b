"""Fixed places inside every sandbox."""

import sys

ROOT = "/mosaic"
HOME = f"{ROOT}/home"
STORE = f"{ROOT}/store"
"""Holds the store's two transcript folders, each a mount of its own, and never the ledger."""
SKILLS = f"{ROOT}/skills"
LIBRARY = f"{ROOT}/lib"
PRIVATE_WORKSPACE = "/workspace"

GATEWAY_PORT = 28080
GATEWAY_URL = f"http://127.0.0.1:{GATEWAY_PORT}"
PLACEHOLDER_KEY = "mosaic-placeholder-key"

TOOL_SOCKET = "\0mosaic-tools"
"""Abstract, so it belongs to the sandbox's network namespace and no `rm` can remove it."""


def python_command(module: str, python: str = sys.executable) -> list[str]:
    """Runs `main()` of one of this package's modules, whatever the environment and working directory hold."""
    # The collector would search the modules for garbage again and again while they load.
    load = f"import gc, sys; gc.disable(); sys.path.append({LIBRARY!r}); import {module} as m; gc.freeze(); gc.enable()"
    return [python, "-ISc", f"{load}; m.main()"]
