"""A real Gitea, and stand-ins for GitHub and Vikunja."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from fixtures import pinned
from fixtures.tracker_server import TrackerServer
from tests.instance import free_port, until

TOKEN = "made-up-token-77c1"


def track(mosaic, token, **tracker):
    mosaic.environment["TRACKER_TOKEN"] = token
    mosaic.configure(projects={"default": {"tracker": {"tokenEnv": "TRACKER_TOKEN", **tracker}}})


def states(tasks):
    return {task["task_ref"]: task["state"] for task in tasks}


@pytest.fixture
def gitea():
    """An API client of its administrator."""
    try:
        program = pinned.from_conda_forge("gitea")
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))
    with tempfile.TemporaryDirectory() as home:
        port = free_port()
        Path(home, "app.ini").write_text(
            f"I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = {os.geteuid() == 0}\n"
            f"[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nDISABLE_SSH = true\nOFFLINE_MODE = true\n"
            "[database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = OFF\n[security]\nINSTALL_LOCK = true\n"
            "[cron.update_checker]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n[log]\nLEVEL = Error\n"
        )
        command = [program, "--work-path", home, "--config", f"{home}/app.ini"]
        environment = {"PATH": "/usr/bin:/bin", "HOME": home, "USER": "git"}
        subprocess.run([*command, "migrate"], env=environment, check=True)
        user = ["--username", "o", "--random-password", "--email", "o@example.org", "--must-change-password=false"]
        made = subprocess.check_output(
            [*command, "admin", "user", "create", *user, "--access-token"], env=environment, text=True
        )
        token = next(line for line in made.splitlines() if "ccess token" in line).split()[-1]
        api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1", headers={"authorization": f"token {token}"})

        def is_up():
            with suppress(httpx.TransportError):
                return api.get("/version").is_success

        with api, subprocess.Popen([*command, "web"], env=environment) as server:
            try:
                until(is_up)
                yield api
            finally:
                server.kill()


def test_a_real_gitea_with_more_than_one_page(mosaic, gitea):
    gitea.post("/user/repos", json={"name": "r", "private": True, "auto_init": True}).raise_for_status()
    for number in range(1, 54):
        gitea.post("/repos/o/r/issues", json={"title": f"Issue {number}", "body": "Details"}).raise_for_status()
    gitea.post("/repos/o/r/branches", json={"new_branch_name": "side"}).raise_for_status()
    gitea.post("/repos/o/r/pulls", json={"title": "A pull request", "head": "side", "base": "main"}).raise_for_status()
    token = gitea.headers["authorization"].split()[1]
    track(mosaic, token, kind="gitea", url=str(gitea.base_url).removesuffix("/api/v1/"), repo="o/r", pollSeconds=0.5)

    assert states(mosaic("task", "sync")) == {f"#{number}": "open" for number in range(1, 54)}
    assert "- #1: Issue 1\n" in mosaic("start", "pm", "--role", "pm", "-m", "hello")["text"]
    assert mosaic.tool("pm", "get_task", ref="#3")["body"] == "Details"
    assert mosaic.tool("pm", "close_task", ref="#3") == "forbidden"
    assert token not in mosaic.ask("pm", "SH env; cat /proc/*/cmdline; grep -r '' /mosaic/home /mosaic/store")

    gitea.patch("/repos/o/r/issues/1", json={"state": "closed"}).raise_for_status()
    gitea.delete("/repos/o/r/issues/2").raise_for_status()
    until(lambda: mosaic("state")["tasks"]["total"] == 51)
    assert [mosaic("task", "show", ref)["state"] for ref in "12"] == ["closed", "deleted"]
    assert "- #1: " not in mosaic.ask("pm", "hello")


@pytest.fixture(params=[("github", "o/r"), ("vikunja", 7)], ids=["github", "vikunja"])
def server(request, mosaic):
    with TrackerServer(TOKEN) as server:
        server.tasks = {number: {"title": f"Issue {number}"} for number in range(1, 46)}
        if request.param[0] == "github":
            server.tasks[46] = {"title": "A pull request", "pull_request": True}
        track(mosaic, TOKEN, kind=request.param[0], url=server.url, repo=request.param[1])
        yield server


def test_every_page_is_read_and_a_task_that_left_is_asked_after(mosaic, server):
    mosaic("task", "add", "local", "Mine")
    expected = {f"#{number}": "open" for number in range(1, 46)} | {"local": "open"}
    assert states(mosaic("task", "sync")) == expected
    server.tasks[1]["closed"] = server.tasks[2]["unlisted"] = True
    del server.tasks[3]
    assert states(mosaic("task", "sync")) == expected | {"#1": "closed", "#3": "deleted"}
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
    requests = server.requests
    mosaic.refusal("task", "sync", code="tracker-failed")
    assert server.requests == requests
