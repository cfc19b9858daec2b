"""Tokens, cost and budgets, as the gateway meters them."""

import itertools
import json

import pytest

from fixtures.model_replies import Call, Say, Stall, shell
from tests.instance import kill, until

TURN = 100 * 2e-6 + 5 * 10e-6
"""What one scripted answer costs at the default model's prices."""


def test_spend_is_counted_once_for_each_turn_session_and_thread(mosaic, harness, model):
    model.script(shell("true"), Say("done"))
    first = mosaic("start", "t", "-m", "go")["usage"]
    assert first == {"input": 200, "output": 10, "cacheRead": 0, "cacheWrite": 0, "cost": pytest.approx(2 * TURN)}
    for end in (
        lambda: None,
        lambda: mosaic("stop", "t"),
        lambda: kill(mosaic.supervisor()),
        lambda: mosaic("clear", "t"),
    ):
        end()
        assert mosaic("send", "t", "again")["usage"]["cost"] == pytest.approx(TURN)
    assert [session["usage"]["input"] for session in mosaic("sessions", "t")] == [500, 100]
    thread = mosaic.thread("t")
    assert (thread["usage"]["cost"], thread["context"]["tokens"] > 100) == (pytest.approx(6 * TURN), True)
    assert thread["context"]["window"] >= 200_000


def test_what_has_no_usage_or_no_price_is_unknown(mosaic, model):
    mosaic.use("pi-1.10.0", model, default=False)
    assert mosaic("start", "stub", "-m", "hello")["usage"] is None
    usage = mosaic("start", "local", "--harness", "pi", "--model", "local/m", "-m", "hello")["usage"]
    assert (usage["input"], usage["cost"]) == (100, None)


def test_a_budget_covers_a_pms_threads_and_a_person_can_raise_it(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    pms = iter([Call("launch", {"name": "coder", "role": "coder", "message": "work"}), Say("Launched."), Say("Heard.")])

    def act(request):
        if "You are the project manager" in request.text:
            return next(pms)
        mosaic.reaches("pm", "idle")
        return Say("Worked.", input_tokens=10_000)

    model.otherwise = act
    mosaic("start", "pm", "--role", "pm", "--budget", "0.01", "-m", "go")
    assert "mosaic budget pm" in until(lambda: mosaic("inbox"))[0]["text"]
    for name in ("pm", "coder"):
        assert "pm's budget of $0.01 is used up" in mosaic.failure(name, "more")
    mosaic("rm", "coder", "--force")
    assert (mosaic.thread("pm")["queue"], "used up" in mosaic.thread("pm")["why"], len(model.requests)) == (1, True, 3)
    assert mosaic("budget", "pm", "1")["spent"] > 0.02
    until(lambda: mosaic.log("pm")[-1]["text"] == "Heard.")
    mosaic.refusal("budget", "pm", "nan", code="invalid-request", status=2)


def test_a_killed_run_neither_repeats_nor_hides_what_was_spent(mosaic, harness):
    mosaic("start", "t")
    for end in (lambda: mosaic("stop", "t"), lambda: kill(mosaic.thread("t")["pid"]), lambda: None):
        assert [mosaic("send", "t", "go")["usage"]["cost"] for _ in range(3)] == [pytest.approx(TURN)] * 3
        end()
    assert mosaic.thread("t")["usage"]["cost"] == pytest.approx(9 * TURN)


def test_an_endless_turn_is_stopped_by_its_budget_and_goes_on_once_that_is_raised(mosaic, harness, model):
    steps = itertools.count()
    model.otherwise = lambda _: shell(f"echo {next(steps)} >> steps")
    result = mosaic("start", "t", "--budget", 3.5 * TURN, "-m", "Never stop", status=1)
    assert (result["outcome"], len(model.requests)) == ("over-budget", 4)
    assert (result["usage"]["cost"], "mosaic budget t" in result["text"]) == (pytest.approx(4 * TURN), True)
    assert mosaic("resume", "--failed") == []
    model.otherwise = lambda _: Say("Done.")
    mosaic("budget", "t", "1")
    assert [thread["name"] for thread in mosaic("resume", "--failed")] == ["t"]
    until(lambda: mosaic.log("t")[-1]["text"] == "Done.")
    assert mosaic.run("exec", "t", "--", "cat", "steps").stdout.split() == ["0", "1", "2", "3"]
    assert ("echo 3 >> steps" in model.requests[-1].text, mosaic("resume", "--failed")) == (True, [])


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("provider", "path"), [("anthropic", "/v1/messages"), ("local", "/chat/completions"), ("openai", "/responses")]
)
def test_an_agents_own_requests_are_metered_and_priced_by_the_model_that_each_names(
    mosaic, model, provider, path, stream
):
    mosaic.use("pi-1.10.0", model, default=False)
    mosaic.configure(providers={provider: {"models": {"other": {"price": {"input": 1000, "output": 2000}}}}})
    body = json.dumps({"model": "other", "stream": stream})
    mosaic.configure(
        harnesses={
            "mine": {"adapter": "command", "command": ["sh", "-c", f"curl -s -d '{body}' $MOSAIC_MODEL_URL{path}"]}
        }
    )
    started = mosaic.run("start", "t", "--harness", "mine", "--model", f"{provider}/m", "--budget", "0.2")
    assert f"providers.{provider}.models.m.price" in started.stderr
    for _ in range(2):
        usage = mosaic("send", "t", "go")["usage"]
        assert usage == {"input": 100, "output": 5, "cacheRead": 0, "cacheWrite": 0, "cost": pytest.approx(0.11)}
    assert mosaic("send", "t", "go", status=1)["outcome"] == "over-budget"


def test_a_subagents_requests_and_those_of_a_killed_harness_count(mosaic, model):
    mosaic.use("claude", model)
    task = Call(
        "agent",
        {
            "description": "Look",
            "prompt": "Look around",
            "subagent_type": "general-purpose",
            "run_in_background": False,
        },
    )
    model.script(task, Say("I looked."), stall := Stall())
    mosaic("start", "t")
    message = mosaic.post("t", "go")
    assert stall.reached.wait(60)
    assert "I looked." in model.requests[-1].latest
    kill(mosaic.thread("t")["pid"])
    assert mosaic("wait", message, status=1)["usage"]["input"] == 200
