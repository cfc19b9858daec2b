"""Handoffs, by what the model is sent, and agents that talk to threads that they do not own."""

from fixtures.model_replies import Fail, Say, Stall
from launcher.engine.scheduler.limits import MAX_TO_PEER
from tests.support.instance import kill, until


def kinds_of_turn(mosaic, thread):
    return [(turn["kind"], turn["outcome"]) for turn in mosaic("turns", thread)]


def test_the_successor_has_the_note_and_not_the_old_conversation(mosaic, harness, model):
    mosaic("start", "t", "-m", "the old secret")
    model.otherwise = lambda _: Fail(401, "no note today")
    assert "nothing was cleared" in mosaic.refusal("clear", "t", "--handoff", code="handoff-failed")
    assert (len(mosaic("sessions", "t")), mosaic("inbox")) == (1, [])

    model.otherwise = lambda _: Say("ok")
    model.script(Say("Next: paint the shed."))
    successor = mosaic("clear", "t", "--handoff")
    assert "the old secret" in model.requests[-1].text
    old, new = mosaic("sessions", "t")
    assert (old["retired"], old["note"], new["id"]) == (True, "Next: paint the shed.", successor["id"])
    mosaic("shutdown")
    mosaic.ask("t", "first")
    mosaic.ask("t", "second")
    sent = model.requests[-1].text
    assert (sent.count("> Next: paint the shed."), "the old secret" in sent) == (1, False)
    assert mosaic.count("t") == (0, None)


def test_the_owner_hears_of_a_handoff_that_a_crash_cut_off(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    mosaic("start", "t", "-m", "hello")
    model.script(stall := Stall())
    with mosaic.client() as client:
        client.call("tool.handoff", thread="t")
    assert stall.reached.wait(60)
    kill(mosaic.thread("t")["pid"])
    assert "nothing was cleared" in until(lambda: mosaic("inbox"))[0]["text"]
    assert len(mosaic("sessions", "t")) == 1


def test_the_count_calls_for_a_handoff_before_the_next_message_and_a_role_can_differ(mosaic):
    mosaic.configure(handoff={"afterCompactions": 2}, roles={"tester": {"handoff": {"afterCompactions": 0}}})
    mosaic("start", "t", "-m", "COMPACT")
    mosaic.post("t", "SH until [ -e /tmp/go ]; do sleep 0.05; done\nCOMPACT")
    queued = mosaic.post("t", "what now?")
    mosaic.run("exec", "t", "--", "touch", "/tmp/go")
    assert "It left you this note:\n> echo:" in mosaic("wait", queued)["text"]
    assert [kind for kind, _ in kinds_of_turn(mosaic, "t")] == ["message", "message", "handoff", "message"]
    assert [session["compactions"]["count"] for session in mosaic("sessions", "t")] == [2, 0]
    mosaic("start", "u", "--role", "tester", "-m", "COMPACT\nCOMPACT")
    assert "this note" not in mosaic.ask("u", "what now?")


def test_a_second_handoff_in_a_row_is_written_with_the_first_note(mosaic):
    mosaic("start", "t", "-m", "hello")
    mosaic("clear", "t", "--handoff")
    mosaic("clear", "t", "--handoff")
    assert "It left you this note:\n> echo:" in mosaic("sessions", "t")[1]["note"]


def test_a_pm_hands_off_its_own_threads_and_a_stopped_one_waits_to_be_resumed(mosaic):
    mosaic("start", "pm", "--role", "pm")
    mosaic("start", "other")
    mosaic.tool("pm", "launch", name="coder", role="coder", message="SH echo work > kept")
    until(lambda: mosaic.heard("pm"))
    assert mosaic.tool("pm", "handoff", thread="other") == "forbidden"
    mosaic.tool("pm", "handoff", thread="coder")
    until(lambda: len(mosaic("sessions", "coder")) == 2)
    mosaic("stop", "coder")
    mosaic.tool("pm", "handoff", thread="coder")
    assert (len(mosaic("sessions", "coder")), mosaic.ask("coder", "SH cat kept")) == (2, "work\n")
    assert len(mosaic("sessions", "coder")) == 3
    mosaic("clear", "pm", "--handoff")
    assert [thread["name"] for thread in mosaic.tool("pm", "threads")] == ["coder"]


def test_a_role_that_reaches_its_project_can_talk_but_not_stop_resume_or_go_on_for_ever(mosaic):
    mosaic.configure(roles={"lead": {"reach": "project", "tools": ["stop"]}})
    for name, role in (("a", "lead"), ("b", "lead"), ("pm", "pm")):
        mosaic("start", name, "--role", role)
    mosaic("start", "far", "--project", "elsewhere")
    assert [thread["name"] for thread in mosaic.tool("a", "threads")] == ["b", "pm"]
    mosaic.tool("a", "send", thread="b", text="SH echo from b")
    assert until(lambda: mosaic.heard("a"))[0]["text"] == "from b\n"
    mosaic("stop", "pm")
    tries = [("a", "stop", "b"), ("a", "send", "a"), ("a", "send", "pm"), ("a", "send", "far"), ("pm", "send", "a")]
    text = {"send": {"text": "hi"}, "stop": {}}
    refusals = [mosaic.tool(by, tool, thread=to, **text[tool]) for by, tool, to in tries]
    assert refusals == ["forbidden", "forbidden", "forbidden", "not-found", "forbidden"]

    send = 'TOOL send {"thread": "b", "text": "hi"}\n'
    answers = mosaic.ask("a", send * (MAX_TO_PEER + 1)).splitlines()
    assert (answers.count("limit-reached"), answers[-1]) == (1, "limit-reached")
    assert "message" in mosaic.ask("a", send)
