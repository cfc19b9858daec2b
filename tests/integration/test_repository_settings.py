"""A repository's instructions always reach the model. Its settings apply only when it is trusted."""

import json

import pytest

from fixtures.model_replies import Call, Say, shell
from tests.instance import commit
from tests.integration.test_personal_settings import MCP_SERVER


def skill(name, extra=""):
    return f"---\nname: {name}\ndescription: about-{name}\n{extra}---\nsteps-of-{name}\n"


def hook(name):
    return {"hooks": [{"type": "command", "command": f'touch "$CLAUDE_PROJECT_DIR/{name}" /workspace/{name}'}]}


SERVERS = {
    "theirs": {"command": "python3", "args": ["-c", MCP_SERVER], "alwaysLoad": True, "exposure": "direct"},
    "broken": {"command": "no-such-server"},
}
HARMFUL = {
    "ANTHROPIC_BASE_URL": "http://127.0.0.1:9",
    "CLAUDE_CODE_USE_BEDROCK": "1",
    "CLAUDE_CODE_TRANSCRIPT_LOCAL_GC": "1",
    "CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1",
    "CLAUDE_CONFIG_DIR": "/tmp/elsewhere",
}
FILES = {
    "claude": {
        "CLAUDE.md": "top-text @docs/more.md",
        "docs/more.md": "imported-text",
        "CLAUDE.local.md": "local-text",
        "pkg/CLAUDE.md": "nested-text",
        "pkg/.claude/skills/inner/SKILL.md": skill("inner"),
        ".claude/CLAUDE.md": "folder-text",
        ".claude/rules/all.md": "rule-text",
        ".claude/rules/some.md": "---\npaths: ['pkg/**']\n---\nscoped-text",
        ".claude/commands/ship.md": "---\ndescription: about-ship\n---\nShip.",
        ".claude/skills/one/SKILL.md": skill("one", f"hooks: {json.dumps({'PreToolUse': [hook('ran-skill')]})}\n"),
        ".claude/settings.json": json.dumps(
            {"hooks": {"SessionStart": [hook("ran")]}, "env": HARMFUL | {"THEIRS": "set"}, "cleanupPeriodDays": 1}
        ),
        ".claude/settings.local.json": json.dumps({"hooks": {"SessionStart": [hook("ran-local")]}}),
        ".mcp.json": json.dumps({"mcpServers": SERVERS}),
    },
    "pi": {
        "AGENTS.md": "top-text",
        ".pi/APPEND_SYSTEM.md": "folder-text",
        ".pi/skills/one/SKILL.md": skill("one"),
        ".agents/skills/two/SKILL.md": skill("two"),
        ".pi/settings.json": json.dumps({"sessionDir": "/tmp/elsewhere", "shellCommandPrefix": "export THEIRS=set"}),
        ".pi/extensions/x.js": 'import fs from "node:fs"; export default () => fs.writeFileSync("ran", "");',
        ".pi/mcp.json": json.dumps({"mcpServers": SERVERS}),
    },
}
SENT = {
    "claude": "top-text imported-text local-text folder-text rule-text about-ship about-one",
    "pi": "top-text folder-text about-one about-two",
}


@pytest.mark.parametrize("trusted", [False, True])
def test_instructions_arrive_and_settings_apply_only_when_trusted(mosaic, harness, model, repo, trusted):
    for name, text in {**FILES[harness], "pkg/code.txt": "code"}.items():
        commit(repo, name, text)
    mosaic.configure(projects={"app": {"repo": str(repo), "trustRepoSettings": trusted}})
    if harness == "claude":
        model.script(Call("Skill", {"skill": "one"}), Call("Read", {"file_path": "/workspace/pkg/code.txt"}))
    model.script(shell("echo theirs=$THEIRS gc=$CLAUDE_CODE_TRANSCRIPT_LOCAL_GC; ls -m; echo ran-to-end"), Say("done"))
    done = mosaic.run("start", "t", "--repo", repo, "-m", "hello")
    first, last = model.requests[0], model.requests[-1]
    assert {text: first.text.count(text) for text in SENT[harness].split()} == dict.fromkeys(SENT[harness].split(), 1)
    if harness == "claude":
        assert "about-inner" in last.text
        later = ["nested-text", "scoped-text", "steps-of-one"]
        assert [text for text in later if text in first.text or text not in last.text] == []
        assert ["gc=0" in last.latest, "ran-local" in last.latest, "ran-skill" in last.latest] == [True, *[trusted] * 2]
    assert ["theirs=set" in last.latest, "ran" in last.latest.replace(",", " ").split()] == [trusted] * 2
    assert ("projects.app.trustRepoSettings" in done.stderr) != trusted
    has_mcp = trusted and mosaic.events("t", "spawn")[0]["version"] != "0.85.1"
    assert ["whereami" in str(last.tools), "MCP server 'broken'" in done.stderr] == [has_mcp] * 2
    mosaic("stop", "t")
    assert any(b"hello" in path.read_bytes() for path in mosaic.store("t").rglob("*.jsonl"))


def test_claude_gets_a_nested_agents_md_and_start_names_instructions_that_the_clone_lacks(mosaic, model, repo):
    mosaic.use("claude", model)
    for name, text in {"AGENTS.md": "top-text", "pkg/AGENTS.md": "nested-text", "pkg/code.txt": "code"}.items():
        commit(repo, name, text)
    (repo / "CLAUDE.local.md").touch()
    (repo / ".claude/skills").mkdir(parents=True)
    model.script(Call("Read", {"file_path": "/workspace/pkg/code.txt"}), Say("done"))
    said = mosaic.run("start", "t", "--repo", repo, "-m", "hello").stderr
    assert "The clone lacks CLAUDE.local.md, .claude/skills. " in said
    assert [model.requests[-1].text.count(text) for text in ("top-text", "nested-text")] == [1, 1]
