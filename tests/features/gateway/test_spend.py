"""Tokens, cost and budgets, as the gateway meters them."""

import itertools
import json
import threading
from pathlib import Path

import pytest

from fixtures.model_replies import Break, Call, Say, Stall, shell
from tests.support.instance import kill, until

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


def test_a_larger_budget_continues_a_coders_turn_and_its_pm_hears_only_the_answer(mosaic, harness, model):
    pms = iter([Call("launch", {"name": "coder", "role": "coder", "message": "work"}), Say("Launched."), Say("Heard.")])
    steps = itertools.count()

    def act(request):
        if "You are the project manager" in request.text:
            return next(pms)
        mosaic.reaches("pm", "idle")
        return Say("Worked.") if "Check what is already done" in request.text else shell(f"echo {next(steps)}")

    model.otherwise = act
    mosaic("start", "pm", "--role", "pm", "--budget", 3.5 * TURN, "-m", "go")
    until(lambda: mosaic.outcomes("coder") == ["over-budget"])
    assert [need["kind"] for need in mosaic("needs")] == ["budget"]
    mosaic("budget", "pm", "1")
    until(lambda: mosaic.log("pm")[-1]["text"] == "Heard.")
    assert (mosaic.outcomes("coder"), mosaic("needs")) == (["over-budget", "answered"], [])
    assert ("Worked." in model.requests[-1].latest, "The turn failed" in model.requests[-1].text) == (True, False)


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
    assert "cannot go on yet" in mosaic.run("budget", "t", 3 * TURN).stderr
    assert "Told t to go on" in mosaic.run("budget", "t", "1").stderr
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
    mosaic.configure(providers={provider: {"models": {"m": {"price": {"input": 0, "output": 0}}}}})
    mosaic("start", "t", "--harness", "mine", "--model", f"{provider}/m", "--budget", "0.2")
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
    assert mosaic("wait", message, status=1)["usage"]["input"] >= 200
    assert until(lambda: mosaic.thread("t")["usage"].get("estimated"))  # For the request that got no answer.


PRICED = {"models": {"m": {"price": {"input": 1000, "output": 2000}}}}


def post(body, options=""):
    return f"curl -s {options} -d '{json.dumps(body)}' http://127.0.0.1:28080/chat/completions"


@pytest.fixture
def local(mosaic, model):
    """A provider on which the stub can call any model, and only `m` has a price."""
    mosaic.configure(providers={"local": {"api": "openai-completions", "baseUrl": f"{model.url}/v1", **PRICED}})


def test_no_thread_gets_a_model_without_a_price_under_a_budget(mosaic, local):
    setting = "providers.local.models.new.price"
    assert setting in mosaic.refusal("start", "t", "--model", "local/new", "--budget", "1", code="invalid-config")
    mosaic("start", "pm", "--role", "pm", "--model", "local/m", "--budget", "1")
    assert mosaic.tool("pm", "launch", name="c", role="coder", model="local/new", message="go") == "invalid-config"
    assert setting in mosaic.refusal("set", "pm", "--model", "local/new", code="invalid-config")
    assert [thread["name"] for thread in mosaic("ls")] == ["pm"]


def test_a_request_for_a_model_without_a_price_is_refused_until_the_config_has_one(mosaic, model, local):
    mosaic("start", "t", "--model", "local/m", "--budget", "1")
    assert "providers.local.models.new.price" in mosaic.ask("t", f"SH {post({'model': 'new'})}")
    assert model.requests == []
    mosaic.configure(providers={"local": {"models": {"new": {"price": {"input": 0, "output": 0}}}}})
    assert mosaic("send", "t", f"SH {post({'model': 'new'})}")["usage"]["cost"] == 0


def test_a_provider_that_has_stated_a_cost_needs_no_price(mosaic, model, local):
    model.otherwise = lambda _: Say("ok", more_usage={"cost": 0.6})
    mosaic("start", "first", "--model", "local/new", "-m", f"SH {post({})}")
    mosaic("shutdown")
    mosaic("start", "t", "--model", "local/new", "--budget", "1", "-m", f"SH {post({})}")
    model.script(Break(1, {"error": {"message": "no more"}}))
    mosaic.ask("t", f"SH {post({'stream': True})}")
    cost = mosaic.thread("t")["teamCost"]
    assert (cost["usd"] > 0.6, cost["estimated"]) == (True, True)


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_is_charged_an_estimate(mosaic, model, local, stream):
    mosaic("start", "t", "--model", "local/m", "--budget", "1")
    reply = Say("half of it", pause=threading.Event()) if stream else Stall()
    model.script(reply)
    request = post({"stream": stream, "user": "word " * 1000}, "-N -o answer")
    mosaic.post("t", f"SH {request}")
    answer = Path(mosaic.thread("t")["workspace"], "answer")
    until(lambda: answer.exists() and answer.read_text() if stream else reply.reached.is_set())
    mosaic("interrupt", "t")
    assert until(lambda: mosaic.thread("t")["usage"])["cost"] == pytest.approx(1.26, abs=0.01)
    assert "~$1.26" in mosaic.run("ls").stdout
    assert "Spent ~$1.26" in mosaic.run("report").stdout
    assert "(about $1.2" in mosaic.failure("t", "go")


def test_requests_that_are_sent_together_cannot_all_pass_a_budget(mosaic, model, local):
    mosaic("start", "t", "--model", "local/m", "--budget", "1")
    model.otherwise = lambda _: Say("ok", input_tokens=1_000_000)
    result = mosaic("send", "t", f"SH {' & '.join([post({})] * 8)}; wait", status=1)
    assert (result["outcome"], len(model.requests)) == ("over-budget", 1)


def test_a_stream_without_its_content_type_is_metered(mosaic, model, local):
    model.stream_type = None
    result = mosaic("start", "t", "--model", "local/m", "-m", f"SH {post({'stream': True})}")
    assert result["usage"] == {"input": 100, "output": 5, "cacheRead": 0, "cacheWrite": 0, "cost": pytest.approx(0.11)}


def test_a_sum_that_lacks_a_price_is_shown_as_a_lower_bound(mosaic, local):
    mosaic("start", "t", "--model", "local/m", "-m", f"SH {post({})}; {post({'model': 'new'})}")
    assert "≥$0.11" in mosaic.run("turns", "t").stdout
    assert "t has spent ≥$0.11 of $2.00." in mosaic.run("budget", "t", "2").stdout


def test_what_a_harness_without_a_model_spends_is_not_shown_as_nothing(mosaic):
    mosaic("start", "t", "-m", "hello")
    assert "t has spent an unknown part of $2.00." in mosaic.run("budget", "t", "2").stdout
    assert mosaic.thread("t")["teamCost"] == {"usd": None, "known": False}
