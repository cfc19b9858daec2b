"""`mosaic set` and `--effort`, shown by what the scripted model is sent."""

import pytest

from fixtures.model_replies import Fail, shell
from tests.support.instance import until


def choice(request):
    return request.body["model"], request.body.get("output_config", {}).get("effort")


def test_a_change_in_mid_turn_holds_from_the_next_turn_and_after_a_restart(mosaic, harness, model, workspace):
    model.script(shell("touch began; until [ -e go ]; do sleep 0.05; done"))
    mosaic("start", "t", "--workspace", workspace, "--effort", "low", "-m", "The word is quince", "--no-wait")
    until((workspace / "began").exists, seconds=60)
    queued = mosaic.post("t", "second")
    changed = mosaic("set", "t", "--model", "anthropic/claude-opus-4-6", "--effort", "medium")
    assert (changed["model"], changed["effort"], changed["state"]) == ("anthropic/claude-opus-4-6", "medium", "busy")
    (workspace / "go").touch()
    assert mosaic("wait", queued)["ok"]
    mosaic("shutdown")
    mosaic.ask("t", "third")
    asked = [request for request in model.requests if request.tools]
    assert [*map(choice, asked)] == [("claude-sonnet-5", "low")] * 2 + [("claude-opus-4-6", "medium")] * 2
    assert "quince" in asked[-1].text
    assert [event["reason"] for event in mosaic.events("t", "exit")] == ["model-change", "shutdown"]


@pytest.mark.parametrize("harness", ["pi-1.10.0"], indirect=True)
def test_a_parked_turn_goes_on_with_another_providers_model_key_and_price(mosaic, harness, model):
    mosaic.environment["LOCAL_KEY"] = "local-key"
    models = {"small": {"price": {"input": 1e6, "output": 0}}}
    mosaic.configure(providers={"local": {"apiKeyEnv": "LOCAL_KEY", "models": models}})
    model.script(Fail(429, "slow down", {"retry-after": "3600"}))
    message = mosaic("start", "t", "-m", "The word is quince", "--no-wait")["message"]
    mosaic.reaches("t", "queued")
    mosaic("set", "t", "--model", "local/small", "--effort", "high")
    usage, request = mosaic("wait", message)["usage"], model.requests[-1]
    assert (request.body["model"], request.body["reasoning_effort"]) == ("small", "high")
    assert (request.headers["authorization"], "quince" in request.text) == ("Bearer local-key", True)
    assert usage["cost"] >= usage["input"] > 0
    assert mosaic.thread("t")["waiting"] is None


def test_where_an_effort_comes_from_and_what_is_refused(mosaic):
    provider = {"api": "openai-completions", "baseUrl": "http://127.0.0.1:1"}
    mosaic.configure(
        roles={"tester": {"effort": "max"}},
        harnesses={"command": {"command": ["/bin/cat"]}},
        providers={
            "locked": provider | {"apiKeyCommand": ["/bin/false"]},
            "plain": provider | {"models": {"m": {"reasoning": False}}},
        },
    )
    assert mosaic("start", "pm", "--role", "pm")["effort"] is None
    assert mosaic.tool("pm", "launch", name="a", role="tester", message="hi")["effort"] == "max"
    assert mosaic.tool("pm", "launch", name="b", role="tester", message="hi", effort="low")["effort"] == "low"
    assert "low, medium, high" in mosaic.refusal("start", "c", "--effort", "hard", code="invalid-request")
    mosaic.refusal("start", "c", "--harness", "command", "--effort", "low", code="invalid-request")
    for code, *options in (
        ("invalid-request", "--effort", ""),
        ("invalid-request", "--model", "plain/m"),
        ("invalid-request", "--model", "sonnet"),
        ("not-found", "--model", "nobody/m"),
        ("key-missing", "--model", "openai/m"),
        ("key-missing", "--model", "locked/m", "--effort", "high"),
    ):
        mosaic.refusal("set", "b", *options, code=code)
    assert [mosaic.thread("b")[key] for key in ("model", "effort")] == [None, "low"]
    mosaic("set", "b", "--effort", "high")
    mosaic.reaches("b", "asleep")
