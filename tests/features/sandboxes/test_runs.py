"""A run's order, and that nothing of it is left however it ends."""

import signal
import time

import psutil
import pytest

from tests.support.instance import alive, kill, until

ONE_RUN = ["compactions", "spawn", "compactions", "exit"]


@pytest.mark.parametrize(
    ("end", "reason", "says"),
    [
        (lambda mosaic: mosaic("stop", "t"), "stop", "the thread was stopped"),
        (lambda mosaic: mosaic("shutdown"), "shutdown", "the supervisor was shut down"),
        (lambda mosaic: kill(mosaic.supervisor(), signal.SIGTERM), "shutdown", "the supervisor was shut down"),
        (lambda mosaic: kill(mosaic.supervisor()), "supervisor-died", "the supervisor died"),
        (lambda mosaic: kill(mosaic.processes("t")[0].pid), "crash", "bwrap was killed"),
        (lambda mosaic: kill(mosaic.processes("t")[1].pid), "crash", "the sandbox was killed"),
        (lambda mosaic: kill(mosaic.processes("t")[2].pid), "crash", "the harness was killed by SIGKILL"),
    ],
    ids=["stop", "shutdown", "sigterm", "supervisor-killed", "bwrap-killed", "runner-killed", "harness-killed"],
)
def test_every_ending_collects_fails_the_turn_and_leaves_nothing(mosaic, end, reason, says):
    mosaic("start", "t", "-m", "SH setsid sleep 999 &")
    message = mosaic.occupy("t")
    processes = mosaic.processes("t")
    assert "sleep" in [process.name() for process in processes]
    end(mosaic)
    assert mosaic("wait", message, status=1)["text"] == f"The turn failed: {says}"
    assert mosaic.kinds("t")[:4] == ONE_RUN
    assert mosaic.events("t", "exit")[0]["reason"] == reason
    assert not any(map(alive, processes[1:]))
    until(lambda: not alive(processes[0]))
    assert mosaic.ask("t", "SH ls") == ""  # The turn that made `occupied` did not run again.


def test_a_turn_that_takes_too_long_ends_its_run(mosaic):
    mosaic.configure(turnSeconds=2)
    mosaic("start", "t")
    assert "timed out after 2 s" in mosaic.failure("t", "SLEEP 600")
    assert mosaic.kinds("t") == ONE_RUN
    assert mosaic.events("t", "exit")[0]["reason"] == "timeout"
    assert mosaic.ask("t", "SH echo next") == "next\n"


@pytest.mark.parametrize(
    ("directive", "says", "exits"),
    [("FAIL", "told to FAIL", []), ("CRASH", "killed by SIGKILL", [(None, 9)]), ("NOMARKER", "status 0", [(0, None)])],
)
def test_a_failed_turn_names_its_cause_and_the_next_works(mosaic, directive, says, exits):
    mosaic("start", "t")
    assert says in mosaic.failure("t", directive)
    assert [(event["code"], event["signal"]) for event in mosaic.events("t", "exit")] == exits
    assert mosaic.ask("t", "SH echo next") == "next\n"


def test_a_run_that_keeps_dying_backs_off_and_fails_the_thread(mosaic):
    mosaic("start", "t")
    with mosaic.client() as client:
        *_, last = [client.send("t", text) for text in ["SLEEP 0.5\nCRASH", *["CRASH"] * 4, "hello"]]
    assert "died 5 times in a row" in mosaic("wait", last, status=1)["text"]
    assert mosaic.thread("t")["state"] == "failed"
    assert len(mosaic.events("t", "spawn")) == 5
    assert mosaic.ask("t", "SH echo back") == "back\n"


def test_an_idle_sandbox_outlives_the_ten_seconds_of_a_worker_thread(mosaic):
    pid = mosaic("start", "t")["pid"]
    time.sleep(12)
    assert mosaic.ask("t", "SH echo here") == "here\n"
    assert mosaic.thread("t")["pid"] == pid


def test_a_runner_ends_by_itself_when_its_supervisor_dies(mosaic):
    mosaic("start", "t", "-m", "SH setsid sleep 999 &")
    processes = mosaic.processes("t")
    kill(mosaic.supervisor())
    until(lambda: not any(map(alive, processes)))


def test_the_sweep_ends_a_runner_that_is_stuck(mosaic, workspace):
    mosaic("start", "t", "--workspace", workspace, "-m", "hello")
    runner = mosaic.processes("t")[1]
    runner.suspend()
    kill(mosaic.supervisor())
    assert mosaic("start", "other", "--workspace", workspace)["state"] == "idle"
    assert not alive(runner)
    assert mosaic.kinds("t") == ONE_RUN


def test_a_workspace_is_busy_by_any_spelling_and_inside_and_around(mosaic, workspace, tmp_path):
    (inner := workspace / "src/deep").mkdir(parents=True)
    (tmp_path / "link").symlink_to(workspace / "src")
    mosaic("start", "first", "--workspace", workspace / "src")
    for spelling in [f"{workspace}/src/", "../app/./src", f"{inner}/..", tmp_path / "link", inner, workspace]:
        assert "first" in mosaic.refusal("start", "second", "--workspace", spelling, code="workspace-busy")
    assert [thread["name"] for thread in mosaic("ls")] == ["first"]
    (sibling := workspace / "src2").mkdir()
    mosaic("start", "sibling", "--workspace", sibling)
    mosaic("stop", "first")
    mosaic("start", "second", "--workspace", inner)
    mosaic.refusal("send", "first", "hello", code="workspace-busy")
    assert (mosaic("log", "first"), mosaic.thread("first")["state"]) == ([], "stopped")


def test_a_failed_start_frees_the_lock(mosaic, workspace, tmp_path):
    (broken := tmp_path / "bin/bwrap").parent.mkdir()
    broken.write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n")
    broken.chmod(0o755)
    mosaic.run("reload", env=mosaic.environment | {"PATH": f"{broken.parent}:/usr/bin"})
    assert "uid map" in mosaic.refusal("start", "t", "--workspace", workspace, code="sandbox-failed")
    mosaic("reload")
    (workspace / ".git").symlink_to(tmp_path / "cwd")
    assert "symlink" in mosaic.refusal("start", "t", "--workspace", workspace, code="unsafe-mount")
    (workspace / ".git").unlink()
    assert mosaic("start", "t", "--workspace", workspace)["state"] == "idle"


def test_twenty_first_commands_start_one_supervisor(mosaic):
    commands = [mosaic.spawn("ls", "--json") for _ in range(20)]
    assert {command.communicate() for command in commands} == {("[]\n", "")}
    ours = [p for p in psutil.process_iter(["cmdline"]) if str(mosaic.config_file) in (p.info["cmdline"] or ())]
    assert [process.pid for process in ours] == [mosaic.supervisor()]


def test_serve_runs_in_the_foreground_and_only_once(mosaic):
    with mosaic.spawn("serve", "--json") as serve:
        assert str(serve.pid) in serve.stdout.readline()
        mosaic.refusal("serve", code="exists")
        mosaic("start", "t")
        serve.send_signal(signal.SIGINT)
        assert serve.wait() == 0
    assert mosaic("shutdown") == {"stopped": False}
    assert mosaic("ls")[0]["state"] == "asleep"


def test_a_workspace_that_was_replaced_stays_busy_and_gets_the_next_turn(mosaic, workspace):
    mosaic("start", "t", "--workspace", workspace)
    workspace.rename(workspace.with_name("old"))
    workspace.mkdir()
    mosaic.refusal("start", "other", "--workspace", workspace, code="workspace-busy")
    mosaic.ask("t", "SH touch new")
    assert (workspace / "new").exists()
