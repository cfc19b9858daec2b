"""Providers that limit, fail and come back, with one real harness. tests/conformance/ has each harness's part."""

import sys
import threading
import time
from datetime import datetime

import pytest

from fixtures.model_replies import Break, Call, Fail, Say, shell
from fixtures.model_troubles import ERROR_EVENT, OVERLOADED, SPEND_CAP, rate_limit
from tests.support.instance import kill, until
from tests.support.outage import work_through_an_outage

STEP = shell("echo ran >> steps")
CURL = "SH curl -s -o /dev/null -w '%{http_code}' -d '{}' http://127.0.0.1:28080/v1/messages"


def steps(mosaic):
    return mosaic.run("exec", "t", "--", "cat", "steps").stdout


def test_a_rate_limit_and_overloads_are_waited_out_and_do_not_count_toward_the_turns_time(mosaic, harness, model):
    mosaic.configure(turnSeconds=8)
    mosaic("start", "t")
    model.script(rate_limit(6), OVERLOADED, OVERLOADED, Say("Served."))
    done = mosaic.run("send", "t", "go")
    assert (done.stdout, "t waits for the provider anthropic until" in done.stderr) == ("Served.\n", True)
    assert (mosaic.outcomes("t"), mosaic.thread("t")["waiting"]) == (["answered"], None)
    assert [request.body for request in model.requests] == [model.requests[0].body] * 4


def test_a_long_limit_parks_the_turn_through_a_shutdown_and_no_tool_runs_again(mosaic, harness, model, tmp_path):
    (told := tmp_path / "told").touch()
    mosaic.configure(
        maxRunning=1, notify=[sys.executable, "-c", f"import sys; print(sys.argv[1], file=open('{told}', 'a'))"]
    )
    model.script(STEP, rate_limit(3600), Say("Finished."))
    message = mosaic("start", "t", "-m", "Do the one thing", "--no-wait")["message"]
    parked = mosaic.reaches("t", "queued")
    since, resets = (datetime.fromisoformat(parked["waiting"][key]) for key in ("since", "until"))
    assert (parked["pid"], round((resets - since).total_seconds(), -1)) == (None, 3600)
    assert f"waits for the provider anthropic until {parked['waiting']['until']}" in mosaic.run("ls").stdout
    assert mosaic("start", "other", "--harness", "stub")["state"] == "idle"
    assert until(told.read_text).startswith("t waits for the provider anthropic")

    mosaic("shutdown")
    later = mosaic.post("t", "And then another")
    assert (mosaic.thread("t")["waiting"], len(model.requests)) == (parked["waiting"], 2)
    mosaic("resume", "t")
    result = mosaic("wait", message)
    assert (result["text"], result["usage"]["input"], mosaic("wait", later)["text"]) == ("Finished.", 200, "ok")
    sent = model.requests[2].text
    assert (sent.count("Do the one thing"), "echo ran >> steps" in sent, "go on with it now" in sent) == (1, True, True)
    assert (mosaic.outcomes("t"), steps(mosaic)) == (["parked", "answered", "answered"], "ran\n")
    assert len(mosaic.events("t", "long-wait")) == 1


@pytest.mark.parametrize("end", [lambda mosaic: mosaic("shutdown"), lambda mosaic: kill(mosaic.supervisor())])
def test_a_first_turn_that_is_waiting_when_the_supervisor_goes_down_goes_on_by_itself(mosaic, harness, model, end):
    model.otherwise = lambda _: rate_limit(3)
    message = mosaic("start", "t", "-m", "Do the one thing", "--no-wait")["message"]
    until(lambda: mosaic.thread("t")["waiting"])
    end(mosaic)
    model.otherwise = lambda _: Say("Finished.")
    assert mosaic("wait", message)["text"] == "Finished."
    assert ("Do the one thing" in model.requests[-1].text, mosaic.outcomes("t")) == (True, ["parked", "answered"])


def test_a_limit_past_wait_seconds_is_limited_at_once_and_can_be_resumed(mosaic, harness, model):
    model.script(STEP, refusal := rate_limit(50_000), Say("Finished."))
    result = mosaic("start", "t", "-m", "go", status=1)
    assert (result["outcome"], refusal.message in result["text"], len(model.requests)) == ("limited", True, 2)
    mosaic("resume", "--failed")
    until(lambda: mosaic.log("t")[-1]["text"] == "Finished.")
    assert steps(mosaic) == "ran\n"


def test_an_error_as_a_streams_first_event_never_reaches_the_harness(mosaic, harness, model):
    model.script(Break(0, ERROR_EVENT), Say("The whole answer."))
    done = mosaic.run("start", "t", "-m", "go")
    assert (done.stdout, "retry" in done.stderr, model.requests[1].body) == (
        "The whole answer.\n",
        False,
        model.requests[0].body,
    )


def answer_after_a_broken_one(mosaic, model, last=ERROR_EVENT):
    model.script(broken := Break(3, last, pause=threading.Event()), Say("The whole answer."))
    with mosaic.spawn("start", "t", "-m", "go") as start:
        assert start.stdout.read(4) == "half"
        broken.pause.set()
        start.communicate()
    return mosaic("log", "t")[-1]


@pytest.mark.parametrize("last", [ERROR_EVENT, {"type": "ping"}], ids=["error", "early-end"])
def test_a_turn_whose_harness_gives_up_on_broken_answers_is_parked_and_goes_on(mosaic, model, last):
    mosaic.use("pi-1.10.0", model)
    mosaic.configure(harnesses={"pi": {"settings": {"retry": {"enabled": False}}}})
    assert answer_after_a_broken_one(mosaic, model, last)["text"] == "The whole answer."
    assert mosaic.outcomes("t") == ["parked", "answered"]


def test_a_team_finishes_its_tasks_through_an_outage_with_no_command_typed(mosaic, model):
    assert work_through_an_outage(mosaic, model, seconds=4) > 0


@pytest.mark.parametrize(("command", "outcome"), [("interrupt", "interrupted"), ("stop", "failed")])
def test_a_parked_turn_can_be_ended(mosaic, model, command, outcome):
    mosaic.use("pi-1.10.0", model)
    model.script(rate_limit(3600))
    message = mosaic("start", "t", "-m", "go", "--no-wait")["message"]
    mosaic.reaches("t", "queued")
    assert mosaic(command, "t")["waiting"] is None
    assert mosaic("wait", message, status=1)["outcome"] == outcome


def test_a_parked_request_that_its_budget_fails_goes_on_with_a_larger_one(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    model.script(STEP, rate_limit(3600))
    message = mosaic("start", "t", "-m", "go", "--no-wait")["message"]
    mosaic.reaches("t", "queued")
    mosaic("budget", "t", "0")
    assert mosaic("wait", message, status=1)["outcome"] == "over-budget"
    assert "Told t to go on" in mosaic.run("budget", "t", "1").stderr


def test_a_subscriptions_limit_parks_the_turn_until_it_resets(mosaic, model):
    mosaic.use("claude", model)
    with type(model)(host="127.0.0.2") as api:
        mosaic.environment["TOKEN"] = "made-up-token"
        mosaic.configure(harnesses={"claude": {"tokenEnv": "TOKEN"}}, providers={"anthropic": {"baseUrl": api.url}})
        resets = int(time.time()) + 7200
        limit = {"status": "rejected", "reset": str(resets), "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
        api.script(STEP, Fail(429, "limited", headers), Say("Finished."))
        message = mosaic("start", "t", "-m", "go", "--no-wait")["message"]
        assert datetime.fromisoformat(mosaic.reaches("t", "queued")["waiting"]["until"]).timestamp() == resets
        mosaic("resume", "t")
        result = mosaic("wait", message)
    assert (result["text"], result["usage"]["input"], steps(mosaic)) == ("Finished.", 200, "ran\n")


def test_all_of_a_providers_threads_wait_together_and_no_more_than_max_concurrent_are_in_flight(mosaic, model):
    mosaic.use("pi-1.10.0", model, default=False)
    mosaic.configure(providers={"anthropic": {"maxConcurrent": 2}})
    in_pairs, in_flight, seen = threading.Barrier(2), [], []

    def answer(request):
        in_flight.append(request)
        if len(model.requests) > 2:  # The first request after the pause goes alone.
            in_pairs.wait(30)
        seen.append(len(in_flight))
        in_flight.pop()
        return Say("ok")

    model.script(rate_limit(3600))
    model.otherwise = answer
    messages = []
    for name in "abcde":
        messages.append(mosaic("start", name, "--model", "anthropic/m", "-m", CURL, "--no-wait")["message"])
        until(lambda: mosaic.thread(name)["waiting"])  # noqa: B023
    assert len(model.requests) == 1
    mosaic("resume", "a")
    assert ([mosaic("wait", message)["text"] for message in messages], max(seen)) == (["200"] * 5, 2)


@pytest.mark.parametrize("refusal", [SPEND_CAP, Fail(401)], ids=["cap", "key"])
def test_a_result_reaches_the_pm_when_it_can_think_again(mosaic, model, refusal):
    mosaic.use("pi-1.10.0", model)
    launch = Call("launch", {"name": "coder", "role": "coder", "message": "SH echo my-result", "harness": "stub"})
    model.script(launch, Say("Launched."))
    model.otherwise = lambda _: refusal
    mosaic("start", "pm", "--role", "pm", "-m", "go")
    assert "is kept" in until(lambda: mosaic("inbox"))[0]["text"]
    assert (mosaic.reaches("pm", "queued")["queue"], mosaic("send", "pm", "Well?", status=1)["ok"]) == (1, False)
    model.otherwise = lambda _: rate_limit(100)
    mosaic("resume", "pm")
    until(lambda: mosaic.outcomes("pm")[-1] == "parked")
    model.otherwise = lambda _: refusal
    mosaic("resume", "pm")
    assert "is kept" in until(lambda: mosaic("inbox"))[0]["text"]
    model.otherwise = lambda _: Say("Heard.")
    assert [thread["name"] for thread in mosaic("resume", "--failed")] == ["pm"]
    until(lambda: mosaic.log("pm")[-1]["text"] == "Heard.")
    assert model.requests[-1].text.count("class RESULT:\n\nmy-result") == 1
    assert [row["text"] for row in mosaic("inbox")] == ["Heard."]


def test_an_answer_that_the_output_limit_cut_is_truncated(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    model.script(Say("The first half", cut_short=True))
    result = mosaic("start", "t", "-m", "go", status=1)
    assert (result["outcome"], result["text"].endswith("The first half")) == ("truncated", True)
