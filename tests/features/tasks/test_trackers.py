"""A real Gitea, and stand-ins for GitHub and Vikunja."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from fixtures.tracker_server import TrackerServer
from launcher import records
from tests.support.instance import alive, until
from tests.support.trackers import TOKEN, track


@pytest.fixture(params=[("github", "o/r"), ("vikunja", 7)], ids=["github", "vikunja"])
def server(request, mosaic):
    with TrackerServer(TOKEN) as server:
        server.tasks = {number: {"title": f"Issue {number}"} for number in range(1, 46)}
        if request.param[0] == "github":
            server.tasks[46] = {"title": "A pull request", "pull_request": True}
        track(mosaic, TOKEN, kind=request.param[0], url=server.url, repo=request.param[1])
        yield server


def states(tasks):
    return {task["task_ref"]: task["state"] for task in tasks}


def test_a_real_gitea_with_more_than_one_page_and_new_names(mosaic, gitea):
    gitea.post("/user/repos", json={"name": "r", "private": True, "auto_init": True}).raise_for_status()
    for number in range(1, 54):
        gitea.post("/repos/olga/r/issues", json={"title": f"Issue {number}", "body": "Details"}).raise_for_status()
    gitea.post("/repos/olga/r/branches", json={"new_branch_name": "side"}).raise_for_status()
    gitea.post(
        "/repos/olga/r/pulls", json={"title": "A pull request", "head": "side", "base": "main"}
    ).raise_for_status()
    token = gitea.headers["authorization"].split()[1]
    track(mosaic, token, kind="gitea", url=str(gitea.base_url).removesuffix("/api/v1/"), repo="olga/r", pollSeconds=0.5)

    assert states(mosaic("task", "sync")) == {f"#{number}": "open" for number in range(1, 54)}
    assert "- #1: Issue 1\n" in mosaic("start", "pm", "--role", "pm", "-m", "hello")["text"]
    assert mosaic.tool("pm", "get_task", ref="#3")["body"] == "Details"
    assert mosaic.tool("pm", "close_task", ref="#3") == "forbidden"
    assert token not in mosaic.ask("pm", "SH env; cat /proc/*/cmdline; grep -r '' /mosaic/home /mosaic/store")

    gitea.patch("/repos/olga/r/issues/1", json={"state": "closed"}).raise_for_status()
    gitea.delete("/repos/olga/r/issues/2").raise_for_status()
    until(lambda: mosaic("state")["tasks"]["total"] == 51)
    assert [mosaic("task", "show", ref)["state"] for ref in "12"] == ["closed", "deleted"]
    assert "- #1: " not in mosaic.ask("pm", "hello")

    gitea.patch("/repos/olga/r", json={"name": "renamed"}).raise_for_status()
    gitea.patch("/repos/olga/renamed/issues/3", json={"state": "closed"}).raise_for_status()
    assert states(mosaic("task", "sync"))["#3"] == "closed"
    gitea.post("/admin/users/olga/rename", json={"new_username": "p"}).raise_for_status()
    gitea.patch("/repos/p/renamed/issues/4", json={"state": "closed"}).raise_for_status()
    gitea.post("/repos/p/renamed/issues", json={"title": "New"}).raise_for_status()
    expected = {f"#{number}": "open" for number in [*range(5, 54), 55]}
    assert states(mosaic("task", "sync")) == expected | {
        "#1": "closed",
        "#2": "deleted",
        "#3": "closed",
        "#4": "closed",
    }


def token_for(gitea, name):
    """Makes an account, and returns its token."""
    account = {"username": name, "email": f"{name}@example.org", "password": "made-up-password"}
    gitea.post("/admin/users", json=account | {"must_change_password": False}).raise_for_status()
    wanted = {"name": "test", "scopes": ["write:issue", "read:repository"]}
    return gitea.post(f"/users/{name}/tokens", json=wanted, auth=(name, account["password"])).json()["sha1"]


@pytest.fixture
def public(mosaic, gitea):
    """A public repository with an issue each by its owner, a writer and a stranger. Gives the accounts' tokens."""
    tokens = {name: token_for(gitea, name) for name in ("writer", "stranger", "robot")}
    tokens["olga"] = gitea.headers["authorization"].split()[1]
    gitea.post("/user/repos", json={"name": "r"}).raise_for_status()
    gitea.post("/repos/olga/r/labels", json={"name": "ready", "color": "#000000"}).raise_for_status()
    for name in ("writer", "robot"):
        gitea.put(f"/repos/olga/r/collaborators/{name}", json={"permission": "write"}).raise_for_status()
    for name in ("olga", "writer", "stranger"):
        gitea.post("/repos/olga/r/issues", json={"title": f"By {name}"}, params={"sudo": name}).raise_for_status()
    return tokens


def site_of(gitea):
    return {"kind": "gitea", "url": str(gitea.base_url).removesuffix("/api/v1/"), "repo": "olga/r"}


def test_a_strangers_issue_is_a_task_only_as_a_writer_labelled_it(mosaic, gitea, public):
    def label():
        gitea.post("/repos/olga/r/issues/3/labels?sudo=writer", json={"labels": ["ready"]}).raise_for_status()

    track(mosaic, public["olga"], **site_of(gitea))
    assert list(states(mosaic("task", "sync"))) == ["#1", "#2"]
    assert "1 issue(s) were left out" in mosaic.run("task", "list").stderr
    assert mosaic("needs") == []
    label()
    assert mosaic("task", "sync")[-1]["title"] == "By stranger"

    gitea.patch("/repos/olga/r/issues/3?sudo=stranger", json={"title": "Something else"}).raise_for_status()
    assert "#3 changed after being labelled" in mosaic.run("task", "sync").stderr
    assert mosaic("task", "show", "3")["title"] == "By stranger"
    gitea.delete("/repos/olga/r/issues/3/labels").raise_for_status()
    assert list(states(mosaic("task", "sync"))) == ["#1", "#2"]
    label()
    assert mosaic("task", "sync")[-1]["title"] == "Something else"


def test_a_token_that_cannot_tell_who_may_write_is_a_need_until_people_are_named(mosaic, gitea, public):
    track(mosaic, public["robot"], **site_of(gitea))
    assert list(states(mosaic("task", "sync"))) == ["#1"]
    (need,) = mosaic("needs")
    assert (need["kind"], need["thread"], need["project"]) == ("tracker", None, "default")
    assert "The project default leaves out 2 issue(s)" in mosaic.run("report").stdout
    track(mosaic, public["robot"], trust=["Writer"])
    assert (list(states(mosaic("task", "sync"))), mosaic("needs")) == (["#1", "#2"], [])


def test_on_github_only_a_permission_counts_and_a_left_out_issue_frees_no_task(mosaic):
    with TrackerServer(TOKEN) as server:
        server.tasks = {
            1: {"title": "By a writer", "author": "writer"},
            2: {"title": "Labelled by a writer", "author": "member", "labels": {"bug": "member", "ready": "writer"}},
            3: {"title": "Labelled by its template", "author": "member", "labels": {"bug": "member"}},
        }
        track(mosaic, TOKEN, kind="github", url=server.url, repo="o/r")
        mosaic("task", "sync")
        mosaic("task", "add", "next", "What follows it", "--after", "#3")
        server.permissions = {"writer": "write"}
        assert list(states(mosaic("task", "sync"))) == ["#1", "#2", "next"]
        mosaic.refusal("task", "show", "3", code="not-found")
        server.tasks[3]["closed"] = True
        assert mosaic("task", "sync")[-1]["waitsFor"] == ["#3"]


def test_every_page_is_read_and_a_task_that_left_is_asked_after(mosaic, server):
    mosaic("task", "add", "local", "Mine")
    expected = {f"#{number}": "open" for number in range(1, 46)} | {"local": "open"}
    assert states(mosaic("task", "sync")) == expected
    server.tasks[1]["closed"] = server.tasks[2]["unlisted"] = True
    del server.tasks[3]
    server.tasks[4]["moved"] = True
    assert states(mosaic("task", "sync")) == expected | {"#1": "closed", "#3": "deleted", "#4": "deleted"}
    server.tasks[1] = {"title": "Reopened"}
    assert mosaic("task", "sync")[0]["title"] == "Reopened"


@pytest.mark.parametrize(
    "trouble", [(500, {}, {}), (200, {}, {"not": "a list"}), (301, {"location": "/elsewhere"}, {})]
)
def test_a_partial_poll_keeps_the_last_snapshot_and_is_reported(mosaic, server, trouble):
    before = mosaic("task", "sync")
    server.tasks[1]["closed"], server.trouble[2] = True, trouble
    mosaic.refusal("task", "sync", code="tracker-failed")
    assert mosaic("task", "list") == before
    assert "last snapshot" in mosaic.run("task", "list").stderr
    server.trouble.clear()
    assert mosaic.run("task", "sync").stderr == ""


@pytest.mark.parametrize("limit", ["retry-after", "x-ratelimit-reset"])
def test_a_rate_limit_is_respected(mosaic, server, limit):
    mosaic("task", "sync")
    value = 600 if limit == "retry-after" else int(time.time()) + 600
    server.trouble[1] = (403, {limit: str(value), "x-ratelimit-remaining": "0"}, {})
    assert "limits our rate" in mosaic.refusal("task", "sync", code="tracker-failed")
    requests = len(server.statuses)
    mosaic.refusal("task", "sync", code="tracker-failed")
    assert len(server.statuses) == requests


def test_github_is_asked_only_for_changes_and_followed_only_on_its_own_site(mosaic):
    with TrackerServer(TOKEN) as server, TrackerServer(TOKEN) as other:
        server.tasks = {number: {"title": f"Issue {number}"} for number in range(1, 40)}
        track(mosaic, TOKEN, kind="github", url=server.url, repo="o/r")
        first = mosaic("task", "sync")
        assert mosaic("task", "sync") == first
        assert server.statuses[-3:] == [304, 304, 200]  # The last request asks whether it is public.
        for number in 40, 41:  # The first fills the last page. The second adds a page, and changes no other.
            server.tasks[number] = {"title": "New"}
            assert len(mosaic("task", "sync")) == number

        server.renamed = server.tasks[1]["closed"] = server.tasks[2]["moved"] = True
        expected = {f"#{number}": "open" for number in range(3, 42)} | {"#1": "closed", "#2": "deleted"}
        assert states(mosaic("task", "sync")) == expected

        server.trouble[1] = (307, {"location": f"{other.url}/repos/o/r/issues"}, {})
        assert other.url in mosaic.refusal("task", "sync", code="tracker-failed")
        assert other.statuses == []
        server.trouble[1] = (301, {"location": "/repos/o/r/issues"}, {})
        assert "redirected over" in mosaic.refusal("task", "sync", code="tracker-failed")

        server.trouble[1] = (403, {}, {"message": "Resource not accessible by personal access token"})
        assert "the token" in mosaic.refusal("task", "sync", code="tracker-failed")
        server.trouble[1] = (403, {"x-ratelimit-remaining": "4000"}, {"message": "You exceeded a secondary rate limit"})
        message = mosaic.refusal("task", "sync", code="tracker-failed")
        assert "left alone for 60 s" in message
        assert "token" not in message


def test_vikunjas_references_become_its_numbers_and_never_name_another_task(mosaic):
    def titles():
        """The title of the task that each thread points at."""
        return {name: mosaic("task", "show", mosaic.thread(name)["task"])["title"] for name in names}

    def refs():
        return [mosaic.thread(name)["task"] for name in names]

    names = ["a", "b", "closed", "gone"]
    for name in names:
        mosaic("start", name)
    supervisor = psutil.Process(mosaic.supervisor())
    mosaic("shutdown")
    until(lambda: not alive(supervisor))
    with TrackerServer(TOKEN) as server:
        # Store them as the release did, by their global ids. Each id is also the number of another task.
        with closing(sqlite3.connect(mosaic.root / "mosaic.db")) as database, database:
            for task_id, name, state in zip((1, 2, 3, 4), names, ("open", "open", "closed", "deleted"), strict=True):
                row = (f"#{task_id}", f"vikunja {server.url} 7", state, name, f"{server.url}/tasks/{task_id}")
                columns = "project, ref, origin, state, title, url, body"
                database.execute(f"INSERT INTO tasks ({columns}) VALUES ('default', ?, ?, ?, ?, ?, '')", row)
                database.execute("UPDATE threads SET task = ? WHERE name = ?", (row[0], name))
            database.executescript((Path(records.__file__).parent / "migrations/004.sql").read_text())
            database.execute("UPDATE tasks SET origin = 'vikunja', origin_address = ?, origin_repo = '7'", [server.url])
        server.tasks = {
            1: {"title": "a", "index": 2, "html": "<p>Fix &lt;this&gt;</p><ul><li><p>now</p></li></ul>"},
            2: {"title": "b", "index": 1, "unlisted": True},
            3: {"title": "closed", "index": 4, "closed": True},
            9: {"title": "new", "index": 3},
        }
        server.may_read_one = False
        track(mosaic, TOKEN, kind="vikunja", url=server.url, repo=7)
        assert "`read_all` and `read_one`" in mosaic.refusal("task", "sync", code="tracker-failed")
        assert refs() == ["#id-1", "#id-2", "#id-3", "#id-4"]

        server.may_read_one = True
        expected = {"#1": "open", "#2": "open", "#3": "open", "#4": "closed", "#id-4": "deleted"}
        assert states(mosaic("task", "sync")) == expected
        assert refs() == ["#2", "#1", "#4", "#id-4"]
        assert mosaic("task", "show", "id-1")["body"] == "Fix <this>\n\n- now"

        # Two tasks swap their numbers, and the number of a task that left goes to a new one.
        server.tasks[1]["index"], server.tasks[2]["index"], server.tasks[3]["moved"] = 1, 2, True
        server.tasks[10] = {"title": "newer", "index": 4}
        mosaic("task", "sync")
        assert states(mosaic("task", "sync")) == expected | {"#4": "open", "#id-3": "deleted"}
        assert refs() == ["#1", "#2", "#id-3", "#id-4"]
        assert titles() == {name: name for name in names}
