"""A PM and the threads that it owns."""

import itertools
from pathlib import Path

import pytest

from fixtures.model_replies import Call, Say, shell
from tests.support.instance import commit, git, kill, until

GATE = "SH touch waiting; until [ -e go ]; do sleep 0.05; done; echo finished"


def launch(mosaic, name, message="hello", *, by="pm", role="coder", **more):
    return mosaic.tool(by, "launch", name=name, role=role, message=message, **more)


@pytest.fixture
def pm(mosaic, repo):
    mosaic("start", "pm", "--role", "pm", "--repo", repo)


def test_a_real_pm_launches_a_real_coder_hears_its_result_and_the_commit_is_pulled(mosaic, model, repo):
    worker = mosaic.use("claude", model, default=False)
    mosaic.use("pi-1.10.0", model)
    order = {"name": "fix", "role": "coder", "message": "Write fix.txt", "harness": worker, "task": "T-1"}
    pms = iter([Call("get_task", {"ref": "T-9"}), Call("launch", order), Say("Launched."), Say("All done.")])
    coders = iter([shell("echo fixed > fix.txt && git add -A && git commit -qm Fix"), Say("Committed the fix.")])
    model.otherwise = lambda request: next(pms if "You are the project manager" in request.text else coders)
    mosaic("task", "add", "T-1", "Fix the login form")

    assert mosaic("start", "pm", "--role", "pm", "-m", "Work through the open tasks", cwd=repo)["text"] == "Launched."
    until(lambda: mosaic.log("pm")[-1]["text"] == "All done.", seconds=60)
    assert "- T-1: Fix the login form" in model.requests[0].latest
    assert "not-found: The project default has no task" in model.requests[1].latest
    assert "class RESULT:\n\nCommitted the fix." in model.requests[-1].latest
    coder = next(request for request in model.requests if "You are a coder" in request.text)
    assert "Your task is T-1" in coder.text
    assert not any(tool.endswith("launch") for tool in coder.tools)
    mosaic("pull", "fix")
    assert git(repo, "show", "mosaic/fix:fix.txt") == "fixed"


@pytest.mark.parametrize(
    ("fate", "pms"), list(itertools.product(["finishes", "killed"], ["busy", "asleep", "stopped"]))
)
def test_the_pm_gets_exactly_one_result(mosaic, repo, fate, pms):
    mosaic.configure(idleSeconds=0.5 if pms == "asleep" else 900)
    mosaic("start", "pm", "--role", "pm", "--repo", repo)
    message = launch(mosaic, "coder", GATE)["message"]
    workspace = Path(mosaic.thread("coder")["workspace"])
    until((workspace / "waiting").exists)
    {"busy": mosaic.occupy, "asleep": str, "stopped": lambda name: mosaic("stop", name)}[pms]("pm")
    mosaic.reaches("pm", pms)

    (workspace / "go").touch() if fate == "finishes" else kill(mosaic.thread("coder")["pid"])
    until(lambda: mosaic.heard("pm"))
    if pms != "asleep":
        assert mosaic.thread("pm")["state"] == pms
        mosaic("interrupt" if pms == "busy" else "resume", "pm")
    echo = until(lambda: [row for row in mosaic.log("pm") if "from coder" in row["text"]])
    mosaic.ask("coder", "hello")
    (result,) = mosaic.heard("pm")
    assert (result["replyTo"], "finished" in result["text"]) == (message, fate == "finishes")
    assert [(row["to"], row["replyTo"]) for row in echo] == [("human", None)]


def test_the_pm_hears_of_a_death_between_turns(mosaic, pm):
    mosaic("wait", launch(mosaic, "coder", "FAIL")["message"], status=1)
    kill(mosaic.thread("coder")["pid"])
    assert "Its sandbox died" in until(lambda: mosaic.heard("pm")[1:])[0]["text"]


def test_a_launch_clones_the_sources_current_tip_and_shows_no_host_path(mosaic, pm, repo):
    commit(repo, "newer")
    launched = launch(mosaic, "coder", "SH ls")
    assert mosaic("wait", launched["message"])["text"] == "README.md\nnewer\n"
    shown = [launched, *mosaic.tool("pm", "threads"), *mosaic.tool("pm", "sessions", thread="coder")]
    assert str(mosaic.folder) not in str(shown)
    assert [(view["name"], view["owner"]) for view in shown[:2]] == [("coder", "pm")] * 2


def test_a_pm_in_the_persons_own_repository_launches_clones_of_it(mosaic, repo):
    mosaic("start", "pm", "--role", "pm", "--workspace", repo)
    assert mosaic("wait", launch(mosaic, "coder", "SH pwd; ls")["message"])["text"] == "/workspace\nREADME.md\n"


def test_each_refusal_names_its_code(mosaic, pm):
    launch(mosaic, "coder")
    mosaic("start", "persons")
    mosaic("start", "foreign", "--project", "other")
    mosaic("start", "tester", "--role", "tester")
    assert launch(mosaic, "x", by="coder") == "forbidden"
    assert launch(mosaic, "x", role="pm") == "forbidden"
    assert launch(mosaic, "x", workspace="/") == "invalid-request"
    assert launch(mosaic, "x", task="T-9") == "not-found"
    assert launch(mosaic, "coder") == "exists"
    for tool, more in [("send", {"text": "hi"}), ("stop", {}), ("diff", {}), ("sessions", {})]:
        assert mosaic.tool("pm", tool, thread="persons", **more) == "forbidden"
        assert mosaic.tool("pm", tool, thread="foreign", **more) == "not-found"
    assert mosaic.tool("pm", "state") == "not-found"
    assert mosaic.tool("coder", "sessions", thread="coder") == "forbidden"
    assert mosaic.tool("tester", "sessions", thread="coder")[0]["default"]
    assert mosaic.tool("tester", "sessions", thread="foreign") == "not-found"
    assert [view["name"] for view in mosaic.tool("pm", "threads")] == ["coder"]


def test_a_runs_socket_reaches_no_verb_of_a_humans(mosaic, pm):
    for method in ("thread.list", "launch.restore", "supervisor.shutdown", "connection.configure", "tool.wait"):
        assert mosaic.call_inside("pm", method)["error"]["data"]["code"] == "forbidden"
    assert mosaic.call_inside("pm", "Finished")["error"]["data"]["code"] == "not-found"
    assert mosaic.call_inside("pm", "session.list", thread="pm")["result"][0]["default"]


def test_revoking_stops_agents_from_starting_threads_and_nothing_else(mosaic, pm):
    for name in ("running", "paused"):
        launch(mosaic, name)
    assert mosaic.tool("pm", "stop", thread="paused")["state"] == "stopped"
    mosaic("shutdown")
    mosaic("launches", "revoke")
    assert launch(mosaic, "new") == "launch-revoked"
    assert mosaic.tool("pm", "send", thread="paused", text="go on") == "launch-revoked"
    assert mosaic("wait", mosaic.tool("pm", "send", thread="running", text="wake up")["message"])["ok"]
    mosaic("start", "elsewhere", "--role", "pm", "--project", "other")
    assert launch(mosaic, "theirs", by="elsewhere")["project"] == "other"
    mosaic("launches", "restore")
    assert mosaic("wait", mosaic.tool("pm", "send", thread="paused", text="go on")["message"])["ok"]


def test_a_pm_cannot_undo_a_humans_stop(mosaic, pm):
    launch(mosaic, "coder")
    mosaic("stop", "coder")
    mosaic.tool("pm", "stop", thread="coder")
    assert mosaic.tool("pm", "send", thread="coder", text="go on") == "forbidden"


def test_a_pm_may_own_sixty_four_threads_that_are_not_stopped(mosaic):
    mosaic.configure(maxRunning=1)  # The PM has the only slot, so none of its threads starts during its turn.
    mosaic("start", "pm", "--role", "pm")
    orders = [f'TOOL launch {{"name": "c{n}", "role": "coder", "message": "hi"}}' for n in range(65)]
    orders += ['TOOL stop {"thread": "c0"}', orders[-1], 'TOOL send {"thread": "c0", "text": "go on"}']
    answers = ["done" if answer[0] == "{" else answer for answer in mosaic.ask("pm", "\n".join(orders)).split("\n")]
    assert answers == [*["done"] * 64, "limit-reached", "done", "done", "limit-reached"]


def test_the_threads_of_a_removed_pm_pass_to_the_person(mosaic, pm):
    message = launch(mosaic, "coder", GATE)["message"]
    mosaic("rm", "pm", "--force")
    mosaic("start", "pm", "--role", "pm")
    mosaic.run("exec", "coder", "--", "touch", "go")
    assert mosaic("wait", message)["ok"]
    assert (mosaic.thread("coder")["owner"], mosaic("log", "pm")) == ("human", [])


def test_the_config_adds_roles_and_adds_to_them(mosaic, model):
    mosaic.use("pi-1.10.0", model, default=False)
    (mosaic.home / "more.md").write_bytes(b"\xef\xbb\xbfMind the gap.\r\n")
    extension = {"prompt": "~/more.md", "tools": ["threads"], "harness": "pi"}
    mosaic.configure(roles={"reviewer": extension, "coder": extension, "typo": {"tools": ["lunch"]}})
    for role in ("reviewer", "coder"):
        mosaic("start", role, "--role", role, "-m", "hello")
        request = model.requests[-1]
        assert ("Mind the gap." in request.text, "You are a coder" in request.text) == (True, role == "coder")
        assert {"threads", "get_task"} <= set(request.tools)
    assert "lunch" in mosaic.refusal("start", "t", "--role", "typo", code="invalid-config")
