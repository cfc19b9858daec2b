"""What is on record of a thread: its turns, its agent's actions, and a runner's crash."""

import resource

from fixtures.model_replies import Say, shell
from tests.support.instance import kill, until


def actions(mosaic, thread):
    found = (event for event in mosaic("events", thread) if event["kind"].startswith("action."))
    return [(event["kind"], event["tool"], event["target"], event["code"]) for event in found]


def test_turns_are_numbered_and_each_has_the_outcome_of_its_result(mosaic):
    first = mosaic("start", "t", "-m", "hello")
    failed = mosaic("send", "t", "FAIL", status=1)
    mosaic("compact", "t")
    interrupted, never_begun = mosaic.occupy("t"), mosaic.post("t", "hello")
    assert [(turn["ended"], turn["outcome"]) for turn in mosaic("turns", "t")[3:]] == [(None, None)]
    with mosaic.client() as client:
        assert client.cancel(never_begun)["outcome"] == "interrupted"
    mosaic("interrupt", "t")
    cut_off = mosaic.occupy("t")
    kill(mosaic.supervisor())
    turns = mosaic("turns", "t")
    assert [(turn["turn"], turn["message"], turn["kind"], turn["outcome"]) for turn in turns] == [
        (1, first["message"], "message", "answered"),
        (2, failed["message"], "message", "failed"),
        (3, None, "compact", "answered"),
        (4, interrupted, "message", "interrupted"),
        (5, cut_off, "message", "cut-off"),
    ]
    assert (first["outcome"], failed["outcome"], mosaic("log", "t")[-1]["outcome"]) == ("answered", "failed", "cut-off")
    times = [turn[key] for turn in turns for key in ("began", "ended")]
    assert times == sorted(times)
    assert mosaic.run("turns", "t").stdout.splitlines()[2].split("\t")[:2] == ["3", "compact"]


def test_a_turn_has_the_usage_of_its_result(mosaic, model):
    mosaic.use("pi-1.10.0", model)
    model.script(shell("true"), Say("done"))
    results = [mosaic("start", "t", "-m", "go"), mosaic("send", "t", "again")]
    assert [turn["usage"] for turn in mosaic("turns", "t")] == [result["usage"] for result in results]
    assert [result["usage"]["input"] for result in results] == [200, 100]


def test_each_tool_call_that_changes_something_or_is_refused_is_an_event(mosaic, repo):
    mosaic("task", "add", "T-1", "Title")
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    mosaic.tool("pm", "launch", name="coder", role="coder", message="hello")
    for tool, arguments in [
        ("threads", {}),
        ("send", {"thread": "coder", "text": "hello"}),
        ("sync", {}),
        ("close_task", {"ref": "T-1"}),
        ("stop", {"thread": "coder"}),
        ("get_task", {"ref": "T-9"}),
        ("stop", {"thread": ["no", "name"]}),
        ("x" * 1000, {"name": "y" * 1000}),
    ]:
        mosaic.tool("pm", tool, **arguments)
    mosaic.call_inside("pm", "supervisor.shutdown")
    mosaic.tool("coder", "stop", thread="pm")
    assert actions(mosaic, "pm") == [
        ("action.allowed", "launch", "coder", None),
        ("action.allowed", "send", "coder", None),
        ("action.allowed", "sync", None, None),
        ("action.allowed", "close_task", "T-1", None),
        ("action.allowed", "stop", "coder", None),
        ("action.refused", "get_task", "T-9", "not-found"),
        ("action.refused", "stop", None, "invalid-request"),
        ("action.refused", "x" * 80, "y" * 80, "not-found"),
        ("action.refused", "supervisor.shutdown", None, "forbidden"),
    ]
    assert actions(mosaic, "coder") == [("action.refused", "stop", "pm", "forbidden")]


def test_a_runners_traceback_reaches_the_exit_event_and_the_log(mosaic):
    mosaic("start", "t", "-m", "hello")
    # With no descriptors allowed, the runner's next poll fails.
    resource.prlimit(mosaic.thread("t")["pid"], resource.RLIMIT_NOFILE, (0, 0))
    assert "the runner crashed: OSError" in mosaic.failure("t", "hello")
    (event,) = until(lambda: mosaic.events("t", "exit"))
    assert (event["reason"], event["traceback"].startswith("Traceback")) == ("crash", True)
    log = mosaic.root / "supervisor.log"
    assert event["traceback"] in log.read_text()
    log.write_text("")  # The fixture takes a traceback there for a fault.
