"""A PM and its coders that go round without getting anywhere. tests/unit has what counts toward the bound."""

import itertools

from fixtures.model_replies import Call, Say
from launcher.engine.scheduler.loops import MORE_FOR_EACH_THREAD, MOST_STEPS
from tests.support.instance import until


def need_of(mosaic):
    (need,) = until(lambda: mosaic("needs"), seconds=120)
    assert (need["kind"], need["thread"]) == ("loop", "pm")
    return need["text"]


def test_a_pm_that_replies_for_ever_is_paused_until_a_person_writes(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    rounds = itertools.count()

    def act(request):
        is_pm = "launch" in request.tools
        if "Message " not in request.latest:  # It is a tool's result.
            return Say("Done.")
        if "Begin" in request.latest:
            return Call("launch", {"name": "c", "role": "coder", "message": "Work"})
        if is_pm:
            return Call("answer", {"thread": "c", "text": f"Again {next(rounds)}"})
        return Call("ask", {"question": "Which?"})

    model.otherwise = act
    mosaic("start", "pm", "--role", "pm", "-m", "Begin")
    assert f"{MOST_STEPS + MORE_FOR_EACH_THREAD - 1} answer(s) to c" in need_of(mosaic)
    until(lambda: mosaic.thread("pm")["queue"])
    mosaic("shutdown")
    assert ("Nothing needs you" in mosaic.run("report").stdout, "went round" in mosaic.thread("pm")["why"]) == (
        False,
        True,
    )
    model.otherwise = lambda _: Say("Done.")
    assert mosaic.ask("pm", "Give up") == "Done."
    assert "loop" not in [need["kind"] for need in mosaic("needs")]
