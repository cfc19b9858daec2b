"""What a person taught their harness comes along, and a subscription can stand in for a key."""

import json
import shutil

import pytest

from fixtures.model_replies import Say, shell
from fixtures.model_server import ModelServer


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
