"""The board and the report."""

from typing import get_args

from playwright.sync_api import expect

from fixtures.tracker_server import TrackerServer
from launcher.contract.report import WorkStatus
from launcher.web.pages.board import COLUMNS
from tests.support.landings import author, landing_in
from tests.support.trackers import TOKEN

HOSTILE = "<img src=x onerror=alert(1)>" + "w" * 60


def test_a_task_goes_from_the_board_to_the_report(mosaic, repo, page, check_looks):
    mosaic.configure(
        projects={"app": {"repo": str(repo), "land": {"review": "human"}}},
        harnesses={"plain": {"adapter": "command", "command": ["/bin/cat"]}},
    )
    page.goto("./board?project=app")
    expect(page.get_by_text("No tasks yet.")).to_be_visible()
    page.get_by_label("Reference").fill("T-2")
    page.get_by_label("Title").fill(HOSTILE)
    page.get_by_label("After these tasks").fill("T-1")
    page.get_by_label("Description").fill(f"**Soon** {HOSTILE}")
    page.get_by_role("button", name="Add the task").click()
    expect(page.locator("#add-task").get_by_role("alert")).to_contain_text("there is no such task")
    mosaic("task", "add", "T-1", "First", "--project", "app")
    expect(page.locator("#column-ready")).to_contain_text("T-1 First")
    page.get_by_role("button", name="Add the task").dblclick()
    expect(page.locator("#column-waiting")).to_contain_text(f"T-2 {HOSTILE} Waits for T-1")

    page.get_by_role("link", name="T-1 First").focus()
    author(mosaic, repo, "a", None, "new", "--task", "T-1")
    mosaic("land", "a", "--no-wait")
    expect(page.locator("#column-in-review")).to_contain_text("to approve")
    expect(page.get_by_role("link", name="T-1 First")).to_be_focused()
    expect(page.locator("#queue-table")).to_contain_text("needs approval")
    check_looks()

    mosaic("start", "uncounted", "--harness", "plain", "--project", "app", "-m", "Hello")
    page.get_by_role("link", name="Report").click()
    page.get_by_role("button", name="Approve").click()
    commit = landing_in(mosaic, "a", "landed")["commits"][0]["id"]
    expect(page.locator("#task-T-1")).to_contain_text(f"done {commit[:7]} Write a")
    expect(page.locator("#task-T-1 [data-label=Compactions]")).to_have_text("0")
    for figure in ("Cost", "Compactions"):
        expect(page.locator("tr", has_text="uncounted").locator(f"[data-label={figure}]")).to_have_text("unknown")
    expect(page.locator("#timeline .chart .landed")).to_have_count(1)
    page.get_by_text("The timeline as text").click()
    expect(page.locator("#timeline-text")).to_contain_text("for your approval")
    check_looks()
    for since, problem in (("yesterday", "is no time"), ("2999-01-01", "cannot begin in the future")):
        page.get_by_label("Since").fill(since)
        page.keyboard.press("Enter")
        expect(page.locator("#period").get_by_role("alert")).to_contain_text(problem)
        expect(page.get_by_label("Since")).to_have_value(since)
    page.get_by_role("link", name="12 hours").click()

    page.get_by_role("link", name="T-2").click()
    expect(page.locator("#task-body")).to_have_text(f"Soon {HOSTILE}")
    check_looks()
    page.get_by_role("button", name="Close the task").click()
    page.get_by_role("dialog").get_by_role("button", name="Close the task").click()
    expect(page.locator("#task-title .badge")).to_have_text("closed")
    page.go_back()
    expect(page.get_by_role("link", name="12 hours")).to_have_attribute("aria-current", "page")


def test_many_tasks_fold_and_a_reader_sees_only_safe_links(mosaic, browser, serve):
    with TrackerServer(TOKEN) as tracker, browser.new_page() as page:
        tracker.tasks = {number: {"title": "Some work"} for number in range(1, 106)}
        tracker.tasks[1]["url"], tracker.tasks[2]["url"] = f"{tracker.url}/1", "javascript:alert(1)"
        mosaic.environment["TRACKER_TOKEN"] = TOKEN
        settings = {"kind": "github", "url": tracker.url, "repo": "o/r", "tokenEnv": "TRACKER_TOKEN"}
        mosaic.configure(projects={"default": {"tracker": settings}})
        mosaic("task", "sync")
        mosaic("task", "add", "local", "Mine")
        page.goto(serve("--read-only").url)
        page.get_by_role("navigation").get_by_role("link", name="Board").click()
        expect(page.locator(".task .ref")).to_have_text([f"#{number}" for number in range(1, 7)])
        expect(page.get_by_role("link", name="Tracker")).to_have_attribute("href", f"{tracker.url}/1")
        expect(page.locator("main form")).to_have_count(0)
        page.get_by_role("link", name="Show all 106").click()
        page.get_by_role("link", name="Next").click()
        expect(page.locator(".task .ref")).to_have_text(["#101", "#102", "#103", "#104", "#105", "local"])
        expect(page.locator("main form")).to_have_count(0)
        page.get_by_role("link", name="#101").click()
        expect(page.get_by_role("heading")).to_have_text("#101 Some work")


def test_each_status_of_a_task_has_one_column():
    placed = [status for statuses in COLUMNS.values() for status in statuses]
    assert sorted([*placed, "deleted", "removed"]) == sorted(get_args(WorkStatus))
