"""Where a question meets a steer, a `clear` or a `cancel`."""

from pathlib import Path

from fixtures.model_replies import Call, Say
from tests.support.instance import until
from tests.support.turns import ASK, WAIT_FOR_GO, asked, reach_tool, steer


def ask_with_a_steer(mosaic, client):
    """Returns the ids of a request that now waits for an answer, and of a steer that its turn heard."""
    workspace = Path(mosaic.thread("t")["workspace"])
    request = client.send("t", f"SH {WAIT_FOR_GO}\n{ASK}")
    reach_tool(workspace)
    correction = steer(client, "Only the north wall")
    (workspace / "go").touch()
    asked(mosaic, "t")
    return request, correction


def test_a_heard_steer_stays_with_the_request_that_asked(mosaic):
    mosaic("start", "t")
    with mosaic.client() as client:
        request, correction = ask_with_a_steer(mosaic, client)
        client.clear("t")
        client.answer("t", "red")
        assert "Only the north wall" in client.wait(request)["text"]
        assert client.wait(correction)["ok"]
        client.send("t", ASK)
        asked(mosaic, "t")
        assert "waits for an answer" in client.steer("t", "Later")["note"]


def test_cancelling_a_heard_steer_ends_the_request_that_asked(mosaic):
    mosaic("start", "t")
    with mosaic.client() as client:
        request, correction = ask_with_a_steer(mosaic, client)
        assert "before it began" not in client.cancel(correction)["text"]
        assert client.thread("t")["questions"] == []
        assert client.wait(request)["outcome"] == "interrupted"


def test_an_urgent_request_that_asked_does_not_join_a_later_turn(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    model.script(
        Call("launch", {"name": "coder", "role": "coder", "harness": "stub", "message": "hello"}),
        Call("ask", {"question": "By when?"}),
        Say("Asked."),
        Say("The coder is done."),
    )
    mosaic("start", "pm", "--role", "pm")
    request = mosaic("send", "pm", "--now", "Paint the shed", "--no-wait")["message"]
    until(lambda: len(turns := mosaic("turns", "pm")) == 2 and turns[-1]["outcome"])
    assert model.requests[-1].text.count("Paint the shed") == 1
    model.script(Say("Painted."))
    mosaic("answer", "pm", "Today")
    assert mosaic("wait", request)["text"] == "Painted."
