"""An agent asks, and its owner or a person answers."""

import json
import signal
from pathlib import Path

from fixtures.model_replies import Call, Say
from tests.support.instance import kill, until
from tests.support.turns import ASK, asked


def test_a_question_keeps_its_request_open_through_a_kill_and_a_clear_and_holds_no_slot(mosaic):
    mosaic.configure(maxRunning=1)
    with mosaic.spawn("start", "t", "-m", f"SH echo ran >> ran\n{ASK}\n{ASK}\nSH touch asked\nSLEEP 600") as waiting:
        told = until(lambda: (line := waiting.stderr.readline()).startswith("mosaic: t asks") and line)
        assert [told, waiting.stderr.readline(), waiting.stderr.readline()] == [
            "mosaic: t asks: Which colour?\n",
            "Options: red | blue\n",
            "To answer: mosaic answer t TEXT\n",
        ]
        until((workspace := Path(mosaic.thread("t")["workspace"])).joinpath("asked").exists)
        waiting.send_signal(signal.SIGINT)
        assert "stays open" in waiting.communicate()[1]
    assert [event["code"] for event in mosaic.events("t", "action.refused")] == ["exists"]
    kill(mosaic.supervisor())
    behind = mosaic.post("t", "SH echo behind")
    mosaic("clear", "t")
    assert mosaic("start", "other", "-m", "hello")["ok"]
    (question,) = asked(mosaic, "t")
    mosaic("budget", "t", 0)
    mosaic.refusal("answer", "t", "blue", code="limit-reached")
    mosaic("budget", "t", 1)
    mosaic("answer", "t", "blue")
    mosaic.refusal("answer", "t", "red", code="not-found")
    result = mosaic("wait", question["message"])["text"]
    assert ("The answer from human: blue" in result, "SH echo ran" in result) == (True, True)
    mosaic("wait", behind)
    assert [(turn["message"], turn["outcome"]) for turn in mosaic("turns", "t")] == [
        (question["message"], "asked"),
        (question["message"], "answered"),
        (behind, "answered"),
    ]
    assert (workspace / "ran").read_text() == "ran\n"


def test_an_early_answer_outlasts_a_failed_turn_and_ending_the_request_withdraws_the_question(mosaic):
    workspace = Path(mosaic("start", "t")["workspace"])
    with mosaic.client() as client:
        message = client.send("t", f"{ASK}\nSH until [ -e go ]; do sleep 0.02; done\nFAIL")
        until(lambda: client.thread("t")["questions"])
        client.answer("t", "early")
        (workspace / "go").touch()
        assert "The answer from human: early" in client.wait(message)["text"]
        for text, end in ((f"{ASK}\nSLEEP 600", client.interrupt), (ASK, client.interrupt), (ASK, client.stop)):
            message = client.send("t", text)
            asked(mosaic, "t") if text == ASK else until(lambda: client.thread("t")["questions"])
            assert end("t")["questions"] == []
            assert not client.wait(message)["ok"]
        message = client.send("t", ASK)
        asked(mosaic, "t")
        client.remove("t", force=True)
        assert "removed" in client.wait(message)["text"]


def test_a_pm_asks_the_person_in_turn_while_its_own_request_waits(mosaic, model, repo):
    mosaic.use("pi-1.10.0", model)
    model.script(
        Call("launch", {"name": "coder", "role": "coder", "harness": "stub", "message": ASK}),
        Call("ask", {"question": "By when?"}),
        Say("Asked when."),
        Call("ask", {"question": "The coder needs a colour."}),
        Say("Asked which."),
        Call("send", {"thread": "coder", "text": "Green"}),
        Call("answer", {"thread": "coder", "text": "Use green"}),
        Say("Passed on."),
    )
    message = mosaic("start", "pm", "--role", "pm", "--repo", repo, "-m", "Paint", "--no-wait")["message"]
    when, colour = asked(mosaic, "pm", 2)
    assert "coder asks: Which colour?\nOptions: red | blue" in model.requests[3].latest
    assert "--question" in mosaic.refusal("answer", "pm", "Green", code="invalid-request")
    mosaic("answer", "pm", "--question", colour["id"], "Green")
    until(lambda: "The answer from pm: Use green" in model.requests[-1].latest)
    assert "Use `answer` first" in model.requests[6].latest
    assert "The answer from pm: Use green" in json.dumps([row for row in mosaic.heard("pm") if row["replyTo"]])
    assert asked(mosaic, "pm") == [when]
    mosaic("answer", "pm", "Today")
    assert mosaic("wait", message)["ok"]
