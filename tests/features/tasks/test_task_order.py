"""Tasks in order, from the command line and from a PM."""

from launcher.cli.terminal.top.needs import settle
from tests.support.instance import until


def test_a_task_waits_for_those_before_it(mosaic):
    mosaic("task", "add", "T-1", "first")
    mosaic("start", "pm", "--role", "pm")
    assert mosaic.tool("pm", "add_task", ref="T-2", title="second", after=["T-1"])["waitsFor"] == ["T-1"]
    assert "add_task" in str([event for event in mosaic("events", "pm") if event["kind"] == "action.allowed"])
    assert "no such task" in mosaic.refusal("task", "add", "T-3", "third", "--after", "T-9", code="not-found")
    assert mosaic.run("state").stdout.endswith("- T-1: first\n- T-2: second (after T-1)\n")
    assert "second (after T-1)" in mosaic.run("task", "list").stdout
    launch = {"name": "coder", "role": "coder", "message": "hello", "task": "T-2"}
    assert "T-2 comes after T-1" in mosaic.call_inside("pm", "tool.launch", **launch)["error"]["message"]
    assert mosaic("start", "by-hand", "--task", "T-1")["task"] == "T-1"
    assert mosaic.tool("pm", "close_task", ref="T-1")["freed"] == ["T-2"]
    assert mosaic.run("state").stdout.endswith("- T-2: second\n")
    assert "After: T-1 (done)" in mosaic.run("task", "show", "T-2").stdout
    assert mosaic.tool("pm", "launch", **launch)["task"] == "T-2"


def test_a_list_is_added_whole_or_not_at_all(mosaic):
    plan = mosaic.home / "plan.md"
    plan.write_text("- T-1: first (after T-2)\n- T-2: second (after T-3)\n")
    assert mosaic.refusal("task", "add", "--from", plan, code="not-found").startswith("Line 2: ")
    assert mosaic("task", "list") == []
    added = mosaic("task", "add", "--from", "-", input=plan.read_text() + "- [x] T-3: third\n")
    assert [(task["task_ref"], task["waitsFor"]) for task in added] == [("T-1", ["T-2"]), ("T-2", []), ("T-3", [])]


def test_a_quiet_pm_is_reminded_and_then_waits_for_the_person(mosaic):
    mosaic.configure(remindSeconds=0.1, reminders=1)
    mosaic("task", "add", "T-1", "first")
    mosaic("start", "pm", "--role", "pm", "-m", "hello")
    (need,) = until(lambda: mosaic("needs"))
    assert (need["kind"], need["command"]) == ("stalled", "mosaic send pm TEXT")
    assert ["ready: T-1" in message["text"] for message in mosaic.heard("pm")] == [True]
    with mosaic.client() as client:
        settle(client, need, "yes")
        until(lambda: len(mosaic.heard("pm")) == 2)
        settle(client, need, "no")
    assert (mosaic("needs"), mosaic.thread("pm")["state"]) == ([], "stopped")


def test_a_list_without_an_end_is_refused(mosaic):
    assert "1,048,576 characters" in mosaic.refusal("task", "add", "--from", "/dev/zero", code="too-large")
