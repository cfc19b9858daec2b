"""A project's check: what it sees, what is remembered of it, and how it ends."""

import json
import signal
from pathlib import Path

import psutil

from fixtures.file_server import FileServer
from fixtures.model_server import Call, Say
from tests.support.instance import KEY, alive, commit, git, kill, until

RANDOM = "cat /proc/sys/kernel/random/uuid"


def project(mosaic, repo, **settings):
    mosaic.configure(projects={"app": {"repo": str(repo), **settings}})


def test_a_check_has_the_commit_and_the_projects_settings_and_nothing_of_the_agents(mosaic, repo, model, tmp_path):
    (library := tmp_path / "library").mkdir()
    git(library, "init", "-q")
    commit(library, "part", "submodule\n")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "library")
    commit(repo, ".gitignore", "ignored\n")
    (repo / ".env").write_text("copied\n")
    mosaic.environment["ANTHROPIC_API_KEY"] = KEY
    mosaic.configure(providers={"anthropic": {"baseUrl": model.url}})
    project(mosaic, repo, copy=[".env"], setup="echo set-up > ~/made", sandbox={"env": {"COLOUR": "blue"}})
    work = "echo committed > a; git add a; git commit -qm Work; echo changed | tee a new ignored .env ~/own ~/made"
    mosaic("start", "t", "--repo", repo, "-m", f"SH {work}")
    assert "projects.app.check" in mosaic.refusal("check", "t", code="invalid-request")

    look = "cat a .env library/part ~/made; echo $COLOUR $(ls -A . ~ /mosaic | sort); git log -1 --format=%s; env"
    ask_model = "curl -s -d {} http://127.0.0.1:28080/v1/messages"
    project(mosaic, repo, check=f"{look}; {ask_model}; true")
    found = mosaic("check", "t")
    assert (found["ok"], found["uncommitted"]) == (True, ["a", "new"])
    assert found["commit"] == mosaic.ask("t", "SH git rev-parse HEAD").strip()
    *files, listing, subject = found["log"].split("\n")[:6]
    assert (files, subject) == (["committed", "copied", "submodule", "set-up"], "Work")
    assert {"blue", "a", "made"} <= set(listing.split())
    assert not {"new", "ignored", "own", "store", "files"} & set(listing.split())
    assert KEY not in found["log"] and "has no model" in found["log"] and "MOSAIC_THREAD=check_" in found["log"]
    until(lambda: not list((mosaic.root / "scratch").iterdir()))


def test_a_result_is_remembered_for_its_tree_and_settings(mosaic, repo):
    (repo / ".env").write_text("one")
    project(mosaic, repo, copy=[".env"], check=f"{RANDOM}; test ! -e broken")
    mosaic("start", "t", "--repo", repo)
    first = mosaic("check", "t")
    mosaic.ask("t", "SH git commit -q --allow-empty -m Same")
    mosaic("shutdown")
    same = mosaic("check", "t")
    assert (same["log"], same["remembered"]) == (first["log"], True) and same["commit"] != first["commit"]

    with mosaic.client() as client:
        assert client.check("t", again=True)["log"] != first["log"]
        for change in (
            lambda: (repo / ".env").write_text("two"),
            lambda: project(mosaic, repo, setup="true"),
            lambda: project(mosaic, repo, sandbox={"env": {"A": "b"}}),
            lambda: mosaic("allow", "t", "example.org"),
        ):
            change()
            assert not client.check("t")["remembered"]
    mosaic.ask("t", "SH touch broken; git add broken; git commit -qm Break; touch loose")
    red, known = (mosaic.run("check", "t", status=1) for _ in range(2))
    assert red.stdout == known.stdout and red.stdout.endswith("exited with status 1.\n")
    assert "remembered" in known.stderr and "not checked: loose" in red.stderr
    last = mosaic.events("t", "check")[-2:]
    assert [(event["ok"], event["remembered"]) for event in last] == [(False, False), (False, True)]
    with mosaic.client() as client:
        latest = client.review("t")["check"]
    assert (latest["outcome"], latest["commit"], latest["remembered"]) == ("failed", last[-1]["commit"], True)
    assert latest["log"] == Path(latest["logFile"]).read_text().strip() == red.stdout.strip()


def test_a_deadline_a_limit_a_failed_setup_and_a_denied_host_are_red_and_not_remembered(mosaic, repo):
    project(mosaic, repo)
    mosaic("start", "t", "--repo", repo)
    with FileServer(repo) as server, mosaic.client() as client:
        hog = "python3 -c 'import time; a = b\"x\" * (300 << 20); time.sleep(600)'"
        for outcome, settings, reason in (
            ("timed-out", {"check": "sleep 600", "checkSeconds": 0.2}, "took over 0.2 s (checkSeconds)."),
            (
                "over-limit",
                {"check": hog, "checkSeconds": 60, "sandbox": {"limits": {"memoryMiB": 100}}},
                "100 MiB (memoryMiB).",
            ),
            ("setup-failed", {"check": "true", "setup": "yes | head -c 1000000; exit 3"}, "exited with status 3."),
            (
                "failed",
                {"check": f"curl -fs http://{server.address}/README.md", "setup": "true"},
                "exited with status 22.",
            ),
        ):
            project(mosaic, repo, **settings)
            for found in (client.check("t"), client.check("t")):
                assert (found["ok"], found["outcome"], found["remembered"]) == (False, outcome, False)
                assert Path(found["logFile"]).stat().st_size < 300_000
                assert found["log"].endswith(reason) and len(found["log"]) < 40_000
        assert f"mosaic allow t {server.address}" in found["log"] and not server.paths
        assert server.address in json.dumps(mosaic("needs"))
        mosaic("allow", "t", server.address)
        assert client.check("t")["log"] == "The app"


def test_checks_are_joined_and_bounded_and_leave_nothing_after_a_cancel_or_a_kill(mosaic, repo):
    mosaic.configure(maxChecks=1)
    project(mosaic, repo, check=f"{RANDOM}; sleep 600")
    for name in "tu":
        mosaic("start", name, "--repo", repo)
    scratch, supervisor = mosaic.root / "scratch", psutil.Process(mosaic.supervisor())

    def sleeper():
        return until(lambda: [each for each in supervisor.children(recursive=True) if each.name() == "sleep"])[0]

    with mosaic.spawn("check", "t") as first:
        line, running = first.stdout.readline(), sleeper()
        with mosaic.spawn("check", "t") as joined, mosaic.spawn("check", "u") as other:
            assert joined.stdout.readline() == line
            assert "maxChecks" in other.stdout.readline()
            for command in (first, joined):
                assert alive(running)
                command.send_signal(signal.SIGINT)
                command.wait()
            assert other.stdout.readline() not in ("", line)
            assert not alive(running)
            until(lambda: len(list(scratch.iterdir())) == 1)
            running = sleeper()
            kill(supervisor.pid)
    until(lambda: not alive(running))
    assert mosaic.events("t", "check") == []
    until(lambda: not list(scratch.iterdir()))


def test_a_pm_checks_its_threads_and_a_coder_only_itself(mosaic, repo):
    project(mosaic, repo, check="seq 5000; test -e README.md")
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    mosaic.tool("pm", "launch", name="c", role="coder", message="SH git rm -q README.md; git commit -qm Remove")
    until(lambda: mosaic.heard("pm"))
    found = mosaic.tool("pm", "check", thread="c")
    assert not found["ok"] and len(found["log"]) == 4000 and "5000\n" in found["log"]
    assert mosaic.tool("c", "check") == found | {"remembered": True}
    assert "forbidden" in mosaic.tool("c", "check", thread="pm")


def test_an_interrupted_check_does_not_hold_up_claudes_next_tool_call(mosaic, repo, model):
    mosaic.use("claude", model)
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "sleep 600"}})
    steps = iter([Call("check", {}), Call("list_tasks", {})])
    model.otherwise = lambda request: next(steps, Say("done"))
    mosaic("start", "t", "--repo", repo, "--no-wait", "-m", "Check it")
    until(lambda: list(mosaic.root.glob("scratch/check_*")))
    mosaic("interrupt", "t")
    pid = mosaic.reaches("t", "idle")["pid"]
    mosaic.post("t", "List the tasks")
    until(lambda: "done" in [row["text"] for row in mosaic.log("t")], pause=0.2)
    assert mosaic.thread("t")["pid"] == pid
