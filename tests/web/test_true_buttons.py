"""Each button does what it says, and no page claims what did not happen."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.instance import commit, git, until
from tests.support.landings import author, landing_in, requests_to, writes

RED = "seq 200; echo '____ test_sum ____'; seq 300; echo 'FAILED tests/a.py::test_sum'; seq 50; false"


def test_a_failed_turn_is_a_need_with_a_button_for_that_thread_alone(mosaic, page, check_looks):
    for name in ("t", "u"):
        mosaic("start", name, "-m", "FAIL", status=1)
    expect(page.locator(".need p.verbatim").first).to_have_text(
        "It did not finish its turn 1: the stub was told to FAIL"
    )
    check_looks()
    page.get_by_role("button", name="Go on").first.click()
    expect(page.locator(".need .name")).to_have_text(["u"])
    until(lambda: mosaic.outcomes("t") == ["failed", "answered"])
    assert mosaic.outcomes("u") == ["failed"]


def test_a_rejection_reaches_a_stopped_thread_and_a_refused_approval_shows(mosaic, repo, page):
    mosaic.configure(projects={"app": {"repo": str(repo), "land": {"review": "human"}}})
    for name in ("a", "b"):
        author(mosaic, repo, name)
        mosaic("land", name, "--no-wait")
        landing_in(mosaic, name, "needs-approval")
        mosaic("stop", name)
    page.goto("./threads/a/review")
    page.get_by_label("On the change as a whole").fill("Mend pkg/__init__.py")
    page.locator("#reject button").click()
    expect(page.get_by_text("The change went back to a.")).to_be_visible()
    assert "Mend pkg/__init__.py" in requests_to(mosaic, "a")[0]
    until(lambda: mosaic.outcomes("a")[1:2] == ["answered"])

    page.goto("./threads/b/review")
    approve = page.get_by_role("button", name="Approve", exact=True)
    expect(approve).to_be_visible()
    page.route("**/review?*", lambda route: route.abort())  # The page does not hear of the new commit in time.
    mosaic.ask("b", writes("more"))
    approve.click()
    expect(page.get_by_role("alert").filter(has_text="the verdict is void")).to_be_visible()
    page.unroute("**/review?*")
    mosaic.ask("b", "SH true")
    expect(approve).to_have_count(0)
    expect(page.get_by_role("alert").filter(has_text="the verdict is void")).to_be_visible()


def test_a_check_is_shown_while_it_runs_and_then_opens_at_its_failure(mosaic, repo, page, check_looks):
    check = "echo begun; test -e mine || exit 0; test -e red && { sh red; exit; }; sleep 600"
    mosaic.configure(projects={"app": {"repo": str(repo), "check": check, "land": {"attempts": 1}}})
    author(mosaic, repo, "a", "mine")
    commit(repo, "other")
    page.goto("./threads/a/review")
    mosaic("land", "a", "--no-wait")
    expect(page.locator("#check .badge")).to_have_text("running on the merge")
    expect(page.locator(".log")).to_contain_text("begun")
    check_looks()
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator("#check .badge")).to_have_text("not run")

    commit(repo, "red", RED)
    page.get_by_role("button", name="Land", exact=True).click()
    expect(page.locator("#landing .badge")).to_have_text("failed")
    for _ in ("as it comes", "on a new page"):
        expect(page.locator("#check .badge.bad")).to_have_text("failed on the merge")
        expect(page.locator(".log mark")).to_have_text("____ test_sum ____")
        mark, log = (page.locator(part).first.bounding_box() for part in (".log mark", ".log"))
        assert 0 <= mark["y"] - log["y"] < 50
        page.reload()
    check_looks()


def test_the_landing_names_the_commit_on_the_branch_and_an_undo_is_no_new_commit(mosaic, repo, page):
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "true"}})
    author(mosaic, repo, "a")
    commit(repo, "other")
    mosaic("land", "a")
    page.goto("./threads/a/review")
    expect(page.locator("#landing")).to_contain_text(f"landed on main as {git(repo, 'rev-parse', 'HEAD')[:10]}")

    author(mosaic, repo, "b")
    mosaic.ask("b", writes("second"))
    for files in (["b"], []):
        page.goto("./threads/b/review")
        mosaic("undo", "b")
        expect(page.locator("#news")).to_contain_text("b is now at another commit than the one shown.")
        page.get_by_role("link", name="Load its present work").click()
        expect(page.locator(".file .path")).to_have_text(files)
        expect(page.locator("#news")).to_be_empty()


def test_start_takes_what_a_phone_types_and_long_names_fit(mosaic, repo, page, check_looks):
    repo = repo.rename(mosaic.home / "app")
    mosaic.configure(projects={"app": {"repo": str(repo)}, "other": {}})
    table = "|".join(["column"] * 30)
    mosaic("task", "add", "T" * 64, "Wide", "--project", "app", "--body", f"{table}\n{'-|' * 29}-\n{table}")
    page.goto("./")
    page.get_by_label("Name").fill("n" * 63 + " ")
    page.get_by_label("Repository to clone").fill("~/app ")
    page.get_by_label("Task").fill("T" * 64)
    page.get_by_label("Budget in dollars").fill("1000000")
    page.get_by_label("First message").fill(f"{writes('new')}\nFAIL")
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".need")).to_be_visible()
    thread = mosaic.thread("n" * 63)
    assert (thread["task"], Path(thread["workspace"], "new").exists()) == ("T" * 64, True)
    check_looks()
    for address in (f"threads/{thread['name']}/review", f"board/task?project=app&ref={'T' * 64}", "report?project=app"):
        page.goto(f"./{address}")
        check_looks()
    page.goto("./")
    expect(page.locator(".need .project, #thread-table .project")).to_have_text(["app", "app"])
    expect(page.locator("[data-label=Spend]")).to_contain_text("of $1000000.00")
    check_looks()

    page.goto("./board?project=app")
    page.get_by_text("Add a task").click()
    page.get_by_label("Reference").fill("T-2")
    page.get_by_label("Title").fill("x" * 501)
    page.get_by_role("button", name="Add the task").click()
    expect(page.locator("#add .refusal")).to_have_text("The value of title has to be text of at most 500 characters.")
    check_looks()
