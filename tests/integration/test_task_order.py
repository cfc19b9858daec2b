"""Tasks in order, from the command line and from a PM."""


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
    plan.write_text("- A: first (after B)\n- B: second (after C)\n")
    assert mosaic.refusal("task", "add", "--from", plan, code="not-found").startswith("Line 2: ")
    assert mosaic("task", "list") == []
    added = mosaic("task", "add", "--from", "-", input=plan.read_text() + "- [x] C: third\n")
    assert [(task["task_ref"], task["waitsFor"]) for task in added] == [("A", ["B"]), ("B", []), ("C", [])]
