"""Landed work that is taken back, with `mosaic revert` or by hand."""

import pytest

from fixtures.git_remote import GitRemote
from fixtures.tracker_server import TrackerServer
from tests.support.instance import commit, git, kill, until
from tests.support.landings import author, files, landing_in, shown, subjects, writes
from tests.support.top import drive
from tests.support.trackers import TOKEN, track

pytestmark = pytest.mark.usefixtures("project")


@pytest.fixture(autouse=True)
def in_the_repository(mosaic, repo):
    mosaic.cwd = repo


def statuses(mosaic):
    report = mosaic("report")
    return {row["task"] or row["threads"][0]: row["status"] for row in [*report["tasks"], *report["other"]]}


def names(mosaic):
    return [thread["name"] for thread in mosaic("ls")]


@pytest.mark.parametrize("method", ["rebase", "merge"])
def test_all_that_a_thread_has_landed_goes_and_a_person_can_put_it_back(mosaic, repo, project, method):
    project(method=method)
    author(mosaic, repo, "a")
    assert "Nothing of a has landed" in mosaic.refusal("revert", "a", code="not-found")
    mosaic("land", "a")
    commit(repo, "mine")
    mosaic.ask("a", f"{writes('a', 'again')}\n{writes('second')}")
    mosaic("land", "a")
    project(review="human", protect=["a"])
    reverted = mosaic("revert", "a")
    assert (reverted["reverts"], reverted["checked"], len(reverted["commits"])) == (["a"], True, 2)
    assert files(repo) == ["README.md", "mine"] and not git(repo, "status", "--porcelain")
    until(lambda: names(mosaic) == ["a"])
    assert statuses(mosaic) == {"a": "reverted"} and mosaic("rm", "--merged")["removed"] == []
    assert "off main already" in mosaic.refusal("revert", "a", code="not-found")

    project(review="none", protect=[])
    assert shown(mosaic, "a") == ["a", "second"]
    mosaic("land", "a")
    assert (repo / "a").read_text() == "again\n" and statuses(mosaic) == {"a": "done"}
    mosaic("revert", "a")
    assert files(repo) == ["README.md", "mine"]


def test_a_reverted_task_is_open_and_waits_for_a_person(mosaic, repo):
    mosaic("task", "add", "T-1", "First")
    mosaic("task", "add", "T-2", "Second", "--after", "T-1")
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    mosaic("wait", mosaic.tool("pm", "launch", name="a", role="coder", task="T-1", message=writes("a"))["message"])
    mosaic("land", "a")
    assert mosaic("rm", "--merged")["removed"] == ["a"]
    assert "mosaic task release T-1" in mosaic.run("revert", "--task", "T-1").stderr
    task = mosaic("task", "show", "T-1")
    assert (task["state"], task["held"], files(repo)) == ("open", True, ["README.md"])
    assert statuses(mosaic).items() >= {"T-1": "reverted", "T-2": "waiting"}.items()
    assert [each["task_ref"] for each in mosaic("state")["tasks"]["open"]] == ["T-2"]
    assert mosaic.tool("pm", "launch", name="b", role="coder", task="T-1", message="Again") == "forbidden"
    assert mosaic.tool("pm", "close_task", ref="T-1") == "forbidden"

    async def steps(app, pilot, until, screen):
        await until("has the task T-1 on hold")
        await pilot.press("n", *"yes", "enter")
        await pilot.pause()

    drive(mosaic, steps)
    until(lambda: statuses(mosaic)["T-1"] == "ready")
    mosaic("wait", mosaic.tool("pm", "launch", name="b", role="coder", task="T-1", message=writes("a"))["message"])
    mosaic.tool("pm", "land", thread="b")
    landing_in(mosaic, "b", "landed")
    assert statuses(mosaic).items() >= {"T-1": "done", "T-2": "ready"}.items() and mosaic("needs") == []


def test_a_revert_that_is_red_or_conflicts_is_a_need_and_outlasts_a_kill(mosaic, repo, project):
    author(mosaic, repo, "a")
    mosaic("land", "a")
    mosaic("rm", "a", "--force")
    project("test -e a")
    failed = mosaic("revert", "a", status=1)
    assert "the check failed" in failed["why"] and statuses(mosaic)["a"] == "done"
    assert shown(mosaic, failed["thread"]) == ["a"]
    commit(repo, "a", "edited\n")
    project()
    (need,) = mosaic("needs")
    assert "conflict with main in a" in mosaic.run(*need["command"].split()[1:], status=1).stdout
    git(repo, "reset", "-q", "--hard", "HEAD^")
    (repo / ".git/index.lock").touch()
    queued = mosaic("revert", "a", "--no-wait")
    assert mosaic("revert", "a", "--no-wait")["id"] == queued["id"]
    kill(mosaic.supervisor())
    (repo / ".git/index.lock").unlink()
    until(lambda: names(mosaic) == [])
    assert subjects(repo) == ['Revert "Write a"', "Write a", "Write README.md"] and mosaic("needs") == []


def test_a_revert_by_hand_is_noticed_and_stays(mosaic, repo):
    mosaic("task", "add", "T-1", "First")
    author(mosaic, repo, "a", "a", "new", "--task", "T-1")
    mosaic("land", "a")
    mosaic("start", "child", "--from", "a", "-m", writes("child"))
    git(repo, "revert", "--no-edit", "HEAD")
    assert statuses(mosaic)["T-1"] == "reverted" and mosaic("task", "show", "T-1")["held"]
    git(repo, "revert", "--no-edit", "HEAD")
    assert statuses(mosaic)["T-1"] == "done" and mosaic("needs") == []
    git(repo, "revert", "--no-edit", "HEAD")
    mosaic.ask("a", writes("more"))
    assert (shown(mosaic, "a"), shown(mosaic, "child")) == (["more"], ["child"])
    assert "was taken off main" in mosaic.run("land", "a", "child").stderr
    assert files(repo) == ["README.md", "child", "more"] and mosaic("rm", "--merged")["removed"] == ["child"]


def test_a_reset_is_noticed_and_keeps_the_thread(mosaic, repo):
    for name in "ab":
        author(mosaic, repo, name)
    mosaic("land", "a", "b")
    git(repo, "branch", "backup")
    git(repo, "reset", "-q", "--hard", "HEAD^")
    git(repo, "commit", "-q", "--amend", "-m", "Reworded")
    assert mosaic("rm", "--merged")["removed"] == ["a"]
    assert statuses(mosaic) == {"a": "done", "b": "reverted"} and shown(mosaic, "b", "--landed") == ["b"]
    mosaic("revert", "a")
    author(mosaic, repo, "late")  # Its mirror has never had the commit that was amended.
    mosaic("land", "late")
    mosaic("revert", "late")
    mosaic("land", "b")
    assert files(repo) == ["README.md", "b"] and statuses(mosaic) == {"a": "reverted", "b": "done", "late": "reverted"}


def test_rm_merged_keeps_to_the_project_and_to_what_the_branch_has_now(mosaic, repo):
    author(mosaic, repo, "elsewhere", "x", "new", "--project", "other")
    for name in ("here", "by-hand"):
        author(mosaic, repo, name)
    mosaic("land", "elsewhere", "here")
    mosaic("pull", "by-hand")
    git(repo, "merge", "-q", "--no-edit", "mosaic/by-hand")
    git(repo, "revert", "--no-edit", "-m", "1", "HEAD")
    assert mosaic("rm", "--merged")["removed"] == ["here"]
    assert mosaic("rm", "--merged", "--project", "other")["removed"] == ["elsewhere"]


def test_a_trackers_task_on_a_remote_is_open_again_although_its_issue_is_closed(mosaic, repo, tmp_path):
    git(tmp_path, "clone", "--bare", repo, bare := tmp_path / "remote.git")
    git(bare, "config", "http.receivepack", "true")
    mosaic.cwd = tmp_path
    with GitRemote(bare) as remote, TrackerServer(TOKEN) as server:
        server.tasks = {12: {"title": "Write it"}}
        track(mosaic, TOKEN, kind="github", url=server.url, repo="o/r")
        mosaic("task", "sync")
        author(mosaic, remote.url, "a", "a", "new", "--task", "12")
        mosaic("land", "a")
        mosaic("rm", "a", "--force")
        server.tasks = {12: {"title": "Write it", "state": "closed"}}
        mosaic("task", "sync")
        mosaic("revert", "--task", "12")
        assert [(task["state"], task["held"]) for task in mosaic("task", "sync")] == [("open", True)]
        mosaic("task", "close", "12")
        assert mosaic("needs") == [] and statuses(mosaic) == {"#12": "reverted"}
    assert files(bare) == ["README.md"] and "Closes" not in git(bare, "log", "-1")


def test_a_landing_that_was_queued_before_a_reset_does_not_undo_it(mosaic, repo, project):
    author(mosaic, repo, "a")
    mosaic("land", "a")
    project(review="human")
    mosaic.ask("a", writes("more"))
    mosaic("land", "a", "--no-wait")
    landing_in(mosaic, "a", "needs-approval")
    git(repo, "reset", "-q", "--hard", "HEAD^")
    assert shown(mosaic, "a") == ["more"]
    mosaic("approve", "a")
    landing_in(mosaic, "a", "landed")
    assert files(repo) == ["README.md", "more"]


def test_a_revert_takes_what_a_person_has_left_and_a_line_between_others(mosaic, repo):
    commit(repo, ".gitattributes", "CHANGES merge=union\n")
    commit(repo, "CHANGES", "first\n")
    for name in "abc":
        mosaic("start", name, "-m", f"SH echo {name} >> CHANGES && git commit -qam 'Note {name}'\n{writes(name)}")
    mosaic("land", "a", "b", "c")
    mosaic("revert", "b")
    assert (repo / "CHANGES").read_text() == "first\na\nc\n"
    git(repo, "revert", "--no-edit", git(repo, "log", "-1", "--format=%H", "--", "c"))
    assert statuses(mosaic)["c"] == "reverted"
    mosaic("revert", "c")
    assert (repo / "CHANGES").read_text() == "first\na\n" and files(repo)[-1] == "a"


def test_the_next_step_fits_when_the_thread_or_the_branch_is_gone(mosaic, repo):
    git(repo, "switch", "-qc", "feature")
    author(mosaic, repo, "a")
    landed = mosaic("land", "a")[0]["commits"][0]["id"][:10]
    mosaic("rm", "--merged")
    git(repo, "branch", "-M", "main")
    assert f"`git show {landed}`" in mosaic.refusal("diff", "a", "--landed", code="not-found")
    assert f"`git revert {landed}`" in mosaic.refusal("revert", "a", code="not-found")
