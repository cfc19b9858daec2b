"""A sandbox's environment, built from nothing."""

import os
from collections.abc import Mapping
from pathlib import Path

from adapters.protocol import sandbox_paths
from launcher.config.settings import Sandbox
from launcher.engine.runs.plan.installation import Installation
from sandbox import system

_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
_OWN_ADDRESSES = ("localhost", ".localhost", system.HOSTNAME, "127.0.0.1", "0.0.0.0", "::1", "::")
"""What a server in the sandbox may print as its address. Requests to these must not go to the proxy.

The rest of 127.0.0.0/8 does go there, so that a person can allow a server of the host's. No address has brackets,
because httpx fails on every request if one does.
"""
_PROXY = {
    "http_proxy": sandbox_paths.GATEWAY_URL,
    "https_proxy": sandbox_paths.GATEWAY_URL,
    "no_proxy": ",".join(_OWN_ADDRESSES),
}


def plain_environment(*first_on_path: str) -> dict[str, str]:
    return {
        "GIT_EDITOR": "true",  # Nobody would close an editor.
        "HOME": sandbox_paths.HOME,
        "LANG": "C.UTF-8",
        "LOGNAME": system.USER,
        "PATH": os.pathsep.join(dict.fromkeys([*first_on_path, *system.PATH, f"{sandbox_paths.HOME}/.local/bin"])),
        "SHELL": "/bin/bash",
        "TERM": "dumb",
        "USER": system.USER,
    }


def run_environment(
    thread: str, sandbox: Sandbox, installation: Installation, host: Mapping[str, str]
) -> dict[str, str]:
    toolchains = [
        entry
        for entry in host.get("PATH", "").split(os.pathsep)
        if any(Path(entry).is_relative_to(shown) or Path(entry) == shown.parent for shown in sandbox.read_only)
    ]
    return {
        **plain_environment(*toolchains, *installation.path),
        # Some programs read only the lower case, and some only the upper.
        **_PROXY,
        **{name.upper(): value for name, value in _PROXY.items()},
        "NODE_USE_ENV_PROXY": "1",
        # uv and requests bring their own authorities, which lack any that this machine was given.
        **{name: _AUTHORITIES for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE") if os.path.exists(_AUTHORITIES)},
        **{name: host[name] for name in sandbox.pass_env if name in host},
        **sandbox.env,
        "MOSAIC_THREAD": thread,
    }


def check_environment(sandbox: Sandbox, host: Mapping[str, str]) -> dict[str, str]:
    """It names no thread and no harness, because a check's result serves every thread that has the same files."""
    return run_environment("", sandbox, Installation(adapter=""), host)
