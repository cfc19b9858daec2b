"""Tokens, cost and budgets, from the real harnesses' own figures."""

import pytest

from fixtures.model_replies import Call, Say, shell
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


def test_what_a_harness_does_not_report_is_unknown(mosaic, model):
    mosaic.use("pi-1.10.0", model, default=False)
    assert mosaic("start", "stub", "-m", "hello")["usage"] is None
    usage = mosaic("start", "local", "--harness", "pi", "--model", "local/m", "-m", "hello")["usage"]
    assert (usage["input"], usage["cost"]) == (100, None)


def test_a_budget_covers_a_pms_threads_and_a_person_can_raise_it(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    pms = iter([Call("launch", {"name": "coder", "role": "coder", "message": "work"}), Say("Launched."), Say("Heard.")])

    def act(request):
        if "project manager" in request.text:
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
    until(lambda: mosaic("log", "pm")[-1]["text"] == "Heard.")
    mosaic.refusal("budget", "pm", "nan", code="invalid-request", status=2)


def test_a_killed_run_neither_repeats_nor_hides_what_was_spent(mosaic, harness):
    mosaic("start", "t")
    for end in (lambda: mosaic("stop", "t"), lambda: kill(mosaic.thread("t")["pid"]), lambda: None):
        assert [mosaic("send", "t", "go")["usage"]["cost"] for _ in range(3)] == [pytest.approx(TURN)] * 3
        end()
    assert mosaic.thread("t")["usage"]["cost"] == pytest.approx(9 * TURN)
