"""The home page, and through it what all pages share: forms and live updates."""

from playwright.sync_api import expect

from launcher.web.pages.home import thread_rows
from tests.support.instance import git, kill, until
from tests.support.landings import author, landing_in
from tests.support.turns import ASK, asked


def test_each_need_is_settled_in_place_while_a_draft_is_kept(mosaic, repo, page, check_looks):
    mosaic.configure(projects={"app": {"repo": str(repo), "land": {"review": "human"}}})
    expect(page.get_by_text("No threads yet.")).to_be_visible()
    mosaic("start", "t", "--repo", repo, "-m", ASK, "--no-wait")
    asked(mosaic, "t")
    draft = page.get_by_label("Your answer to t")
    draft.fill("Green, please")
    mosaic.run("exec", "t", "--", "curl", "-s", "http://denied.invalid")
    mosaic("start", "poor", "--budget", "0", "--project", "app")
    author(mosaic, repo, "a")
    mosaic("land", "a", "--no-wait")
    expect(page.locator(".need")).to_have_count(4)
    expect(draft).to_be_focused()
    check_looks()

    page.get_by_role("button", name="Answer").dblclick()
    page.get_by_role("button", name="Deny").click()
    page.get_by_label("New total in dollars").fill("5")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_text("Nothing waits for you.")).to_be_visible()
    expect(page.locator("#thread-poor")).to_contain_text("$0.00 of $5")
    landing_in(mosaic, "a", "landed")
    assert git(repo, "log", "-1", "--format=%s") == "Write a"
    until(lambda: "The answer from human: Green, please" in mosaic.log("t")[-1]["text"])


def test_starting_a_thread_the_launch_switch_and_a_supervisor_that_goes_away(mosaic, page, check_looks):
    mosaic.configure(harnesses={"plain": {"adapter": "command", "command": ["/bin/cat"]}})
    page.get_by_label("Name").fill("no good")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("'no good' cannot name a thread")
    expect(page.get_by_label("Name")).to_have_value("no good")
    check_looks()
    page.get_by_label("Name").fill("first")
    page.get_by_role("button", name="Start").dblclick()
    page.wait_for_url("**/threads/first")
    page.go_back()

    page.get_by_role("button", name="Revoke agents' launches").click()
    expect(page.get_by_text("This holds agents only.")).to_be_visible()
    assert "launches are revoked" in page.request.get("./board").text()
    assert mosaic("state")["launch"]["state"] == "revoked"
    kill(mosaic.supervisor())
    expect(page.locator("#connection")).to_contain_text("The supervisor is restarting or has stopped")
    mosaic("start", "uncounted", "--harness", "plain")
    expect(page.locator("#thread-uncounted [data-label=Compactions]")).to_have_text("unknown")
    expect(page.locator("#thread-first [data-label=Compactions]")).to_have_text("0")
    expect(page.locator("#connection")).to_be_empty()
    mosaic.post("first", "SH sleep 600")
    expect(page.locator("#thread-first")).to_contain_text("sleep 600")
    page.get_by_role("button", name="Restore launches").click()
    expect(page.get_by_role("button", name="Revoke agents' launches")).to_be_visible()


def test_only_a_teams_resting_threads_are_folded_once_their_work_has_landed():
    coder = {"project": "app", "task": "T-1", "owner": "pm", "role": "coder", "state": "stopped", "needs": []}
    landed = coder | {"landing": {"state": "landed"}}
    reviewer = coder | {"role": "reviewer", "landing": None}
    threads = {
        "pm": coder | {"owner": "human", "role": "pm", "task": None, "landing": None},
        "author": landed,
        "reviewer": reviewer,
        "mine": landed | {"owner": "human", "state": "idle"},
        "of-work": landed | {"owner": "human"},
        "busy": landed | {"state": "busy"},
        "needy": landed | {"needs": [{"kind": "host"}]},
        "queued": coder | {"landing": {"state": "queued"}},
        "elsewhere": reviewer | {"project": "other"},
    }
    shown, folded = thread_rows([thread | {"name": name} for name, thread in threads.items()])
    assert [thread["name"] for _, thread in folded] == ["author", "reviewer", "of-work"]
    assert {thread["name"] for _, thread in shown} == threads.keys() - {"author", "reviewer", "of-work"}
