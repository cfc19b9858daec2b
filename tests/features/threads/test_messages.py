"""No message hangs or vanishes."""

import re
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fixtures.model_replies import Say, shell
from tests.support.instance import kill, until


def test_the_request_has_its_header_and_the_log_has_both_sides(mosaic):
    result = mosaic("start", "t", "-m", "hello\n")
    request, answer = mosaic("log", "t")
    assert result["text"].endswith(
        f"\n\nMessage {request['id']} from human, sent {request['at']}, class REQUEST:\n\nhello\n"
    )
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", request["at"])
    assert [request[key] for key in ("from", "to", "class", "replyTo")] == ["human", "t", "REQUEST", None]
    assert [answer[key] for key in ("from", "to", "class", "replyTo")] == ["t", "human", "RESULT", request["id"]]


@pytest.mark.parametrize("text", ["/clear", "-v", "--help me", "@file", "a\u2028b\x1b[2J", "--x=y"])
def test_awkward_text_arrives_whole(mosaic, text):
    assert mosaic("start", "t", "-m", text)["text"].endswith(f":\n\n{text}")
    assert mosaic("send", "t", text)["text"].endswith(f":\n\n{text}")


def test_a_message_may_hold_four_mebibytes_and_no_more(mosaic):
    mosaic("start", "t")
    text = "\x01" * (4 << 20)
    assert mosaic("send", "t", "-", input=text)["text"].endswith("[The answer was cut at 4 MiB.]")
    assert mosaic("log", "t")[0]["text"] == text
    mosaic.refusal("send", "t", "-", input=text + "x", code="too-large")
    mosaic.refusal("start", "u", "-m", " \n", code="invalid-request")
    assert len(mosaic("ls")) == 1


def test_messages_run_in_order(mosaic):
    mosaic("start", "t")
    with mosaic.client() as client:
        for number in range(20):
            client.send("t", f"SH echo {number} >> order")
    assert mosaic.ask("t", "SH cat order").split() == [str(number) for number in range(20)]


@pytest.mark.parametrize(("command", "says"), [(["stop"], "stopped"), (["rm", "--force"], "removed")])
def test_queued_requests_fail_when_the_thread_goes(mosaic, command, says):
    mosaic("start", "t")
    running, queued = mosaic.occupy("t"), mosaic.post("t", "hello")
    mosaic(*command, "t")
    assert "stopped" in mosaic("wait", running, status=1)["text"]
    assert says in mosaic("wait", queued, status=1)["text"]


def test_a_waiting_send_outlasts_a_killed_supervisor(mosaic):
    mosaic("start", "t")
    mosaic.occupy("t")
    with mosaic.spawn("send", "t", "SH echo later") as send:
        until(lambda: mosaic.thread("t")["queue"] == 2)
        mosaic("ls")
        kill(mosaic.supervisor())
        assert send.communicate()[0] == "later\n"


def test_a_waiter_does_not_undo_a_shutdown(mosaic):
    mosaic("start", "t")
    mosaic.occupy("t")
    with mosaic.spawn("send", "t", "SH echo later") as send:
        until(lambda: mosaic.thread("t")["queue"] == 2)
        mosaic("shutdown")
        assert "was shut down" in send.stderr.readline()
        assert mosaic("shutdown") == {"stopped": False}
        mosaic("ls")
        assert send.communicate()[0] == "later\n"


def test_accepted_messages_wait_out_a_missing_harness_and_ls_says_why(mosaic, tmp_path):
    (program := tmp_path / "agent").write_text("#!/bin/sh\ngrep -q slow && exec sleep 600\necho done\n")
    program.chmod(0o755)
    mosaic.configure(harnesses={"mine": {"adapter": "command", "command": [str(program)]}})
    mosaic("start", "t", "--harness", "mine")
    mosaic.post("t", "slow")
    waiting = mosaic.post("t", "quick")
    mosaic("shutdown")
    program.chmod(0o644)
    mosaic("ls")
    assert "was not found" in mosaic.reaches("t", "queued")["why"]
    mosaic.refusal("send", "t", "new", code="harness-missing")
    program.chmod(0o755)
    assert mosaic("wait", waiting)["text"] == "done\n"


def test_ctrl_c_interrupts_its_own_message_and_no_other(mosaic):
    mosaic("start", "t")
    with mosaic.spawn("send", "t", "SH echo begun\nSH sleep 600") as first:
        assert first.stdout.readline() == "begun\n"
        with mosaic.spawn("send", "t", "hello") as second:
            until(lambda: mosaic.thread("t")["queue"] == 2)
            mosaic("ls")
            second.send_signal(signal.SIGINT)
            assert "interrupted before it began" in second.communicate()[1]
        assert mosaic.thread("t")["state"] == "busy"
        first.send_signal(signal.SIGINT)
        assert first.communicate()[1].endswith("The turn failed: interrupted\n")
    assert (first.returncode, second.returncode) == (1, 1)
    assert mosaic.ask("t", "SH pgrep sleep") == ""


def test_log_follows(mosaic):
    mosaic("start", "t", "-m", "SH echo one")
    with mosaic.spawn("log", "t", "-f") as log:
        mosaic.ask("t", "SH echo two")
        assert "    two\n" in iter(log.stdout.readline, "")
        mosaic("rm", "t", "--force")
        assert "was removed" in log.communicate()[1]


def test_an_agents_control_sequences_are_shown_as_text(mosaic):
    answer = mosaic.run("start", "t", "-m", r"SH printf '\033]0;title\007'").stdout
    assert answer == "\\x1b]0;title\\x07\n"
    assert "\x1b" not in mosaic.run("log", "t").stdout


def test_the_command_adapter_runs_a_program_for_each_turn(mosaic):
    script = (
        'cat > request; grep -q fail request && { echo why >&2; exit 3; }; wc -c < request; echo "${#MOSAIC_REQUEST}"'
    )
    mosaic.configure(harnesses={"mine": {"adapter": "command", "command": ["sh", "-c", script]}})
    on_stdin, in_variable = mosaic("start", "t", "--harness", "mine", "-m", "hello")["text"].split()
    assert on_stdin == in_variable != "0"
    on_stdin, in_variable = mosaic.ask("t", "x" * (1 << 20)).split()
    assert (int(on_stdin) > 1 << 20, in_variable) == (True, "0")
    assert mosaic.failure("t", "fail").endswith("exited with status 3: why")
    assert mosaic.count("t") == (None, "harness-unsupported")


def test_a_wait_that_joins_late_shows_the_whole_answer_once(mosaic):
    mosaic("start", "t")
    message = mosaic.post("t", "SH echo one\nSH touch begun; until [ -e go ]; do sleep 0.05; done; echo two")
    workspace = Path(mosaic.thread("t")["workspace"])
    until((workspace / "begun").exists)
    with mosaic.spawn("wait", message) as wait:
        assert wait.stdout.readline() == "one\n"
        (workspace / "go").touch()
        assert wait.stdout.read() == "two\n"


def test_a_purge_deletes_a_conversation_and_keeps_what_it_cost(mosaic, harness, model):
    def stored():
        with closing(sqlite3.connect(mosaic.root / "mosaic.db")) as database:
            return "".join(database.iterdump())

    model.script(shell("echo private-output"), Say("private answer"))
    mosaic("start", "t", "-m", "private request")
    mosaic("start", "other", "--harness", "stub", "-m", "kept request")
    spent = mosaic("report")["spent"]
    mosaic("rm", "t", "--force")
    assert "private request" in stored()
    mosaic("rm", "t", "--purge")
    assert re.findall("private.(?:request|answer|output)", stored()) == [] and "kept request" in stored()
    assert mosaic("report")["spent"]["usd"] == spent["usd"] > 0
