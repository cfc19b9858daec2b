"""Finds out which of a harness's MCP servers cannot work inside a sandbox."""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec
import trio

from adapters import registry
from adapters.programs.mcp_probe import SECONDS
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from launcher.config.hosts import HostPort, is_allowed, parse_rules
from launcher.config.settings import Sandbox
from launcher.contract.refusal import SandboxFailed, TooLarge, UnsafeMount
from launcher.engine.runs.link import SandboxSpec
from launcher.engine.runs.plan.harness_spec import has_mcp
from launcher.engine.runs.plan.mounts import PYTHON
from launcher.engine.runs.run import Run
from launcher.engine.runs.sandbox_command import Tail, run_command, run_in_new_sandbox

ADVICE = "A server needs its program in sandbox.readOnly, and its hosts in sandbox.allowHosts."
_PROBE = sandbox_paths.python_command("adapters.programs.mcp_probe", PYTHON)
_SECONDS = SECONDS + 5
_OUTPUT_BYTES = 1 << 16


async def failing_in_run(run: Run, sandbox: Sandbox) -> list[str]:
    """Try the servers beside the harness, where they have the workspace and the allowed hosts."""
    spec, output = run.plan.harness, Tail(_OUTPUT_BYTES)
    applies = spec.trusts_repository and has_mcp(run.plan.installation)
    file = registry.load(spec.adapter).places.repository_mcp_servers if applies else ""
    if not (spec.mcp_servers or file):
        return []
    with trio.move_on_after(_SECONDS), suppress(SandboxFailed):
        await run_command(run.live_link(), _PROBE, output, Tail(), _question(spec.mcp_servers, file))
    hosts = [*run.plan.allow_hosts, *run.thread.hosts]
    return [*_failures(str(output)), *_unreachable(spec.mcp_servers, hosts, sandbox.forward)]


async def failing_in_trial(trial: SandboxSpec, servers: Json, sandbox: Sandbox) -> list[str]:
    """Try the servers in a new sandbox, which has no workspace and no network."""
    output = io.BytesIO()
    with suppress(SandboxFailed, TooLarge, UnsafeMount):
        await run_in_new_sandbox(trial, _PROBE, output, _SECONDS, _OUTPUT_BYTES, _question(servers, ""))
    said = output.getvalue().decode(errors="replace")
    return [*_failures(said), *_unreachable(servers, sandbox.allow_hosts, sandbox.forward)]


def _question(servers: Json, file: str) -> io.BytesIO:
    return io.BytesIO(json.dumps({"servers": servers, "file": file}).encode())


def _failures(output: str) -> list[str]:
    """Read the probe's output. It comes from a sandbox, so it is cut short and quoted."""
    try:
        problems = msgspec.json.decode(output, type=dict[str, str])
    except msgspec.DecodeError:
        return ["The MCP servers could not be tried."]
    first = list(problems.items())[:20]
    return [f"The MCP server {name[:80]!r} does not start in the sandbox: {why[:300]!r}." for name, why in first]


def _unreachable(servers: Mapping[str, Json], hosts: list[str], forwarded: list[int]) -> Iterator[str]:
    """Name the remote servers to which the sandbox has no way. None is contacted."""
    for name, server in servers.items():
        with suppress(ValueError):
            url = urlsplit(str(server.get("url", "")))
            if not url.hostname or "$" in url.hostname or not server.get("enabled", True):
                continue
            place = HostPort(url.hostname, url.port or (80 if url.scheme == "http" else 443))
            if place.host in ("localhost", "127.0.0.1", "::1"):
                if place.port not in forwarded:
                    yield f"The MCP server {name!r} is out of reach: sandbox.forward lacks {place.port}."
            elif not is_allowed(parse_rules(hosts), place):
                yield f"The MCP server {name!r} is out of reach: sandbox.allowHosts lacks {place}."
