"""The review page."""

import re

import pytest
from playwright.sync_api import expect

from launcher.web.diffs.paging import PAGE_LINES, pages_of
from launcher.web.diffs.patch import files_of
from launcher.web.diffs.rows import side_by_side, unified
from tests.support.browser import confirm
from tests.support.instance import git
from tests.support.landings import author, landing_in, requests_to, writes
from tests.support.suites import appends, calc_project, makes

HOSTILE = "<img src=x onerror=alert(1)>"
WORK = (
    f"SH printf 'def greet():\\n    return \"{HOSTILE}\"\\n' > 'app <b>.py' && seq -f %0480g 245 > long.txt"
    " && git add -A && git commit -qm '<i>Greet</i>' && echo loose > notes.txt"
)


def test_comments_go_with_a_rejection_and_an_approval_is_for_the_commit_shown(mosaic, repo, page, check_looks):
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "echo all is well", "land": {"review": "human"}}})
    mosaic("start", "a", "--repo", repo, "-m", WORK)
    author(mosaic, repo, "b")
    mosaic("land", "b", "--no-wait")
    page.goto("./threads/b/review?turn=1")
    expect(page.locator(".file")).to_contain_text("new")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)

    page.goto("./threads/a/review")
    expect(page.locator(".commits")).to_contain_text("<i>Greet</i>")
    page.get_by_role("button", name="Run the check").click()
    expect(page.locator("#checked")).to_contain_text("the commit shown")
    expect(page.locator(".log")).to_contain_text("all is well")
    page.locator("#file-0 > summary").focus()
    for key in ("Tab", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.keyboard.type("Escape this")
    mosaic("land", "a", "--no-wait")
    expect(page.get_by_role("button", name="Approve", exact=True)).to_be_visible()
    expect(page.get_by_label("Your comment on app <b>.py:2")).to_be_focused()
    page.get_by_role("link", name="Next", exact=True).first.click()
    page.locator("#uncommitted").get_by_label("Comment on line 1").click()
    page.keyboard.type("Commit this")
    check_looks()
    page.go_back()
    expect(page.get_by_label("Your comment on app <b>.py:2")).to_have_value("Escape this")
    page.get_by_role("link", name="Side by side").click()
    expect(page.get_by_label("Your comment on app <b>.py:2")).to_have_value("Escape this")
    page.locator("#reject button").click()
    expect(page.locator("#drafts li")).to_have_count(0)
    rejection = requests_to(mosaic, "a")[0]  # The stub commits nothing new, so more follow.
    assert f'return "{HOSTILE}"' in rejection
    assert re.search(r"app <b>.py:2 .*Escape this.*notes.txt:1 \(in uncommitted work\).*Commit this", rejection, re.S)

    landing_in(mosaic, "b", "needs-approval")
    page.locator("#next").click()
    page.wait_for_url("**/b/review?*commit=*")
    shown = page.locator("#change").get_attribute("data-commit")
    page.get_by_label("On the change as a whole").fill(writes("more"))
    page.get_by_role("button", name="Send to b").dblclick()
    expect(page.locator("#news")).to_contain_text("b is now at another commit")
    expect(page.locator(".file")).to_have_count(1)
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.reload()
    expect(page.locator(".file")).to_have_count(1)
    params = {"params": {"thread": "b", "commit": shown}}
    stale = "body => fetch('../../do/landing.add', {method: 'POST', body: JSON.stringify(body)}).then(r => r.json())"
    assert "Read its diff again" in page.evaluate(stale, params)["error"]["message"]
    page.get_by_role("link", name="Load its present work").click()
    page.get_by_role("button", name="Withdraw").click()
    page.get_by_role("button", name="Land", exact=True).click()
    page.get_by_role("button", name="Approve", exact=True).click()
    expect(page.locator("#landing .badge")).to_have_text("landed")
    page.goto("./threads/b/review")
    expect(page.get_by_role("heading", name="What landed")).to_be_visible()
    expect(page.locator(".file .path")).to_have_text(["b", "more"])
    assert (repo / "more").exists()

    mosaic("start", "idle", "--repo", repo)
    page.goto("./threads/idle/review")
    expect(page.get_by_role("button", name="Run the check")).to_be_visible()
    expect(page.get_by_role("button", name="Land", exact=True)).to_have_count(0)

    mosaic("start", "plain")
    page.goto("./threads/plain/review")
    expect(page.locator("#no-clone")).to_be_visible()


def test_a_patch_of_odd_files_is_read_wherever_it_is_cut(repo):
    git(repo, "mv", "README.md", "read b me.md")
    (repo / 'é "q"\n.py').write_text("x = '<'\r\ndiff --git a/x b/x\n" + "y" * 30_000)
    (repo / "data").write_bytes(b"\0\1")
    (repo / "link").symlink_to("data")
    (repo / "read b me.md").chmod(0o755)
    git(repo, "add", "-A")
    patch = git(repo, "diff", "--cached", "-M")
    files = files_of(patch)
    assert [(file.path, file.status, file.facts) for file in files] == [
        ("data", "added", ["binary, not shown"]),
        ("link", "added", ["symlink"]),
        ("read b me.md", "renamed", ["from README.md", "plain file → executable"]),
        ('é "q"␊.py', "added", []),
    ]
    long = unified(pages_of(files)[0][-1])[3]
    assert (long.line.new, len(long.html) + len(long.folded), long.left_out) == (3, 20_000, 10_000)
    for end in range(patch.index("yyy")):
        for piece in pages_of(files_of(patch[:end]))[0]:
            assert len(list(side_by_side(piece))) == len(piece.file.body)


@pytest.mark.parametrize("count", [1, 7, 2000])
def test_each_line_is_on_one_page_with_its_number(count):
    lines = 20_000 // count
    pages = pages_of(files_of((f"diff --git a/f b/f\n@@ -0,0 +1,{lines} @@\n" + "+x\n" * lines) * count))
    shown = [[line.new for piece in page for line in piece.file.lines(piece.start, piece.stop)] for page in pages]
    assert max(map(len, shown)) <= PAGE_LINES
    assert [number for page in shown for number in page] == [None, *range(1, lines + 1)] * count


def test_landed_work_is_reverted_from_the_report_and_its_task_released(mosaic, repo, page, check_looks):
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "true"}})
    mosaic("task", "add", "T-1", "First", "--project", "app")
    author(mosaic, repo, "a", "a", "new", "--task", "T-1")
    mosaic("land", "a")
    page.goto("./report?project=app")
    check_looks()
    confirm(page, "Revert")
    expect(page.locator("#task-T-1")).to_contain_text("reverted")
    check_looks()
    assert not (repo / "a").exists()
    page.get_by_role("button", name="Let agents take it up").click()
    expect(page.locator("#task-T-1")).to_contain_text("ready")

    page.goto("./threads/a/review")
    expect(page.locator("#landing .badge")).to_have_text("reverted")
    page.get_by_role("button", name="Land", exact=True).click()
    expect(page.get_by_role("button", name="Revert")).to_be_visible()
    check_looks()
    assert (repo / "a").exists()


def test_the_evidence_shows_with_its_survivors_its_flag_and_the_last_answer(mosaic, repo, page, check_looks):
    calc_project(mosaic, repo)
    code = appends("calc.py", "\n\ndef is_large(a):\n    return a > 10\n")
    makes(
        mosaic,
        repo,
        "t",
        code,
        appends("tests/test_large.py", "import calc\ndef test_it():\n    assert calc.is_large(50)"),
    )
    page.goto("./threads/t/review")
    page.get_by_role("button", name="Gather it").click()
    expect(page.locator("#findings")).to_contain_text("tests/test_large.py::test_it fails without", timeout=30_000)
    mosaic.tool("t", "flag", text=HOSTILE)
    mosaic.ask("t", "SH echo All tests pass")
    mosaic("land", "t")
    mosaic("evidence", "t", "--mutants")
    page.reload()
    expect(page.locator("#evidence .flag")).to_have_text(f"t flags: {HOSTILE}")
    expect(page.locator("#last-answer")).to_contain_text("All tests pass")
    expect(page.locator("tr:has-text('return a > 10') + tr .survivor")).to_have_text("No test notices > → >=")
    check_looks()
    page.goto("./report?project=app")
    expect(page.locator("#read-first")).to_contain_text(f"t flags: {HOSTILE}")
    check_looks()
