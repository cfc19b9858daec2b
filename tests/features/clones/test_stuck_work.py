"""A clone, a fetch, a key command or a set-up that is stuck holds up no command, and ends with whoever wanted it."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from fixtures.git_remote import GitRemote
from launcher.client import Disconnected
from tests.support.gates import PATIENCE, KeyGate, in_background, output_of, promptly
from tests.support.instance import alive, kill, until

LAUNCH = 'TOOL launch {"name": "coder", "role": "coder", "message": "hello"}'


@pytest.fixture
def remote(mosaic, repo):
    """It depends on `mosaic` so that it is released before the supervisor is shut down."""
    with GitRemote(repo) as server:
        yield server


@pytest.fixture
def gate(mosaic, model):
    with KeyGate(mosaic, model) as gate:
        yield gate


def stuck_git(remote):
    """Returns once git is waiting for the remote, with its processes: the command and its helpers."""
    until(remote.reached.is_set)
    found = [
        process
        for process in psutil.process_iter(["name", "cmdline"])
        if process.info["name"].startswith("git") and remote.url in (process.info["cmdline"] or [])
    ]
    assert len(found) > 1
    return found


def assert_all_end(processes):
    until(lambda: not any(map(alive, processes)), seconds=PATIENCE)


def end(mosaic, how, thread):
    if how == "kill":
        kill(mosaic.supervisor())
    else:
        promptly(mosaic, how, *([thread] if how == "stop" else []))


@pytest.mark.parametrize("how", ["stop", "shutdown", "kill"])
def test_a_launch_that_waits_for_a_silent_remote_ends_with_its_pm(mosaic, remote, how):
    mosaic("start", "pm", "--role", "pm", "--repo", remote.url)
    remote.hold()
    message = mosaic.post("pm", LAUNCH)
    processes = stuck_git(remote)
    end(mosaic, how, "pm")
    assert_all_end(processes)
    remote.release()
    assert mosaic("wait", message, status=1)["ok"] is False
    assert mosaic.tool("pm", "threads") == []
    assert [thread["name"] for thread in mosaic("ls")] == ["pm"]


@pytest.mark.parametrize("how", ["ctrl-c", "shutdown"])
def test_a_start_that_is_given_up_during_its_clone_leaves_no_git_and_no_thread(mosaic, remote, how):
    remote.hold()
    with in_background(mosaic, "start", "t", "--repo", remote.url) as start:
        processes = stuck_git(remote)
        start.send_signal(signal.SIGINT) if how == "ctrl-c" else promptly(mosaic, "shutdown")
        assert_all_end(processes)
    remote.release()
    assert mosaic("ls") == []
    assert mosaic("start", "t", "--repo", remote.url, "-m", "SH ls")["text"] == "README.md\n"


def test_rm_merged_that_waits_for_a_silent_remote_does_not_hold_up_stop(mosaic, remote):
    mosaic("start", "t", "--repo", remote.url)
    remote.hold()
    with in_background(mosaic, "rm", "--merged", "--json") as removal:
        stuck_git(remote)
        promptly(mosaic, "stop", "t")
        remote.release()
        assert json.loads(output_of(removal)) == {"removed": []}
    assert mosaic.thread("t")["state"] == "stopped"


@pytest.mark.parametrize("how", ["stop", "shutdown", "kill"])
def test_a_slow_key_command_ends_with_the_wake_and_so_do_its_children(mosaic, gate, how):
    mosaic("start", "t", "--model", gate.MODEL)
    mosaic("stop", "t")
    gate.close()
    with in_background(mosaic, "resume", "t"):
        child = gate.reached()
        end(mosaic, how, "t")
        assert_all_end([child])
    gate.open()
    assert mosaic.ask("t", "SH echo back") == "back\n"


def assert_stop_cancels(mosaic, start):
    promptly(mosaic, "stop", "t")
    assert json.loads(output_of(start, status=1))["error"]["code"] == "cancelled"
    assert [(thread["name"], thread["state"], thread["pid"]) for thread in mosaic("ls")] == [("t", "stopped", None)]


def test_a_start_that_is_stopped_during_its_key_command_is_cancelled(mosaic, gate):
    gate.close()
    with in_background(mosaic, "start", "t", "--json", "--model", gate.MODEL) as start:
        gate.reached()
        assert_stop_cancels(mosaic, start)
    gate.open()
    assert mosaic.ask("t", "SH echo back") == "back\n"


@pytest.fixture
def slow_setup(mosaic, repo):
    """The project's set-up waits for a file named `go` in the workspace."""
    setup = "touch begun; until [ -e go ]; do sleep 0.05; done; touch ready"
    mosaic.configure(projects={"app": {"repo": str(repo), "setup": setup}})
    mosaic("ls")


def workspace_in_setup(mosaic):
    workspace = Path(until(lambda: mosaic("ls"))[0]["workspace"])
    until((workspace / "begun").exists)
    return workspace


@pytest.mark.parametrize("message", [[], ["-m", "hello"]], ids=["alone", "with a message"])
def test_a_start_that_is_stopped_during_its_setup_is_cancelled(mosaic, repo, slow_setup, message):
    with in_background(mosaic, "start", "t", "--json", "--repo", repo, *message) as start:
        workspace_in_setup(mosaic)
        assert_stop_cancels(mosaic, start)


def test_start_and_its_message_outlast_a_supervisor_that_is_killed_during_the_setup(mosaic, repo, slow_setup):
    with in_background(mosaic, "start", "t", "--repo", repo, "-m", "SH ls ready") as start:
        workspace = workspace_in_setup(mosaic)
        kill(mosaic.supervisor())
        (workspace / "go").touch()
        assert output_of(start) == "ready\n"
    assert [row["class"] for row in mosaic("log", "t")] == ["REQUEST", "RESULT"]


def test_a_start_that_is_retried_with_its_key_finishes_the_setup_that_was_cut_off(mosaic, repo, slow_setup):
    def start(client):
        return client.call("thread.start", thread="t", repo=str(repo), key="once")

    with ThreadPoolExecutor() as pool:
        with mosaic.client() as first:
            attempt = pool.submit(start, first)
            try:
                workspace = workspace_in_setup(mosaic)
            finally:
                kill(mosaic.supervisor())
            assert isinstance(attempt.exception(), Disconnected)
        mosaic("ls")
        (workspace / "go").touch()
        with mosaic.client() as second:
            retry = pool.submit(start, second)
            try:
                assert retry.result(timeout=PATIENCE)["workspace"] == str(workspace)
            finally:
                second.abandon()
    assert (workspace / "ready").exists()
