"""Mosaic beside other sandboxes, and beside the bare harness."""

import json
import statistics
import subprocess
import sys
from contextlib import suppress

from fixtures import pinned
from fixtures.file_server import FileServer
from fixtures.model_server import ModelServer
from launcher.client import Refusal
from tests.soak.benchmarks.measure import PEERS, Row, in_turn, process
from tests.support.instance import MOSAIC


def starting(mosaic):
    mosaic("ls")
    (native,) = PEERS.glob("@openai/codex-linux-*/vendor/*/*/codex")
    with mosaic.client() as client:

        def tidy():
            with suppress(Refusal):
                client.remove("t", force=True)

        whole, srt, codex, ready, binary = in_turn(
            process(mosaic, MOSAIC, "start", "t", "--harness", "stub", "-m", "hi"),
            process(mosaic, PEERS / ".bin/srt", "/bin/true"),
            process(mosaic, PEERS / ".bin/codex", "sandbox", "/bin/true"),
            lambda: client.start("t"),
            process(mosaic, native, "sandbox", "/bin/true"),
            between=tidy,
        )
    yield Row("`mosaic start -m hi` with the stub, whole process", whole, "`srt`", srt)
    yield Row("the same", whole, "`codex sandbox`", codex)
    yield Row("`thread.start` to runner ready", ready, "Codex's native binary", binary)


def listing(mosaic):
    mosaic("start", "t")
    bare = process(mosaic, sys.executable, "-c", "import argparse, json, socket")
    ours, theirs = in_turn(process(mosaic, MOSAIC, "ls", "--json"), bare, rounds=51)
    yield Row("`mosaic ls --json`, whole process", ours, "Python importing argparse, json and socket", theirs)


def warm_turn(mosaic):
    with ModelServer() as model:
        mosaic.use("pi-1.10.0", model)
        mosaic("start", "t", "-m", "hi")
        (agent := mosaic.folder / "agent").mkdir()
        (agent / "models.json").write_text(json.dumps({"providers": {"anthropic": {"baseUrl": model.url}}}))
        (agent / "settings.json").write_text('{"cacheWarming": "off"}')
        variables = {"PI_CODING_AGENT_DIR": str(agent), "PI_OFFLINE": "1", "PI_TELEMETRY": "0"}
        pi = [*pinned.command("pi-1.10.0"), "--model", mosaic.thread("t")["model"], "-ne", "-ns", "-np", "--no-themes"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": mosaic.cwd}
        with (
            subprocess.Popen([*pi, "--mode", "rpc"], env=mosaic.environment | variables, **pipes) as rpc,
            mosaic.client() as client,
        ):

            def bare_turn():
                rpc.stdin.write(b'{"type": "prompt", "message": "hi"}\n')
                rpc.stdin.flush()
                while json.loads(rpc.stdout.readline())["type"] != "agent_settled":
                    pass

            def turn():
                assert client.ask("t", "hi")["text"] == "ok"

            ours, bare = in_turn(turn, bare_turn, rounds=51)
        (per_turn,) = in_turn(process(mosaic, *pi, "-p", "hi", **variables), rounds=7)
    yield Row("a warm Pi turn", ours, "`pi -p`", per_turn)
    yield Row("the same", ours, "bare Pi in RPC mode", bare)


def download(mosaic):
    with (mosaic.cwd / "big").open("wb") as big:
        big.truncate(100_000_000)
    with FileServer(mosaic.cwd) as server:
        mosaic("start", "t", "--allow-host", server.address)
        network = {"allowedDomains": ["127.0.0.2"], "deniedDomains": []}
        files = {"denyRead": [], "allowWrite": [], "denyWrite": []}
        (settings := mosaic.folder / "srt.json").write_text(json.dumps({"network": network, "filesystem": files}))
        curl = f"no_proxy= NO_PROXY= curl -fsS -o /dev/null -w '%{{size_download}} %{{time_total}}' {server.url}/big"
        clients = (
            process(mosaic, MOSAIC, "exec", "t", "--", "sh", "-c", curl),
            process(mosaic, PEERS / ".bin/srt", "--settings", settings, "-c", curl),
        )
        rounds = [[client().split() for client in clients] for _ in range(9)]
    assert {size for pair in rounds for size, _ in pair} == {b"100000000"}
    ours, theirs = (1000 * statistics.median(float(pair[side][1]) for pair in rounds) for side in (0, 1))
    yield Row("a 100 MB download through the proxy", ours, "`srt`'s proxy", theirs)
