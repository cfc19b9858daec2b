"""Harnesses, agents and clients that misbehave."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from tests.soak.chaos import Chaos
from tests.soak.chaos_landing import LandingChaos
from tests.support.instance import Command, alive, kill, until


def test_a_short_night_of_chaos(mosaic, disk):
    report = Chaos(mosaic, seed=1, disk=disk).run(kills=40)
    assert report.violations == []
    assert report.answered > 0 < report.failed
    assert report.restarts > 0
    assert report.steered > 0 < report.fills
    assert report.went_on_with_answer > 0


def test_a_short_day_of_landings_beside_a_person(mosaic):
    report = LandingChaos(mosaic, seed=1).run(kills=5)
    assert report.violations == [] and report.landings["landed"] > 0


def test_the_sweep_never_signals_a_reused_pid(mosaic):
    mosaic("start", "t")
    kill(mosaic.supervisor())
    with subprocess.Popen(["sleep", "60"]) as bystander, closing(sqlite3.connect(mosaic.root / "mosaic.db")) as db:
        with db:
            changed = db.execute(
                "UPDATE runs SET processes = json_set(CAST(processes AS TEXT), '$[0].pid', ?)", [bystander.pid]
            )
        assert changed.rowcount == 1
        assert mosaic.events("t", "exit")[0]["reason"] == "supervisor-died"
        assert bystander.poll() is None
        bystander.kill()


def as_pi(mosaic, script):
    """A shell script in Pi's place, for what the real one cannot be made to do."""
    script = f"""echo '{{"type": "response", "command": "get_state", "success": true, "data": {{}}}}'; {script}"""
    local = {"api": "openai-completions", "baseUrl": "http://127.0.0.1:9"}
    mosaic.configure(harnesses={"pi": {"command": ["sh", "-c", script]}}, providers={"local": local})
    mosaic("start", "t", "--harness", "pi", "--model", "local/m")
    return Path(mosaic.thread("t")["workspace"])


def test_a_harness_gets_sigterm_and_time_before_it_is_killed(mosaic):
    workspace = as_pi(mosaic, "trap 'touch asked' TERM; touch up; while :; do sleep 0.1; done")
    until((workspace / "up").exists)
    processes = mosaic.processes("t")
    mosaic("stop", "t")
    assert (workspace / "asked").exists()
    assert not any(map(alive, processes))
    assert [(event["reason"], event["signal"]) for event in mosaic.events("t", "exit")] == [("stop", 9)]


def test_the_next_supervisor_lets_a_harness_finish_the_stop_that_it_has_begun(mosaic):
    """The harness goes on only once the next supervisor has opened its runner's pidfd, and so waits for it."""
    workspace = as_pi(mosaic, "trap 'read go < gate; touch finished; exit' TERM; mkfifo gate; sleep 600 & wait")
    until((workspace / "gate").exists)
    runner = mosaic.thread("t")["pid"]
    kill(mosaic.supervisor())
    with open(workspace / "gate", "w") as gate, mosaic.spawn("serve") as server:
        until(lambda: f"Pid:\t{runner}\n" in descriptors_of(server.pid))
        gate.close()
        assert mosaic.events("t", "exit") and (workspace / "finished").exists()
        mosaic("shutdown")


def descriptors_of(pid):
    with suppress(FileNotFoundError):
        return "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return ""


def test_a_harness_that_ignores_an_interrupt_is_ended(mosaic):
    as_pi(mosaic, "exec cat > /dev/null")
    message = mosaic.post("t", "hello")
    mosaic("interrupt", "t")
    assert "the harness had to be ended" in mosaic("wait", message, status=1)["text"]


TEXT = json.dumps({"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": "x" * 5000}})
CALLS = """from socket import *
while True:
    s = socket(AF_UNIX); s.connect("\\0mosaic-tools"); s.send(b"{\\"method\\": \\"state\\", \\"params\\": {}}\\n")"""
CONNECTIONS = """import socket, time
held = [socket.create_connection(("127.0.0.1", 28080)) for _ in range(350)]; time.sleep(60)"""
FLOODS = {
    "text": f"yes '{TEXT}'",
    "one endless line": "cat /dev/zero",
    "stderr": "yes >&2",
    "malformed events": """yes '{"type": "message_end", "message": {"role": "assistant", "content": [1]}}'""",
    "compactions": """yes '{"type": "compaction_end", "result": {}}'""",
    "tools": f"python3 -c '{CALLS}'",
    "gateway": f"python3 -c '{CONNECTIONS}'",
}


@pytest.mark.parametrize("flood", FLOODS)
def test_a_flood_and_a_client_that_stops_reading_harm_nobody_else(mosaic, flood):
    workspace = as_pi(mosaic, f"read request; touch up; {FLOODS[flood]} & exec cat > /dev/null")
    mosaic("start", "neighbour")
    with socket.socket(socket.AF_UNIX) as deaf:
        deaf.connect(str(mosaic.root / "host.sock"))
        send = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "message.send",
            "params": {"thread": "t", "text": "go", "wait": True},
        }
        deaf.sendall(json.dumps(send).encode() + b"\n")
        until((workspace / "up").exists)
        for _ in range(8):
            assert mosaic.ask("neighbour", "SH sleep 0.1; echo here") == "here\n"
        assert mosaic.thread("t")["state"] == "busy"
        for process in (psutil.Process(mosaic.supervisor()), mosaic.processes("t")[1]):
            assert process.memory_info().rss < 150 << 20
        mosaic("stop", "t")
        assert len(mosaic("events", "t")) < 1000
        mosaic("shutdown")


def test_a_symlinked_data_root_and_a_git_file_both_start(mosaic, workspace, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    mosaic.root.symlink_to(tmp_path / "elsewhere")
    (workspace / ".git").write_text(f"gitdir: {tmp_path}/main.git\n")
    done = mosaic.run("start", "t", "--workspace", workspace, "-m", "COMPACT\nSH echo x > .git")
    assert ("Read-only" in done.stdout, "git will not work" in done.stderr) == (True, True)
    assert mosaic("start", "private", "-m", "COMPACT")["ok"]
    mosaic.refusal("start", "u", "--workspace", tmp_path / "elsewhere", code="unsafe-mount")


def test_a_resolv_conf_that_is_a_dangling_symlink_does_not_matter(mosaic):
    kept = [
        word
        for name in os.listdir("/etc")
        if name != "resolv.conf"
        for word in ("--ro-bind-try", *[f"/etc/{name}"] * 2)
    ]
    link = ["--symlink", "../run/systemd/resolve/nowhere.conf", "/etc/resolv.conf"]
    mosaic.prefix = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc", *kept, *link]
    assert mosaic("start", "t", "-m", "SH getent hosts localhost")["text"].split()[1] == "localhost"


FAILING_ONCE = """
from launcher.features.landing.queue import LandingQueue
from launcher.supervisor.main import main
work = LandingQueue._start_what_is_due
def fail(queue, nursery):
    if queue._records.landings.open():
        LandingQueue._start_what_is_due = work
        raise KeyError("a bug")
LandingQueue._start_what_is_due = fail
main()
"""


def test_an_error_in_background_work_ends_no_run_and_that_work_goes_on(mosaic, repo):
    serve = [sys.executable, "-c", FAILING_ONCE, mosaic.config_file, "--background"]
    with Command(serve, env=mosaic.environment, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline()
        mosaic("start", "t", "--repo", repo, "-m", "SH touch a && git add a && git commit -qm Work")
        runner = mosaic.thread("t")["pid"]
        assert (mosaic("land", "t")[0]["state"], mosaic.thread("t")["pid"]) == ("landed", runner)
        mosaic("shutdown")
    log = mosaic.root / "supervisor.log"
    assert "Failed to work through the landing queue" in log.read_text()
    log.unlink()
