"""The scheduler's promises: who runs next, what may be queued, and what holds when two things happen at once."""

import json

import pytest

from fixtures.git_remote import GitRemote
from launcher.client import Refusal
from tests.support.gates import KeyGate
from tests.support.instance import git, until

LAUNCH = {"name": "coder", "role": "coder", "message": "hello"}


def order(tool, **arguments):
    """The line that has the stub call a tool."""
    return f"TOOL {tool} {json.dumps(arguments)}"


def start_team(mosaic, *options, **launch):
    """Starts `pm`, which launches `coder`. Returns once the PM has dealt with the coder's first answer."""
    mosaic("start", "pm", "--role", "pm", *options)
    mosaic.tool("pm", "launch", **LAUNCH | launch)
    until(lambda: mosaic.heard("pm") and mosaic.thread("pm")["queue"] == 0)


def requests_to(mosaic, thread):
    return [row["text"] for row in mosaic("log", thread) if (row["to"], row["class"]) == (thread, "REQUEST")]


def test_a_finished_turn_resets_the_count_of_deaths(mosaic):
    mosaic("start", "t")
    with mosaic.client() as client:
        messages = [client.send("t", text) for text in ["CRASH", "hello"] * 5]
        assert [client.wait(message)["ok"] for message in messages] == [False, True] * 5
    assert "failed" not in mosaic.kinds("t")


def test_a_failure_wakes_an_owner_that_was_waiting_for_no_answer(mosaic, repo):
    mosaic.configure(projects={"app": {"repo": str(repo), "setup": '[ "$MOSAIC_THREAD" = pm ]'}})
    start_team(mosaic, "--repo", repo)
    mosaic.reaches("coder", "failed")
    mosaic("shutdown")
    mosaic.post("coder", "try again")
    until(lambda: [row for row in mosaic.log("pm") if row["from"] == "pm" and "The thread failed" in row["text"]])
    assert [row["replyTo"] is None for row in mosaic.heard("pm")] == [False, True]


def test_slots_go_first_come_first_served(mosaic):
    mosaic.configure(maxRunning=1)
    for name in ("a", "b", "c", "holder"):
        mosaic("start", name)
    mosaic.occupy("holder")
    messages = [mosaic.post(name, "hello") for name in "bca"]
    assert [mosaic.thread(name)["state"] for name in "abc"] == ["queued"] * 3
    mosaic("stop", "holder")
    for message in messages:
        mosaic("wait", message)
    assert sorted("abc", key=lambda name: mosaic("log", name)[-1]["id"]) == list("bca")


def test_a_start_that_is_refused_puts_no_other_thread_to_sleep(mosaic, workspace):
    mosaic.configure(maxRunning=1)
    pid = mosaic("start", "first", "--workspace", workspace)["pid"]
    mosaic.refusal("start", "second", "--workspace", workspace, code="workspace-busy")
    assert mosaic.thread("first")["pid"] == pid


def test_a_request_never_overtakes_an_earlier_result(mosaic):
    start_team(mosaic)
    mosaic.ask("pm", order("send", thread="coder", text="SLEEP 600"))
    mosaic.reaches("coder", "busy")
    mosaic.occupy("pm")
    mosaic("stop", "coder")
    until(lambda: mosaic.heard("pm")[1:])
    request = mosaic.post("pm", "SH echo the request")
    mosaic("interrupt", "pm")
    mosaic("wait", request)
    first, second = mosaic("log", "pm")[-2:]
    assert ("from coder" in first["text"], second["text"]) == (True, "the request\n")


def test_an_agent_may_queue_a_hundred_messages_and_a_person_more(mosaic):
    mosaic.configure(maxRunning=1)  # The PM has the only slot, so all that it sends during its turn waits.
    mosaic("start", "pm", "--role", "pm")
    orders = [order("launch", **LAUNCH | {"message": "SLEEP 600"}), *[order("send", thread="coder", text="hi")] * 100]
    answers = mosaic.ask("pm", "\n".join(orders)).split("\n")
    assert ["accepted" if answer[0] == "{" else answer for answer in answers] == ["accepted"] * 100 + ["limit-reached"]
    mosaic.post("coder", "one more")
    assert mosaic.thread("coder")["queue"] == 101


def test_no_turn_starts_on_a_budget_that_is_exactly_used_up(mosaic):
    assert mosaic("start", "t", "--budget", "0")["spent"] == 0
    assert "budget of $0.00 is used up" in mosaic.failure("t", "SH touch ran")
    mosaic("budget", "t", "0.01")
    assert mosaic.ask("t", "SH ls") == ""


def test_a_revoke_holds_against_a_send_that_is_already_waking_a_thread(mosaic, model):
    with KeyGate(mosaic, model) as gate:
        start_team(mosaic, model=gate.MODEL)
        mosaic.tool("pm", "stop", thread="coder")
        gate.close()
        message = mosaic.post("pm", order("send", thread="coder", text="go on"))
        gate.reached()
        mosaic("launches", "revoke")
    assert mosaic("wait", message)["text"] == "launch-revoked"
    until(lambda: mosaic.thread("coder")["pid"] is None)
    assert (mosaic.thread("coder")["state"], requests_to(mosaic, "coder")) == ("stopped", ["hello"])


@pytest.mark.parametrize(
    ("meanwhile", "code", "owners"),
    [(["start", "coder"], "exists", ["human", "human"]), (["launches", "revoke"], "launch-revoked", ["human"])],
    ids=["name taken", "revoked"],
)
def test_a_launch_is_checked_again_after_its_clone(mosaic, repo, meanwhile, code, owners):
    with GitRemote(repo) as remote:
        mosaic("start", "pm", "--role", "pm", "--repo", remote.url)
        remote.hold()
        message = mosaic.post("pm", order("launch", **LAUNCH))
        until(remote.reached.is_set)
        mosaic.run(*meanwhile)
        remote.release()
        assert mosaic("wait", message)["text"] == code
    assert [thread["owner"] for thread in mosaic("ls")] == owners
    assert len(list(mosaic.root.rglob("README.md"))) == 1, "only the PM's clone is left"


def test_rm_merged_keeps_a_thread_that_owns_others(mosaic, repo):
    start_team(mosaic, "--repo", repo)
    mosaic.ask("pm", "SH echo plan > plan.txt && git add -A && git commit -qm Plan")
    mosaic("pull", "pm")
    git(repo, "merge", "mosaic/pm")
    assert mosaic("rm", "--merged")["removed"] == []
    mosaic("rm", "coder", "--force")
    assert mosaic("rm", "--merged")["removed"] == ["pm"]


def test_a_turn_that_shutdown_cut_off_can_be_resumed_unless_a_message_came_since(mosaic):
    for name in ("cut", "messaged"):
        mosaic("start", name)
        mosaic.occupy(name)
    mosaic("shutdown")
    mosaic.ask("messaged", "hello")
    assert [thread["name"] for thread in mosaic("resume", "--interrupted")] == ["cut"]
    assert "Check what is already done" in requests_to(mosaic, "cut")[-1]


def test_a_messages_key_belongs_to_one_thread(mosaic):
    for name in "ab":
        mosaic("start", name)
    with mosaic.client() as client:
        assert client.send("a", "hello", key="k") == client.send("a", "hello", key="k")
        with pytest.raises(Refusal) as refused:
            client.send("b", "hello", key="k")
    assert refused.value.code == "exists"
    assert (requests_to(mosaic, "a"), requests_to(mosaic, "b")) == (["hello"], [])


def test_a_stopped_thread_takes_no_message_while_a_person_uses_its_sandbox(mosaic):
    mosaic("start", "pm", "--role", "pm")
    mosaic.tool("pm", "launch", **LAUNCH | {"message": "SLEEP 600"})
    for name in ("pm", "coder"):
        mosaic("stop", name)
    assert mosaic.thread("pm")["queue"] == 1
    mosaic.run("exec", "pm", "--", "true")
    assert [mosaic.thread("pm")[key] for key in ("state", "pid", "queue")] == ["stopped", None, 1]


def test_a_change_of_session_restarts_a_run_that_was_up_and_starts_no_other(mosaic):
    mosaic("start", "asleep")
    mosaic("shutdown")
    before = mosaic("start", "up")["pid"]
    for name in ("asleep", "up"):
        mosaic("clear", name)
    assert mosaic.reaches("up", "idle")["pid"] != before
    assert (mosaic.thread("asleep")["state"], mosaic.kinds("asleep").count("spawn")) == ("asleep", 1)
