"""Steering a turn, taking a message back, and attaching files, judged by what the model is sent."""

import base64
import json
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from fixtures.model_replies import Fail, Say, shell
from launcher.client import Refusal
from tests.support.gates import in_background, output_of
from tests.support.instance import kill, until
from tests.support.turns import PIXEL, WAIT_FOR_GO, reach_tool, steer


def images_in(request):
    return json.dumps(request.body).count('"type": "image')


def test_a_steer_outlasts_the_parking_of_its_turn(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    mosaic.configure(providers={"local": {"models": {"m": {"images": True}}}})
    workspace = Path(mosaic("start", "t", "--model", "local/m")["workspace"])
    asked, may_refuse = threading.Event(), threading.Event()

    def refuse_once(request):
        if may_refuse.is_set():
            return Say("done")
        asked.set()
        may_refuse.wait(30)
        return Fail(429, headers={"retry-after": "3000"})

    model.script(shell(WAIT_FOR_GO))
    model.otherwise = refuse_once
    with mosaic.client() as client:
        first = client.send("t", "Work", files=[("a.png", base64.b64decode(PIXEL))])
        reach_tool(workspace)
        heard = steer(client, "STEER-A")
        (workspace / "go").touch()
        assert asked.wait(30)
        unheard = steer(client, "STEER-C")
        may_refuse.set()
        assert "Send it again" in client.wait(unheard)["text"]
        mosaic.reaches("t", "queued")
        waiting = client.steer("t", "STEER-B")
        assert "waits for its provider" in waiting["note"]
        client.resume("t")
        assert all(client.wait(each)["ok"] for each in (first, heard, waiting["message"]))
        assert [turn["message"] for turn in client.turns("t")][:2] == [first, first]
    assert [model.requests[-1].text.count(word) for word in ("STEER-A", "STEER-B", "STEER-C")] == [1, 1, 0]
    assert images_in(model.requests[-1]) == 1


def test_a_steer_that_a_killed_turn_may_have_heard_is_not_sent_again_after_its_question(mosaic):
    workspace = Path(mosaic("start", "t")["workspace"])
    first = mosaic.post("t", f'TOOL ask {{"question": "Which?"}}\nSH {WAIT_FOR_GO}')
    reach_tool(workspace)
    with mosaic.client() as client:
        doubtful = steer(client, "SH touch again")
    kill(mosaic.thread("t")["pid"])
    until(lambda: mosaic("turns", "t")[0]["outcome"] == "asked")
    mosaic("answer", "t", "This one")
    assert mosaic("wait", first)["ok"]
    assert "Send it again" in mosaic("wait", doubtful, status=1)["text"]
    assert not (workspace / "again").exists()


def test_steering_and_cancelling_from_the_command_line(mosaic):
    workspace = Path(mosaic("start", "t")["workspace"])
    assert "no turn is under way" in mosaic.run("send", "t", "--now", "hello").stderr
    first = mosaic.post("t", f"SH {WAIT_FOR_GO}; echo one")
    reach_tool(workspace)
    unwanted = mosaic.post("t", "SH touch unwanted")
    with in_background(mosaic, "wait", unwanted, "--json") as waiter:
        assert mosaic("cancel", unwanted)["outcome"] == "interrupted"
        assert json.loads(output_of(waiter, status=1))["outcome"] == "interrupted"
    second = mosaic("send", "t", "--now", "SH echo two", "--no-wait")["message"]
    mosaic.run("exec", "t", "--", "touch", "go")  # The runner passes the steer on before it runs this.
    assert [mosaic("wait", each)["text"].split() for each in (first, second)] == [["one", "two"]] * 2
    assert "already ended as answered" in mosaic.run("cancel", first, status=1).stdout
    mosaic.refusal("cancel", 999, code="not-found")

    # The harness may have heard a steer by the time of a kill, so the steer ends with the turn.
    mosaic.occupy("t")
    lost = mosaic("send", "t", "--now", "SH touch unwanted", "--no-wait")["message"]
    with closing(sqlite3.connect(mosaic.root / "mosaic.db")) as database:
        until(lambda: database.execute("SELECT 1 FROM unread WHERE joins").fetchall())
    kill(mosaic.supervisor())
    assert mosaic("wait", lost, status=1)["outcome"] == "cut-off"
    assert mosaic.ask("t", "SH ls") == ""


def test_a_harness_that_cannot_be_steered_gets_the_message_next(mosaic):
    script = f'case "$MOSAIC_REQUEST" in *HOLD) {WAIT_FOR_GO};; esac'
    mosaic.configure(harnesses={"plain": {"adapter": "command", "command": ["sh", "-c", script]}})
    mosaic.configure(roles={"peer": {"tools": ["send"], "reach": "project"}})
    mosaic("start", "pm", "--role", "pm")
    coder = mosaic.tool("pm", "launch", name="t", role="coder", harness="plain", message="HOLD")
    reach_tool(workspace := Path(mosaic.thread("t")["workspace"]))
    queued = mosaic.post("t", "later")
    urgent = mosaic.tool("pm", "send", thread="t", text="sooner", now=True)
    assert "cannot be steered" in urgent["note"]
    mosaic("start", "peer", "--role", "peer")
    assert mosaic.tool("peer", "send", thread="t", text="mine", now=True) == "forbidden"
    assert "message" in mosaic.tool("peer", "send", thread="pm", text="mine")
    (workspace / "go").touch()
    mosaic("wait", queued)
    assert [turn["message"] for turn in mosaic("turns", "t")] == [coder["message"], urgent["message"], queued]


def test_attached_files_are_read_only_and_outside_the_workspace(mosaic):
    (mosaic.cwd / "data.csv").write_text("a,b\n")
    (mosaic.cwd / "half").write_bytes(bytes(5 << 20))
    mosaic.refusal("start", "t", "-m", "x", "--file", "missing", code="invalid-request")
    mosaic.refusal("start", "t", "-m", "x", *("--file", "half") * 2, "--file", "data.csv", code="too-large")
    mosaic.refusal("start", "t", "--file", "half", code="invalid-request", status=2)
    assert mosaic("ls") == []
    script = "SH cat /mosaic/files/*/data.csv; ls; ln -s /tmp /mosaic/files/link 2>&1"
    answer = mosaic("start", "t", "-m", script, "--file", "data.csv")["text"]
    assert answer.startswith("a,b\nln:")
    assert "Read-only" in answer
    assert (
        mosaic("send", "t", "SH wc -c < /mosaic/files/$(ls -t /mosaic/files | head -1)/half", *("--file", "half") * 2)[
            "text"
        ]
        == f"{5 << 20}\n"
    )
    with mosaic.client() as client, pytest.raises(Refusal, match="cannot be the name"):
        client.send("t", "x", files=[("../name", b"")])
