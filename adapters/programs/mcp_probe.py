"""Starts MCP servers as a harness would, and prints a JSON object of those that do not answer, with the reasons.

Its stdin has the `servers`, and the `file` in which the repository lists more, if that applies.
"""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from adapters.harnesses.mcp_variables import expanded
from adapters.harnesses.repository import read_mcp_servers
from adapters.protocol.lines import Json, LineSplitter, decode, encode

SECONDS = 10
_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "mosaic", "version": "1"}}


def _problem(server: Json) -> str | None:
    try:
        return _try(server) if "command" in server and server.get("enabled", True) else None
    except OSError as error:
        return f"{error.filename}: {error.strerror}"
    except (AttributeError, TypeError, ValueError):
        return "its entry is not valid"


def _try(server: Json) -> str | None:
    with tempfile.TemporaryFile() as complaints:
        child = subprocess.Popen(
            [expanded(word) for word in (server["command"], *server.get("args", ()))],
            env=os.environ | {name: expanded(value) for name, value in server.get("env", {}).items()},
            cwd=expanded(server.get("cwd", ".")),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
            start_new_session=True,
        )
        assert child.stdin
        assert child.stdout
        problem = _greet(child.stdin.fileno(), child.stdout.fileno())
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        complaints.seek(max(0, complaints.seek(0, os.SEEK_END) - 4000))
        lines = complaints.read().decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if "error" in line.lower()]
    said = "".join((errors or lines)[-1:]).strip()[:200]
    return f"{problem}: {said}" if problem and said else problem


def _greet(stdin: int, stdout: int) -> str | None:
    """Any answer will do, even an error: a server may speak only a later revision of the protocol."""
    with suppress(BrokenPipeError):
        os.write(stdin, encode({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _GREETING}))
    deadline, splitter = time.monotonic() + SECONDS, LineSplitter(1 << 20)
    while (left := deadline - time.monotonic()) > 0 and select.select([stdout], [], [], left)[0]:
        if not (data := os.read(stdout, 1 << 16)):
            return "it ended without an answer"
        if any(line.get("id") == 1 for line in filter(None, map(decode, splitter.feed(data)))):
            return None
    return f"it gave no answer in {SECONDS} s"


def main() -> None:
    asked = json.load(sys.stdin)
    servers = read_mcp_servers(asked["file"]) | asked["servers"]
    with ThreadPoolExecutor(32) as pool:
        problems = dict(zip(servers, pool.map(_problem, servers.values()), strict=True))
    json.dump({name: problem for name, problem in problems.items() if problem}, sys.stdout)
