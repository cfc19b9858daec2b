"""A PM and its coders that go round without getting anywhere."""

import itertools
import json

import pytest

from fixtures.model_replies import Call, Say
from launcher.engine.scheduler.loops import MORE_FOR_EACH_THREAD, MOST_STEPS
from tests.support.instance import until


def tool(name, /, **arguments):
    return f"TOOL {name} {json.dumps(arguments)}"


def need_of(mosaic):
    (need,) = until(lambda: mosaic("needs"), seconds=120)
    assert (need["kind"], need["thread"]) == ("loop", "pm")
    return need["text"]


@pytest.mark.parametrize(("step", "words"), [("send", "message(s) to c"), ("answer", "answer(s) to c")])
def test_a_pm_that_replies_for_ever_is_paused_until_a_person_writes(mosaic, model, step, words):
    mosaic.use("pi-1.10.0", model)
    rounds = itertools.count()

    def act(request):
        is_pm = "launch" in request.tools
        if "Message " not in request.latest:  # It is a tool's result.
            return Say("Done.")
        if "Begin" in request.latest:
            return Call("launch", {"name": "c", "role": "coder", "message": "Work"})
        if is_pm:
            return Call(step, {"thread": "c", "text": f"Again {next(rounds)}"})
        return Call("ask", {"question": "Which?"}) if step == "answer" else Say("Pong")

    model.otherwise = act
    mosaic("start", "pm", "--role", "pm", "-m", "Begin")
    assert f"{MOST_STEPS + MORE_FOR_EACH_THREAD - 1} {words}" in need_of(mosaic)
    until(lambda: mosaic.thread("pm")["queue"])
    mosaic("shutdown")
    assert ("Nothing needs you" in mosaic.run("report").stdout, "went round" in mosaic.thread("pm")["why"]) == (
        False,
        True,
    )
    model.otherwise = lambda _: Say("Done.")
    assert mosaic.ask("pm", "Give up") == "Done."
    assert "loop" not in [need["kind"] for need in mosaic("needs")]


def test_launches_and_stops_within_one_turn_are_bounded_too(mosaic):
    mosaic("start", "pm", "--role", "pm")
    steps = [tool("launch", name="c", role="coder", message="SLEEP 600")]
    for number in range(MOST_STEPS + 1):
        steps += [tool("stop", thread="c"), tool("send", thread="c", text=f"SLEEP {600 + number}")]
    assert mosaic.ask("pm", "\n".join(steps)).endswith("limit-reached")
    assert "1 launch(es) of c" in need_of(mosaic)


def test_a_finished_task_begins_the_count_anew(mosaic):
    mosaic("task", "add", "T-1", "A task")
    mosaic("start", "pm", "--role", "pm")
    half = [tool("send", thread="c", text=f"Step {number}") for number in range(MOST_STEPS - 20)]
    steps = [tool("launch", name="c", role="coder", message="Work"), *half, tool("close_task", ref="T-1"), *half[:30]]
    assert "limit-reached" not in mosaic.ask("pm", "\n".join(steps))
    assert mosaic("needs") == []


def test_a_task_that_the_pm_makes_up_and_closes_is_no_progress(mosaic):
    mosaic("start", "pm", "--role", "pm")
    half = [tool("send", thread="c", text=f"Step {number}") for number in range(MOST_STEPS // 2 + 4)]
    pretence = [tool("add_task", ref="T-1", title="Nothing"), tool("close_task", ref="T-1")]
    mosaic.ask("pm", "\n".join([tool("launch", name="c", role="coder", message="Work"), *half, *pretence, *half]))
    assert "message(s) to c" in need_of(mosaic)
