"""A task's identity, and what closing, editing and reopening it do."""

import shlex

from tests.support.landings import author, files, landing_in, writes
from tests.support.work import GATE, add, at_the_gate, end, in_app, start, statuses, work


def test_a_reference_that_is_used_again_has_none_of_the_old_tasks_past(mosaic, app):
    add(mosaic, "T-1")
    work(mosaic)
    mosaic("rm", "--merged")
    mosaic("task", "rm", "T-1")
    add(mosaic, "T-1", writes("second.txt"))
    new, old = mosaic("report")["tasks"]
    assert (new["task"], new["status"], new["commits"], new["threads"]) == ("T-1", "ready", [], [])
    assert (old["task"], old["status"], len(old["commits"])) == ("T-1~1", "done", 1)
    assert "Nothing of T-1 has landed" in mosaic.refusal("revert", "--task", "T-1", code="not-found")
    work(mosaic)
    assert "second.txt" in files(app)


def test_a_task_lands_once_unless_a_person_says_otherwise(mosaic, app):
    add(mosaic, "T")
    for name in ("one", "two"):
        author(mosaic, app, name, name, "new", "--task", "T")
    first, second = mosaic("land", "one", "two", status=1)
    assert (first["state"], second["state"]) == ("landed", "withdrawn")
    assert "T has landed already, with one" in second["why"] and "two" not in files(app)
    assert mosaic("report")["tasks"][0]["check"] == "passed"

    mosaic.refusal("land", "two", code="forbidden")
    mosaic("land", "two", "--again")
    mosaic.ask("one", writes("more"))
    mosaic("land", "one")
    assert {"one", "two", "more"} <= {*files(app)}


def test_closing_stops_the_coder(mosaic, app):
    add(mosaic, "T", writes("t.txt"), GATE)
    start(mosaic)
    at_the_gate(mosaic, "t")
    mosaic("task", "close", "T")
    assert mosaic.thread("t")["state"] == "stopped"
    assert (end(mosaic)["left"], mosaic("needs"), statuses(mosaic("report"))) == (0, [], {"T": "closed"})
    assert "t.txt" not in files(app)


def test_a_task_that_was_given_up_is_neither_a_need_nor_done(mosaic, app):
    add(mosaic, "T", "SH true")
    assert "The coders run on stub." in mosaic.run("work", "--budget", "none", status=1).stderr
    with in_app(mosaic) as client:
        assert [need["kind"] for need in client.needs()] == ["task"]
        client.close_task("T")
        assert (client.needs(), client.work_status()["done"]) == ([], 0)


def test_the_commands_that_needs_offers_get_rid_of_a_bad_change(mosaic, app):
    def take(purpose):
        (line,) = (line for line in mosaic.run("needs").stdout.splitlines() if line.endswith(f"# {purpose}"))
        assert line in mosaic.run("report").stdout
        return mosaic.run(*shlex.split(line, comments=True)[1:]).stdout

    mosaic.configure(projects={"app": {"land": {"review": "human"}}})
    add(mosaic, "T")
    work(mosaic, status=1)
    assert "T.txt" in take("read it")
    take("send it back")
    landing_in(mosaic, "t", "failed")
    end(mosaic)
    assert "TEXT" in take("see what happened")
    take("give the task up")
    assert (mosaic("needs"), statuses(mosaic("report"))) == ([], {"T": "closed"})


def test_closing_withdraws_the_landing(mosaic, app):
    mosaic.configure(projects={"app": {"land": {"review": "human"}}})
    add(mosaic, "T")
    mosaic("start", "pm", "--role", "pm")
    launched = mosaic.tool("pm", "launch", name="one", role="coder", task="T", message=writes("one"))
    mosaic("wait", launched["message"])
    mosaic.tool("pm", "land", thread="one")
    landing_in(mosaic, "one", "needs-approval")
    assert mosaic.tool("pm", "close_task", ref="T") == "forbidden"
    mosaic("task", "close", "T")
    assert (mosaic.thread("one")["landing"]["state"], mosaic("needs")) == ("withdrawn", [])
    assert mosaic.tool("pm", "land", thread="one") == "forbidden"


def test_a_task_that_is_reopened_is_done_afresh(mosaic, app):
    add(mosaic, "T", "SH echo more >> t.txt && git add -A && git commit -qm More")
    work(mosaic)
    assert "--continue" in mosaic.run("task", "reopen", "T").stderr
    assert statuses(mosaic("report")) == {"T": "ready"}
    (row,) = work(mosaic)["tasks"]
    assert (row["threads"], (app / "t.txt").read_text()) == (["t", "t.2"], "more\nmore\n")


def test_an_edit_changes_only_what_is_given(mosaic, app):
    add(mosaic, "A")
    add(mosaic, "B", "The body.", after=["A"], accept=["false"])
    edited = mosaic("task", "edit", "B", "A new title")
    assert [edited[key] for key in ("title", "body", "after", "accept")] == [
        "A new title",
        "The body.",
        ["A"],
        ["false"],
    ]
    assert "for ever" in mosaic.refusal("task", "edit", "A", "--after", "B", code="invalid-request")
    cleared = mosaic("task", "edit", "B", "--after", "", "--accept", "", "--body", "")
    assert [cleared[key] for key in ("body", "after", "accept")] == ["", [], []]
    mosaic.refusal("task", "edit", "B", code="invalid-request")


def test_a_list_that_is_given_again_changes_only_the_tasks_whose_items_have_changed(mosaic, app):
    with in_app(mosaic) as client:
        client.add_tasks("- [ ] One\n- [ ] Two\n- [ ] Three")
        client.edit_task("T-1", title="Uno", body="Edited here.")
        again = "- [ ] Zero\n- [ ] One\n- [ ] Two\n  Now with a body.\n- [x] Three"
        assert [each["change"] for each in client.read_list(again, update=True)["tasks"]] == [
            "new",
            "same",
            "changed",
            "changed",
        ]
        assert len(client.tasks()) == 3
        client.add_tasks(again, update=True)
        assert [(task["title"], task["body"], task["state"]) for task in client.tasks()] == [
            ("Uno", "Edited here.", "open"),
            ("Two", "Now with a body.", "open"),
            ("Three", "", "closed"),
            ("Zero", "", "open"),
        ]
    assert "T-2 exists, as 'Two'" in mosaic.refusal("work", "-", "--budget", 1, input="- T-2: Other", code="exists")
    assert (
        "T-2 (line 1, is known): Two"
        in mosaic.run("work", "-", "--dry-run", input="- [ ] Two\n  Now with a body.").stdout
    )


def test_the_next_plan_may_use_the_references_of_one_that_is_done(mosaic, app):
    mosaic("task", "add", "--from", "-", input="- [x] T001 Set up\n- [x] T002 Build")
    mosaic("task", "add", "--from", "-", input="- [ ] T001 Plan\n- [ ] T002 Test")
    assert {task["task_ref"]: task["title"] for task in mosaic("task", "list")} == {
        "T001": "Plan",
        "T002": "Test",
        "T001~1": "Set up",
        "T002~1": "Build",
    }
