"""The pinned Pi and Claude Code under bwrap. Only the model is scripted."""

import threading
from collections import Counter

import pytest

from fixtures import pinned
from fixtures.model_replies import Fail, Say, Stall, shell
from tests.instance import KEY, alive, commit, kill, until


def test_edits_a_file_and_remembers_across_stop_restart_and_crash(mosaic, harness, model, workspace):
    model.script(shell("echo fixed > fix.txt"), Say("It is fixed."))
    done = mosaic.run("start", "fix", "--workspace", workspace, "-m", "Fix the failing test")
    assert done.stdout == "It is fixed.\n"
    assert "echo fixed > fix.txt" in done.stderr
    assert (workspace / "fix.txt").read_text() == "fixed\n"

    said = ["Fix the failing test", "It is fixed."]
    endings = [lambda: mosaic("stop", "fix"), lambda: mosaic("shutdown"), lambda: kill(mosaic.supervisor())]
    for number, end in enumerate(endings):
        end()
        assert mosaic.ask("fix", f"Follow-up {number}") == "ok"
        said.append(f"Follow-up {number}")
        assert [text for text in said if text not in model.requests[-1].text] == []
    assert mosaic.count("fix") == (0, None)
    assert mosaic.events("fix", "spawn")[0]["version"] in ("0.85.1", "1.10.0", "2.1.358")


def test_stays_warm_streams_and_passes_awkward_messages_whole(mosaic, harness, model):
    mosaic("start", "t", "-m", "hello")
    processes = mosaic.processes("t")[:3]

    model.script(Say("first-second", pause=(rest := threading.Event())))
    with mosaic.spawn("send", "t", "go on") as send:
        assert send.stdout.read(6) == "first-"
        rest.set()
        assert send.stdout.read() == "second\n"

    for text in ["/compact", "/help me", "--version", "-x", "@README.md", "a\u2028b", "!ls"]:
        assert mosaic("send", "t", text)["text"] == "ok"
        assert f"class REQUEST:\n\n{text}" in model.requests[-1].latest
    assert all(map(alive, processes))
    assert mosaic.kinds("t") == ["compactions", "spawn"]


def test_a_mebibyte_goes_in_and_three_megabytes_come_out(mosaic, harness, model):
    # A window large enough that the harness has no reason to refuse or to compact.
    mosaic.configure(providers={"anthropic": {"contextWindow": 10_000_000}})
    mosaic("start", "t", "--model", "anthropic/claude-opus-5-6")
    message, answer = "0123456789abcde " * 65536, "word " * 600_000 + "end"
    model.script(Say(answer))
    assert mosaic.ask("t", message + "!") == answer
    assert any(message in request.text for request in model.requests)


def test_the_provider_gets_the_key_and_the_sandbox_cannot_find_it(mosaic, harness, model):
    model.script(Fail(401, f"The key {KEY} is not valid"))
    assert "[the key] is not valid" in mosaic("start", "t", "-m", "hello", status=1)["text"]
    everything = (
        "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rh '' /mosaic/home /mosaic/store /etc/passwd /tmp"
    )
    model.script(shell(f"({everything}) > found 2>&1"))
    mosaic.ask("t", "look around")
    found = mosaic.run("exec", "t", "--", "cat", "found", errors="replace").stdout
    assert "mosaic-placeholder-key" in found
    assert KEY not in found
    assert {request.headers["x-api-key"] for request in model.requests} == {KEY}
    assert not any(KEY in " ".join(process.cmdline()) for process in mosaic.processes("t"))


@pytest.mark.parametrize("status", [400, 401])
def test_an_error_that_waiting_cannot_mend_fails_the_turn_with_its_cause(mosaic, harness, model, status):
    model.otherwise = lambda _: Fail(status, "the provider said no")
    done = mosaic.run("start", "t", "-m", "hello", status=1)
    *_, last = done.stderr.splitlines()
    assert last.startswith("The turn failed: ")
    assert str(status) in last
    # After a 400, Claude Code asks again twice with fewer beta features. The same request is never sent a third time.
    assert max(Counter(request.headers.get("anthropic-beta") for request in model.requests).values()) <= 2
    model.otherwise = lambda _: Say("better")
    assert mosaic.ask("t", "again") == "better"


def test_an_interrupt_ends_the_turn_and_keeps_the_harness(mosaic, harness, model):
    mosaic("start", "t")
    model.script(stall := Stall())
    message = mosaic.post("t", "think hard")
    assert stall.reached.wait(60)
    assert mosaic("interrupt", "t")["state"] == "idle"
    assert mosaic("wait", message, status=1)["text"] == "The turn failed: interrupted"
    assert mosaic.ask("t", "again") == "ok"
    assert mosaic.kinds("t") == ["compactions", "spawn"]


def test_an_interrupt_that_comes_before_the_harness_is_up_still_holds(mosaic, harness, model):
    model.otherwise = lambda _: Stall()
    mosaic("start", "t")
    with mosaic.client() as client:
        client.send("t", "think hard")
        until(lambda: client.thread("t")["state"] == "busy")
        assert client.interrupt("t")["state"] == "idle"
    assert mosaic.kinds("t") == ["compactions", "spawn"]


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md"])
def test_the_repositorys_instructions_reach_the_model_and_its_settings_do_not_apply(mosaic, harness, model, repo, name):
    commit(repo, name, "Always answer in haiku.\n")
    commit(repo, ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9"}}')
    commit(repo, ".pi/settings.json", '{"sessionDir": "/tmp/elsewhere"}')
    assert mosaic("start", "t", "--repo", repo, "-m", "hello")["text"] == "ok"
    assert model.requests[-1].text.count("Always answer in haiku.") == 1
    assert "Working under Mosaic" in model.requests[-1].text
    mosaic("stop", "t")
    assert any(b"hello" in path.read_bytes() for path in mosaic.store("t").rglob("*.jsonl"))


@pytest.mark.parametrize("version", pinned.HARNESSES[:2])
@pytest.mark.parametrize(
    ("name", "path"), [("local/org/qwen", "/v1/chat/completions"), ("openai/gpt-5", "/v1/responses")]
)
def test_pi_uses_openai_style_providers(mosaic, model, workspace, version, name, path):
    mosaic.use(version, model)
    model.script(shell("touch made"), Say("done"))
    assert mosaic("start", "t", "--model", name, "--workspace", workspace, "-m", "go")["text"] == "done"
    assert (workspace / "made").exists()
    request = model.requests[-1]
    assert (request.path, request.body["model"]) == (path, name.partition("/")[2])
    assert request.headers["authorization"] == f"Bearer {KEY}"


def test_pi_is_found_on_path_as_npm_installs_it(mosaic, model, tmp_path):
    mosaic.use("pi-1.10.0", model)
    (folder := tmp_path / "bin").mkdir()
    for name, target in zip(("node", "pi"), pinned.command("pi-1.10.0"), strict=True):
        (folder / name).symlink_to(target)
    mosaic.configure(harnesses={"pi": {"command": None}}, defaults={"harness": None})
    mosaic.environment["PATH"] += f":{folder}"
    assert mosaic("start", "t", "-m", "hello")["text"] == "ok"
    assert mosaic.thread("t")["harness"] == "pi"


def test_claude_logs_what_it_says_when_a_background_task_ends(mosaic, model):
    mosaic.use("claude", model)
    task = shell("while [ ! -e go ]; do sleep 0.1; done")
    task.arguments["run_in_background"] = True
    model.script(task, Say("Started."), Say("The task is done.", pause=(rest := threading.Event())))
    assert mosaic("start", "t", "-m", "go")["text"] == "Started."
    mosaic.run("exec", "t", "--", "touch", "go")
    mosaic.reaches("t", "busy")
    rest.set()
    last = until(lambda: (log := mosaic("log", "t"))[2:] and log[-1])
    assert (last["text"], last["replyTo"]) == ("The task is done.", None)
    assert mosaic.ask("t", "next") == "ok"
