"""Starting, following and stopping `mosaic work`, and changing tasks."""

import pytest
from playwright.sync_api import expect

from tests.support.github import github_for, land_by_pull_request
from tests.support.landings import files, writes
from tests.support.work import GATE, add, let_go, start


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


def test_a_pull_request_is_linked_wherever_its_work_is_shown(mosaic, repo, page, check_looks):
    with github_for(repo) as github:
        land_by_pull_request(mosaic, repo, github)
        mosaic("reload")
        add(mosaic, "A")
        start(mosaic)
        link = f"{github.url}/o/r/pull/1"
        expect(page.get_by_role("link", name="Open the pull request")).to_have_attribute("href", link)
        for address, part in (("board", "#column-in-review"), ("board", "#queue-table"), ("report", "#pull-requests")):
            page.goto(f"./{address}?project=app")
            expect(page.locator(part)).to_contain_text("Pull request #1 waits for your merge.")
            expect(page.locator(part).get_by_role("link", name="Pull request #1")).to_have_attribute("href", link)
            check_looks()
        github.squash(1)
        expect(page.locator("#pull-requests")).to_contain_text("is merged")
