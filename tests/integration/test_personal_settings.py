"""What a person taught their harness comes along, and a subscription can stand in for a key."""

import json
import shutil

import pytest

from fixtures.model_replies import Call, Say, shell
from fixtures.model_server import ModelServer

MCP_SERVER = """
import json, os, sys
for request in map(json.loads, sys.stdin):
    results = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
                       "serverInfo": {"name": "mine", "version": "1"}},
        "tools/list": {"tools": [{"name": "whereami", "description": "Where", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "on the host named " + os.uname().nodename}]},
    }
    if "id" in request:
        result = results.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_instructions_skills_and_mcp_servers_reach_the_agent(mosaic, harness, model):
    (mosaic.home / "mine.md").write_text("See @~/style.md and @gone.md")
    (mosaic.home / "style.md").write_text("Sign every answer.")
    (skill := mosaic.home / "dotfiles/deploy").mkdir(parents=True)
    (skill / "SKILL.md").symlink_to("../deploy.md")
    (skill / "SKILL.md").write_text("---\nname: deploy\ndescription: Ships the zeppelin\n---\nSteps.\n")
    (mosaic.home / "skills").mkdir()
    (mosaic.home / "skills/deploy").symlink_to(skill)
    (mosaic.home / "skills/dangling").symlink_to("nowhere")
    servers = {
        "mine": {"command": "python3", "args": ["-c", MCP_SERVER], "alwaysLoad": True},
        "absent": {"command": str(mosaic.home / "server")},
        "dying": {"command": "python3", "args": ["-c", "import no_such_module"]},
        "remote": {"type": "http", "url": f"{model.url}/mcp"},
    }
    mosaic.configure(harnesses={harness: {"instructions": "~/mine.md", "skills": "~/skills", "mcpServers": servers}})
    model.script(shell("touch /mosaic/skills/deploy/x"), Call("whereami", {}), Say("done"))
    done = mosaic.run("start", "t", "-m", "go")
    assert ["Sign every answer." in model.requests[0].text, "Ships the zeppelin" in model.requests[0].text] == [
        True,
        True,
    ]
    assert "Read-only file system" in model.requests[1].latest
    assert "dotfiles" not in mosaic.run("exec", "t", "--", "ls", "-l", "/proc/self/fd").stdout
    reports = [done.stderr, mosaic.run("doctor").stdout]
    named = ["gone.md", "dangling", "absent", "dying", "remote"]
    assert [name for name in named for report in reports if name not in report] == []
    if mosaic.events("t", "spawn")[0]["version"] == "0.85.1":
        assert "has no MCP" in done.stderr
    else:
        assert [("no_such_module" in report, "'mine'" in report) for report in reports] == [(True, False)] * 2
        assert "on the host named mosaic" in model.requests[2].latest


def test_a_link_or_import_that_an_agent_planted_is_not_followed_even_after_its_thread_is_gone(mosaic, model, workspace):
    mosaic.use("pi-1.10.0", model)
    (private := mosaic.home / "private").mkdir()
    (private / "diary.md").write_text("dear-diary")
    (workspace / "skills/own").mkdir(parents=True)
    (workspace / "mine.md").write_text("@beside.md\n")
    (workspace / "beside.md").write_text("beside-text")
    mosaic.configure(harnesses={"pi": {"instructions": f"{workspace}/mine.md", "skills": f"{workspace}/skills"}})
    mosaic("start", "first", "--harness", "stub", "--workspace", workspace)
    plant = (
        f"ln -s {private} skills/outer; ln -s {private}/diary.md skills/own/inner; echo @~/private/diary.md >>mine.md"
    )
    mosaic.run("exec", "first", "--", "sh", "-c", f"{plant}; echo kept-text >skills/own/notes")
    mosaic("stop", "first")
    mosaic("rm", "first")
    mosaic("shutdown")
    model.script(shell("grep -R . /mosaic/skills"), Say("done"))
    said = mosaic.run("start", "t", "-m", "go").stderr
    assert said.count("where an agent could write") == 3
    assert [text in model.requests[-1].text for text in ("beside-text", "kept-text", "dear-diary")] == [
        True,
        True,
        False,
    ]


def test_doctor_lists_what_was_left_out(mosaic):
    (mosaic.home / ".claude/skills").mkdir(parents=True)
    (mosaic.home / ".claude/CLAUDE.md").touch()
    (mosaic.home / ".claude.json").write_text(json.dumps({"mcpServers": {"docs": {"env": {"TOKEN": "hush"}}}}))
    mosaic.configure(harnesses={"claude": {"skills": "~/.claude/skills"}})
    shown = mosaic.run("doctor").stdout
    assert ['"instructions": "~/.claude/CLAUDE.md"' in shown, "left out: docs in" in shown] == [True, True]
    assert ["claude skills" in shown, "hush" in shown] == [False, False]


def test_claude_runs_on_a_subscription_token_without_a_key(mosaic):
    with ModelServer(host="127.0.0.2") as model:
        mosaic.use("claude", model)
        del mosaic.environment["ANTHROPIC_API_KEY"]
        mosaic.configure(harnesses={"claude": {"tokenEnv": "MY_TOKEN"}})
        assert "MY_TOKEN" in mosaic.refusal("start", "t", code="key-missing")
        mosaic("reload", env=mosaic.environment | {"MY_TOKEN": "made-up-token"})
        assert mosaic("start", "t", "-m", "hello")["text"] == "ok"
    headers = model.requests[-1].headers
    assert (headers["authorization"], headers.get("x-api-key")) == ("Bearer made-up-token", None)


@pytest.mark.parametrize("harness", ["claude"], indirect=True)
def test_the_harness_is_found_again_at_each_launch_and_an_untested_one_warns(mosaic, harness, tmp_path):
    """Laid out as Claude Code's own installer does it, with a link that moves at each update."""
    (pinned,) = mosaic.config["harnesses"]["claude"]["command"]
    (link := tmp_path / "claude").symlink_to(shutil.copy(pinned, tmp_path / "2.1.999"))
    mosaic.configure(harnesses={"claude": {"command": [str(link)]}})
    assert "2.1.999 is untested" in mosaic.run("start", "t", "-m", "hello").stderr
    mosaic("stop", "t")
    link.resolve().unlink()
    link.unlink()
    link.symlink_to(pinned)
    assert mosaic.ask("t", "hello") == "ok"
    assert [(event["version"], bool(event["warning"])) for event in mosaic.events("t", "spawn")] == [
        ("2.1.999", True),
        ("2.1.358", False),
    ]
