"""Turns that need a thread of their own."""

import threading
from pathlib import Path

import pytest

from adapters.adapter import OPENAI_COMPLETIONS, OPENAI_RESPONSES
from adapters.capabilities import Capability
from fixtures.model_replies import Say, Stall, shell
from fixtures.model_troubles import rate_limit
from tests.conformance.harnesses import CURRENT, each_harness, images_in
from tests.support.instance import KEY, until
from tests.support.turns import PIXEL_BYTES, WAIT_FOR_GO, reach_tool, steer

OPENAI_STYLE = {
    OPENAI_COMPLETIONS: ("local/org/qwen", "/v1/chat/completions"),
    OPENAI_RESPONSES: ("openai/gpt-5", "/v1/responses"),
}


@each_harness()
def test_an_interrupt_holds_before_the_first_request_and_then_megabytes_go_in_and_out(mosaic, harness, model):
    # A window large enough that the harness has no reason to refuse or to compact.
    mosaic.configure(providers={harness.provider: {"contextWindow": 10_000_000}})
    model.otherwise = lambda _: Stall()
    mosaic("start", "t", "--model", harness.large_model)
    with mosaic.client() as client:
        client.send("t", "think hard")
        until(lambda: client.thread("t")["state"] == "busy")
        assert client.interrupt("t")["state"] == "idle"

    message, answer = "0123456789abcde " * 65536, "word " * 600_000 + "end"
    model.otherwise = lambda request: Say(answer) if message in request.text else Stall()
    assert mosaic.ask("t", message + "!") == answer
    assert mosaic.kinds("t") == ["compactions", "spawn"]


@pytest.mark.parametrize(
    ("harness", "name", "path"),
    [
        pytest.param(harness, name, path, id=f"{harness.pin}-{api}")
        for harness in CURRENT
        for api, (name, path) in OPENAI_STYLE.items()
        if api in harness.adapter.apis[1:]
    ],
    indirect=["harness"],
)
def test_each_further_api_that_is_declared_works(mosaic, harness, model, workspace, name, path):
    model.script(shell("touch made"), Say("done"))
    assert mosaic("start", "t", "--model", name, "--workspace", workspace, "-m", "go")["text"] == "done"
    assert (workspace / "made").exists()
    request = model.requests[-1]
    assert (request.path, request.body["model"]) == (path, name.partition("/")[2])
    assert request.headers["authorization"] == f"Bearer {KEY}"


@each_harness(Capability.PARK, older_too=True)
def test_a_parked_turn_goes_on_from_where_it_was_even_before_its_first_answer(mosaic, harness, model, workspace):
    model.script(rate_limit(3600), shell("echo ran >> steps"), rate_limit(3600), Say("Finished."))
    message = mosaic("start", "t", "--workspace", workspace, "-m", "Do the one thing", "--no-wait")["message"]
    for parkings in (1, 2):
        until(lambda: mosaic.outcomes("t") == ["parked"] * parkings, seconds=60, pause=0.2)  # noqa: B023
        assert mosaic.reaches("t", "queued")["pid"] is None
        mosaic("resume", "t")
    result = mosaic("wait", message)
    assert (result["text"], result["usage"]["input"], (workspace / "steps").read_text()) == ("Finished.", 200, "ran\n")
    assert [request.text.count("Do the one thing") for request in model.requests] == [1] * 4
    assert [text in model.requests[-1].text for text in ("echo ran >> steps", "go on with it now")] == [True, True]


@each_harness(Capability.STEER, older_too=True)
def test_a_steer_reaches_the_model_once_whenever_it_comes(mosaic, model, harness):
    mosaic("start", "t", "-m", "Look")
    workspace = Path(mosaic.thread("t")["workspace"])
    with mosaic.client() as client:
        # During a tool call: both steers are in the turn's next request, ahead of a message that was queued earlier.
        model.script(shell(WAIT_FOR_GO), Say("corrected"), Say("queued answer"))
        first, queued = client.send("t", "Work"), client.send("t", "QUEUED")
        reach_tool(workspace)
        before = len(model.requests)
        steers = [steer(client, "STEER-A"), steer(client, "STEER-B", files=[("b.png", PIXEL_BYTES)])]
        (workspace / "go").touch()
        assert [client.wait(each)["text"] for each in (first, *steers, queued)] == [*["corrected"] * 3, "queued answer"]
        assert [word in model.requests[before].latest for word in ("STEER-A", "STEER-B", "QUEUED")] == [1, 1, 0]
        assert images_in(model.requests[before]) == 1
        assert len(list(client.turns("t"))) == 3

        # During the last model request: neither answer is lost.
        model.script(Say("first answer", pause=(pause := threading.Event())), Say("second answer"))
        before, first = len(model.requests), client.send("t", "Work")
        until(lambda: len(model.requests) > before)
        late = steer(client, "STEER-C")
        pause.set()
        assert "first answer" in client.wait(first)["text"]
        assert "second answer" in client.wait(late)["text"]

        # Just before an interrupt: it gets a turn of its own, unless it was taken back.
        model.script(stall := Stall(), Say("own turn"), second_stall := Stall())
        first = client.send("t", "Work")
        assert stall.reached.wait(30)
        unheard = steer(client, "STEER-D")
        client.interrupt("t")
        assert (client.wait(first)["outcome"], client.wait(unheard)["text"]) == ("interrupted", "own turn")
        client.send("t", "Work")
        assert second_stall.reached.wait(30)
        assert client.cancel(steer(client, "STEER-E"))["outcome"] == "interrupted"
        assert client.ask("t", "Last")["text"] == "ok"
    assert [model.requests[-1].text.count(f"STEER-{letter}") for letter in "ABCDE"] == [1, 1, 1, 1, 0]
    assert mosaic.kinds("t").count("spawn") == 1
