"""What is particular to Codex. tests/conformance/ has what it shares with the other harnesses."""

import shutil
from pathlib import Path

from fixtures import pinned
from fixtures.model_replies import Break, Call, Say, Stall, shell
from fixtures.model_troubles import rate_limit
from tests.support.instance import until


def test_npms_launcher_with_an_older_model_and_a_role_that_changes(mosaic, model, tmp_path):
    mosaic.use("codex", model)
    (folder := tmp_path / "bin").mkdir()
    (folder / "node").symlink_to(pinned.node())
    (folder / "codex").symlink_to(pinned.codex_launcher())
    mosaic.environment["PATH"] += f":{folder}"
    (prompt := mosaic.home / "role.md").write_text("Be brief. " + "x" * 100_000 + " The end.")
    mosaic.configure(
        harnesses={"codex": {"command": None}},
        defaults={"harness": None},
        roles={"mine": {"prompt": str(prompt), "tools": ["list_tasks"]}},
    )
    refusal = mosaic.refusal("start", "t", "--model", "local/qwen", code="invalid-request")
    assert "it speaks openai-responses, not openai-completions" in refusal

    # Codex would hide MCP tools from this model behind a search.
    model.script(Call("list_tasks", {}), shell("echo $PATH"))
    mosaic("start", "t", "--role", "mine", "--model", "openai/gpt-5.5", "-m", "go")
    first, listed, path = model.requests
    assert ("mcp__mosaic__list_tasks" in first.tools, '"open": []' in listed.latest) == (True, True)
    assert (str(pinned.node().parent) in path.latest, "The end." in first.text) == (True, True)

    mosaic("stop", "t")
    prompt.write_text("Be thorough.")
    mosaic("reload")
    model.script(*[Say("Half of it", cut_short=True)] * 4)
    result = mosaic("send", "t", "again", status=1)
    assert (result["outcome"], result["text"].count("Half of it")) == ("truncated", 1)
    assert [text in model.requests[3].latest for text in ("replace all previous", "Be thorough.")] == [True, True]
    assert [(event["version"], event["warning"]) for event in mosaic.events("t", "spawn")] == [("0.177.3", None)] * 2
    assert (mosaic.events("t", "egress-denied"), {each.path for each in model.requests}) == ([], {"/v1/responses"})


def test_the_native_program_with_subagents_and_commands_left_running(mosaic, model, tmp_path, repo):
    mosaic.use("codex", model)
    bundle = shutil.copytree(pinned.codex_program().parent.parent, tmp_path / "codex", copy_function=_link)
    # The default model is one that Codex cannot use, and there is no key for it.
    del mosaic.environment["ANTHROPIC_API_KEY"]
    mosaic.configure(harnesses={"codex": {"command": [f"{bundle}/bin/codex"]}}, defaults={"model": "anthropic/claude"})
    (mosaic.home / ".codex").mkdir()
    (mosaic.home / ".codex/config.toml").write_text('mcp_servers.docs.command = "docs"')
    report = mosaic.run("doctor").stdout
    assert ["model openai/gpt-6.2-sol" in report, "docs in ~/.codex/config.toml" in report] == [True, True]
    assert "Agents will run on codex 0.177.3." in mosaic("init", cwd=repo)["notes"]

    spawn = Call("spawn_agent", {"task_name": "helper", "message": "Help", "fork_turns": "none"})
    helper_stall = Stall()
    helper = [Say("The helper's words"), helper_stall]
    root = [
        Call("exec_command", {"cmd": "sleep 701", "yield_time_ms": 250}),
        Call("send_message_to_user_async", {"message": "Mind the gap."}),
        spawn,
        Call("wait_agent", {}),
        Say("All done."),
        Call("followup_task", {"target": "helper", "message": "More"}),
        shell("touch began; sleep 702"),
    ]

    def reply(request):
        if request.headers["thread-id"] == model.requests[0].headers["thread-id"]:
            return root.pop(0) if root else Say("ok")
        return helper.pop(0)

    def sleeps():
        return mosaic.run("exec", "t", "--", "sh", "-c", "pgrep -af '^sleep 70' | cut -d' ' -f3").stdout.split()

    model.otherwise = reply
    assert mosaic.run("start", "t", "-m", "go").stdout.split() == ["Mind", "the", "gap.", "All", "done."]
    assert "The helper's words" in model.requests[-1].text
    assert mosaic("log", "t")[-1]["text"] == "Mind the gap.\n\nAll done."
    assert mosaic.thread("t")["model"] == "openai/gpt-6.2-sol"

    # An interrupt ends this turn's command and the subagent's turn, and spares what an earlier turn started.
    mosaic.post("t", "more")
    until(Path(mosaic.thread("t")["workspace"], "began").exists)
    assert helper_stall.reached.wait(30)
    mosaic("interrupt", "t")
    until(lambda: sleeps() == ["701"])
    root.append(Call("list_agents", {}))
    assert mosaic.ask("t", "and now?") == "ok"
    assert "interrupted" in model.requests[-1].latest
    assert mosaic.events("t", "egress-denied") == []


def test_a_turn_is_not_parked_while_a_call_runs_that_codex_has_not_reported(mosaic, model):
    mosaic.use("codex", model)
    ask = "until [ -e ask ]; do sleep 0.05; done; curl -s -d '{}' http://127.0.0.1:28080/responses"
    model.script(Call("exec_command", {"cmd": ask, "yield_time_ms": 250}))
    mosaic("start", "t", "-m", "Leave a command running")
    script = '// @exec: {"yield_time_ms": 600000}\nawait new Promise(done => setTimeout(done, 600000));'
    model.script(Call("exec", {}, script=script), rate_limit(3600))  # Codex never reports a script.
    before = mosaic.thread("t")["usage"]["input"]
    mosaic.post("t", "go")
    until(lambda: mosaic.thread("t")["usage"]["input"] > before)
    Path(mosaic.thread("t")["workspace"], "ask").touch()
    until(lambda: mosaic.thread("t")["waiting"])
    assert (mosaic("interrupt", "t")["state"], mosaic.events("t", "exit")) == ("idle", [])


def _link(source, target):
    """The programs are large, so they are copied only to another file system."""
    try:
        Path(target).hardlink_to(source)
    except OSError:
        shutil.copy2(source, target)


def test_its_warnings_are_shown_and_its_typed_errors_come_with_the_next_step(mosaic, model):
    mosaic.use("codex", model)
    assert "warns" not in mosaic.run("start", "known", "-m", "go").stderr
    assert "Codex warns" in mosaic.run("start", "t", "--model", "openai/unheard-of", "-m", "go").stderr
    with mosaic.client() as client:
        assert ["unheard-of" in notice["text"] for notice in client.conversation("t")["notices"]] == [True]

    error = {"code": "context_length_exceeded", "message": "In other words than today's"}
    model.otherwise = lambda _: Break(1, {"type": "response.failed", "response": {"id": "r", "error": error}})
    assert "`mosaic clear` makes room" in mosaic.failure("t", "go")
