"""A person's settings and a repository's instructions reach the model. Its settings apply only when it is trusted."""

from pathlib import Path

import pytest

from adapters.capabilities import Capability
from fixtures.model_replies import Call, Say, shell
from tests.conformance.harnesses import each_harness
from tests.conformance.repositories import MCP_SERVER
from tests.support.instance import commit


@each_harness(older_too=True)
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
    mosaic.configure(
        harnesses={harness.name: {"instructions": "~/mine.md", "skills": "~/skills", "mcpServers": servers}}
    )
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
    if not harness.can(Capability.MCP):
        assert "has no MCP" in done.stderr
    else:
        assert [("no_such_module" in report, "'mine'" in report) for report in reports] == [(True, False)] * 2
        assert "on the host named mosaic" in model.requests[2].latest


@each_harness(older_too=True)
@pytest.mark.parametrize("trusted", [False, True], ids=["untrusted", "trusted"])
def test_instructions_arrive_and_settings_apply_only_when_trusted(mosaic, harness, model, repo, trusted):
    theirs = harness.repository
    for name, text in {**theirs.files, "pkg/code.txt": "code"}.items():
        commit(repo, name, text)
    mosaic.configure(projects={"app": {"repo": str(repo), "trustRepoSettings": trusted}})
    model.script(*theirs.calls, shell("env > environment"), Say("done"))
    done = mosaic.run("start", "t", "--repo", repo, "-m", "hello")
    first, last = model.requests[0], model.requests[-1]
    assert {text: first.text.count(text) for text in theirs.sent.split()} == dict.fromkeys(theirs.sent.split(), 1)
    assert [text for text in theirs.sent_after_calls if text in first.text or text not in last.text] == []
    assert [text for text in theirs.sent_by_the_end if text not in last.text] == []

    workspace = Path(mosaic.thread("t")["workspace"])
    environment = (workspace / "environment").read_text()
    assert (theirs.always_set in environment, "THEIRS=set" in environment) == (True, trusted)
    assert [name for name in theirs.made_if_trusted if (workspace / name).exists() != trusted] == []
    assert ("projects.app.trustRepoSettings" in done.stderr) != trusted
    assert mosaic.events("t", "egress-denied") == []
    has_mcp = trusted and harness.can(Capability.MCP)
    assert ("whereami" in str(last.tools)) == has_mcp
    assert ("MCP server 'broken'" in done.stderr) == bool(has_mcp and harness.adapter.places.repository_mcp_servers)
    if harness.can(Capability.COUNT):
        mosaic("stop", "t")
        assert any(b"hello" in path.read_bytes() for path in mosaic.store("t").rglob("*.jsonl"))
