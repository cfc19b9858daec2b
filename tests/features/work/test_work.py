"""`mosaic work` with real sandboxes, checks and git. The coders are the stub."""

import signal

from tests.support.instance import commit, git, kill, until
from tests.support.landings import author, files, landing_in, requests_to, writes
from tests.support.work import GATE, add, at_the_gate, doing, end, in_app, let_go, names, start, statuses, work

BACKLOG = f"""# This week
- [ ] T-1: Add login
  {writes("login.txt")}
- [ ] Add search (after T-1)
  SH test -e login.txt && {writes("search.txt")[3:]}
"""


def test_a_backlog_goes_to_the_branch_in_its_order(mosaic, app):
    (backlog := mosaic.folder / "backlog.md").write_text(BACKLOG)
    done = mosaic.run("work", backlog, "--budget", "20")
    assert {"login.txt", "search.txt"} <= {*files(app)}
    assert "2 tasks: 2 done." in done.stdout and "T-2: t-2 has landed." in done.stderr
    assert [mosaic.thread(name)["state"] for name in names(mosaic)] == ["stopped", "stopped"]
    (brief,) = requests_to(mosaic, "t-2")
    assert "# T-2: Add search" in brief and f"{git(app, 'rev-parse', 'main~')[:10]} Write login.txt" in brief
    assert mosaic("inbox") == mosaic("needs") == []

    mosaic.run("work", backlog, "--budget", "20")
    assert (names(mosaic), len(mosaic("task", "list"))) == (["t-1", "t-2"], 2)


def test_it_refuses_without_a_budget_or_a_check(mosaic, app):
    assert "--budget none" in mosaic.refusal("work", code="invalid-request", status=2)
    assert "--best-of 2" in mosaic.refusal(
        "work", "--budget", 1, "--model", "a/b", "--model", "a/c", code="invalid-request"
    )
    mosaic.refusal("work", "--budget", 1, "--harness", "unheard-of", code="harness-missing")
    mosaic.configure(projects={"app": {"check": None}})
    assert "mosaic init" in mosaic.refusal("work", "-", "--budget", 1, input="- A", code="invalid-request")
    assert mosaic("task", "list") == []


def test_tasks_that_fail_become_needs_while_the_rest_go_on(mosaic, app):
    add(mosaic, "lazy", "SH true")
    add(mosaic, "quits", 'TOOL flag {"text": "The spec contradicts itself.", "giveUp": true}')
    add(mosaic, "red", writes("red.txt", "broken"))
    add(mosaic, "later", after=["red"])
    add(mosaic, "fine")
    report = work(mosaic, status=1)
    assert statuses(report) == {
        "lazy": "failed",
        "quits": "failed",
        "red": "not-landed",
        "later": "waiting",
        "fine": "done",
    }
    assert {need["task"]: need["kind"] for need in report["needs"]} == {
        "lazy": "task",
        "quits": "gave-up",
        "red": "failed-landing",
    }
    assert ["committed nothing" in text for text in requests_to(mosaic, "lazy")] == [False, True]

    work(mosaic, status=1)
    assert names(mosaic) == ["fine", "lazy", "quits", "red"]
    mosaic("task", "edit", "red", "--body", writes("red.txt"))
    mosaic("task", "close", "quits")
    mosaic.ask("lazy", writes("lazy.txt"))
    report = work(mosaic)
    assert report["needs"] == [] and {"red.txt", "later.txt", "lazy.txt"} <= {*files(app)}
    assert "red.2" in names(mosaic)


def test_a_question_holds_up_only_its_task_and_the_answer_lets_the_work_go_on(mosaic, app):
    add(mosaic, "asks", writes("asks.txt"), 'TOOL ask {"question": "Which currency?"}')
    add(mosaic, "next", after=["asks"])
    add(mosaic, "other")
    report = work(mosaic, "--parallel", 1, status=1)
    assert statuses(report) == {"asks": "asking", "next": "waiting", "other": "done"}
    add(mosaic, "tomorrow")
    mosaic("answer", "asks", "Euros.")
    until(lambda: "next.txt" in files(app))
    assert end(mosaic)["left"] == 1 and "tomorrow" not in names(mosaic)


def test_after_a_kill_it_goes_on_by_itself(mosaic, app):
    add(mosaic, "A", GATE, writes("a.txt"))
    add(mosaic, "B", after=["A"])
    mosaic.fork = None
    with mosaic.spawn("work", "--budget", "none") as command:
        assert any("Working on 2 tasks" in line for line in command.stderr)
        at_the_gate(mosaic, "a")
        kill(mosaic.supervisor())
        until(lambda: mosaic.is_served() and len(requests_to(mosaic, "a")) == 2)
        let_go(mosaic, "a")
        assert "2 tasks: 2 done." in command.communicate()[0]
    assert (command.returncode, names(mosaic), mosaic.outcomes("a")) == (0, ["a", "b"], ["cut-off", "answered"])


def test_ctrl_c_leaves_it_running_and_stop_ends_it(mosaic, app):
    add(mosaic, "A", GATE, writes("a.txt"))
    with mosaic.spawn("work", "--budget", "none") as command:
        assert any("Ctrl-C leaves it running" in line for line in command.stderr)
        at_the_gate(mosaic, "a")
        command.send_signal(signal.SIGINT)
        assert "mosaic work --stop" in command.communicate()[1]
    changed = mosaic("work", "--parallel", 2, "--no-wait")
    assert (command.returncode, changed["state"], changed["parallel"], changed["budget"]) == (130, "running", 2, None)

    assert mosaic("work", "--stop")["state"] == mosaic.thread("a")["state"] == "stopped"
    assert mosaic("work", "--continue", "--no-wait")["parallel"] == 2
    let_go(mosaic, "a")
    assert (end(mosaic)["left"], names(mosaic)) == (0, ["a"])


def test_what_a_stopped_run_has_queued_waits_for_the_next(mosaic, app):
    mosaic.configure(projects={"app": {"land": {"review": "human"}}})
    add(mosaic, "A")
    start(mosaic, watch=True)
    until(lambda: "a" in doing(mosaic))
    landing_in(mosaic, "a", "needs-approval")
    mosaic("work", "--stop")
    mosaic("reject", "a", "Say more.")
    assert mosaic.thread("a")["landing"]["state"] == "returned"
    mosaic.ask("a", writes("more.txt"))
    assert mosaic.thread("a")["landing"]["state"] == "returned"
    mosaic.configure(projects={"app": {"land": {"review": "none"}}})
    work(mosaic)
    assert "more.txt" in files(app)


def test_revoked_launches_hold_it(mosaic, app):
    add(mosaic, "A", GATE, writes("a.txt"))
    add(mosaic, "B")
    start(mosaic, parallel=1)
    at_the_gate(mosaic, "a")
    mosaic("launches", "revoke")
    let_go(mosaic, "a")
    until(lambda: doing(mosaic) == {"a": "has ended its turn"})
    assert (mosaic("report")["work"]["state"], mosaic("queue")) == ("held", [])
    mosaic("launches", "restore")
    assert end(mosaic)["done"] == 2


def test_with_watch_it_takes_tasks_as_they_come(mosaic, app):
    assert start(mosaic, watch=True)["left"] == 0
    add(mosaic, "A")
    until(lambda: "A.txt" in files(app) and not doing(mosaic))
    assert mosaic("report")["work"]["state"] == "running"


def test_a_task_that_another_thread_has_is_left_to_it(mosaic, app):
    add(mosaic, "A")
    author(mosaic, app, "mine", "mine.txt", "new", "--task", "A")
    assert "Other threads have A in hand" in mosaic.run("work", "--budget", "none", status=1).stderr
    assert names(mosaic) == ["mine"]


def test_a_broken_set_up_stops_the_work_and_is_not_blamed_on_the_tasks(mosaic, app):
    mosaic.configure(projects={"app": {"setup": "false"}})
    for number in range(9):
        add(mosaic, f"T-{number}")
    report = work(mosaic, "--parallel", 1, status=1)
    (need,) = (need for need in report["needs"] if need["kind"] == "work")
    assert "set-up" in need["text"] and len(names(mosaic)) == 5
    mosaic.configure(projects={"app": {"setup": "true"}})
    assert mosaic("work", "--continue", "--parallel", 4)["work"]["done"] == 9


def test_on_a_red_branch_the_task_to_mend_it_goes_first(mosaic, app):
    commit(app, "old.txt", "broken\n")
    add(mosaic, "A")
    report = work(mosaic, status=1)
    assert statuses(report) == {"A": "landing", "mend-1": "failed"}
    mosaic.ask("mend-1", writes("old.txt"))
    until(lambda: "A.txt" in files(app))
    with in_app(mosaic) as client:
        assert client.wait_for_work()["left"] == 0
