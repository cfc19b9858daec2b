"""Starting, following and stopping `mosaic work`, and changing tasks."""

import pytest
from playwright.sync_api import expect

from tests.support.landings import files, writes
from tests.support.work import GATE, add, let_go


@pytest.fixture(autouse=True)
def project(mosaic, repo):
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "true"}})


def test_the_board_starts_shows_and_stops_the_work(mosaic, repo, page, check_looks):
    add(mosaic, "A", GATE, writes("a.txt"))
    page.goto("./board?project=app")
    page.get_by_text("Work through the tasks").click()
    page.get_by_label("Budget for all").fill("5")
    check_looks()
    page.get_by_role("button", name="Start the work").click()
    expect(page.locator("#coders")).to_contain_text("A: a is at work.")
    check_looks()

    page.get_by_role("button", name="Stop the work").click()
    page.get_by_role("dialog").get_by_role("button", name="Stop the work").click()
    expect(page.locator("#shift-state")).to_contain_text("stopped")
    page.get_by_role("button", name="Go on with it").click()
    let_go(mosaic, "a")
    expect(page.locator("#shift-state")).to_contain_text("1 done, 0 left")
    assert "a.txt" in files(repo)


def test_one_task_is_given_to_one_coder_and_edited_after_it_has_failed(mosaic, repo, page, check_looks):
    add(mosaic, "A", "SH true")
    add(mosaic, "B")
    page.goto("./board/task?project=app&ref=A")
    page.get_by_text("Give it to a coder").click()
    page.get_by_label("Budget").fill("1")
    page.get_by_role("button", name="Start the coder").click()
    expect(page.get_by_role("button", name="Begin it afresh")).to_be_visible()

    page.get_by_text("Edit the task").click()
    page.get_by_label("Description").fill(writes("a.txt"))
    page.get_by_label("Acceptance").fill("test -e a.txt\ntest -s a.txt")
    check_looks()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#task-title .badge")).to_have_text("ready")
    page.get_by_text("Give it to a coder").click()
    page.get_by_label("Budget").fill("1")
    page.get_by_role("button", name="Start the coder").click()
    expect(page.locator("#task-title .badge")).to_have_text("done")
    assert mosaic("task", "show", "A", "--project", "app")["accept"] == ["test -e a.txt", "test -s a.txt"]
    assert "a.txt" in files(repo) and "B.txt" not in files(repo)

    page.get_by_role("button", name="Reopen").click()
    page.get_by_role("dialog").get_by_role("button", name="Reopen").click()
    expect(page.locator("#task-title .badge")).to_have_text("ready")
