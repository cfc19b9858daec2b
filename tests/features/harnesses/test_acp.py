"""The ACP client, against a scripted agent. The conformance suite runs it against a real one."""

import json
from pathlib import Path

from adapters.protocol import sandbox_paths
from fixtures import acp_agent
from tests.support.instance import KEY, until

PLACES = {"MEMORY": "{{memory}}", "SETTINGS": "{{settingsFile}}"}


def entry(*quirks, **more):
    return {"adapter": "acp", "command": ["/usr/bin/python3", acp_agent.__file__, *quirks], "env": PLACES, **more}


def account(mosaic, thread, *words):
    return json.loads(mosaic("send", thread, "hello", *words)["text"])


def test_an_agent_with_no_model_works_and_keeps_its_session(mosaic, repo):
    servers = {"own": {"command": "cat", "env": {"A": "${USER}"}}, "far": {"url": "https://mcp.example/"}}
    mosaic.configure(harnesses={"mine": entry(mcpServers=servers)})
    notes = mosaic.run("start", "a", "--harness", "mine", "--repo", repo).stderr
    assert "'far' is left out, because the agent has no MCP over HTTP" in notes
    assert "forgets" not in notes

    first = account(mosaic, "a")
    assert first["began"] == "session/new"
    assert [server["name"] for server in first["servers"]] == ["mosaic", "own"]
    assert first["servers"][1]["command"].endswith("bin/cat")
    assert first["permission"] == {"outcome": {"outcome": "selected", "optionId": "allow_once"}}
    assert first["unknown"]["code"] == -32601
    thread = mosaic.thread("a")
    assert (thread["model"], thread["usage"]["input"], thread["spent"]) == (None, 40, 0.25)
    assert thread["context"] == {"tokens": 50, "window": 1000}
    assert mosaic.count("a") == (None, "harness-unsupported")
    assert mosaic("scan", mosaic.store("a"))["reason"] == "harness-unsupported"

    (mosaic.cwd / "shot.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(30))
    [block] = account(mosaic, "a", "--file", "shot.png")["prompt"]
    assert block["text"].startswith("Current state")
    assert not first["prompt"][0]["text"].startswith("Current state"), "the role prompt comes first, and only once"
    assert "takes no images" in mosaic.run("inbox").stdout

    assert mosaic.failure("a", "FAIL") == "The turn failed: the agent's own error"
    assert "refused to go on, after:\n\nso far" in mosaic.failure("a", "STOP refusal")
    assert "output limit" in mosaic.failure("a", "STOP max_tokens")

    message = mosaic.post("a", "DEAF")  # It misses the first cancel.
    until(Path(thread["workspace"], "working").exists)
    mosaic("interrupt", "a")
    assert (mosaic("wait", message, status=1)["outcome"], mosaic.events("a", "exit")) == ("interrupted", [])

    mosaic("stop", "a")
    shown = mosaic.run("send", "a", "hello")
    assert '"began": "session/load"' in shown.stdout
    assert "replayed" not in shown.stdout + shown.stderr

    mosaic("stop", "a")
    (mosaic.store("a") / "acp/saved").unlink()
    lost = account(mosaic, "a")
    assert lost["began"] == "session/new"
    assert "could not be loaded" in lost["prompt"][0]["text"]
    assert "without that memory: no such session" in mosaic.run("inbox").stdout

    assert "goes on in a new session" in mosaic.run("fork", "a", "b").stderr
    assert account(mosaic, "b")["began"] == "session/new"

    mosaic("clear", "a")
    fresh = account(mosaic, "a")
    assert fresh["began"] == "session/new"
    assert "could not be loaded" not in fresh["prompt"][0]["text"]


def test_an_agent_that_only_resumes_keeps_its_memory_and_its_compactions_are_a_lower_bound(mosaic):
    mosaic.configure(harnesses={"mine": entry("resumes")})
    assert "forgets" not in mosaic.run("start", "a", "--harness", "mine", "-m", "COMPACT one").stderr
    mosaic("stop", "a")
    assert json.loads(mosaic.ask("a", "COMPACT two"))["began"] == "session/resume"
    assert mosaic.count("a") == (2, "harness-unsupported")


def test_placeholders_are_filled_and_what_the_agent_lacks_is_said(mosaic):
    mosaic.environment["ANTHROPIC_API_KEY"] = KEY
    told = PLACES | {"TOLD": "{{gateway}}/v1 {{key}}"}
    mosaic.configure(harnesses={"mine": entry("forgetful", env=told, settings={"{{model}}": ["{{ model }}", 1]})})
    assert "forgets everything" in mosaic.run("start", "a", "--harness", "mine").stderr
    given = account(mosaic, "a")
    assert given["told"] == f"{sandbox_paths.GATEWAY_URL}/v1 {sandbox_paths.PLACEHOLDER_KEY}"
    assert given["settings"] == {"claude-sonnet-5": ["claude-sonnet-5", 1]}
    assert "mosaic clear" in mosaic.run("compact", "a", status=1).stderr
    mosaic("stop", "a")
    assert account(mosaic, "a")["began"] == "session/new"

    for wrong, problem in (
        (entry(env={"URL": "{{gatewy}}"}), "harnesses.mine.env is wrong: {{gatewy}} is no placeholder"),
        (entry(env={}, settings={"a": 1}), "Put {{settingsFile}} into its command or its env"),
        (entry(adapter="command"), "Use sandbox.env"),
    ):
        mosaic.config["harnesses"] = {"mine": wrong}
        mosaic.configure()
        assert problem in mosaic.refusal("reload", code="invalid-config")
    mosaic.config["harnesses"] = {}


def test_an_entry_that_changes_its_adapter_gives_each_harness_its_own_memory(mosaic, model):
    mosaic.use("claude", model)

    def ask(harness, text):
        mosaic.config["harnesses"]["mine"] = harness
        mosaic.configure()
        mosaic("reload")
        if not mosaic("ls"):
            mosaic("start", "t", "--harness", "mine", "--model", "anthropic/claude-sonnet-5")
        answer = mosaic.ask("t", text)
        mosaic("stop", "t")
        return answer

    claude = mosaic.config["harnesses"]["claude"] | {"adapter": "claude"}
    ask(entry(), "hello")
    assert ask(claude, "The word is quince") == "ok"
    assert json.loads(ask(entry(), "hello"))["began"] == "session/new"
    ask(claude, "Which word?")
    assert "quince" in model.requests[-1].text
    assert mosaic.run("inbox").stdout.count("does not remember what was said under") == 3
    assert mosaic.count("t") == (None, "harness-unsupported")


def test_an_agent_that_breaks_the_protocol_gives_a_clear_error(mosaic):
    """The conformance suite has the faults that any harness can have: garbage, and a death in the handshake."""
    problems = {
        "silent": "did not finish its handshake in 0.3 s (startSeconds)",
        "refuses": 'refused initialize: Internal error "log in first"',
        "empty": "an answer that is not valid in its protocol",
        "newer": "speaks version 2 of ACP, and Mosaic speaks version 1",
    }
    entries = {quirk: entry(quirk) for quirk in problems}
    mosaic.configure(harnesses=entries | {"silent": entry("silent", startSeconds=0.3), "mine": entry()})
    for quirk, problem in problems.items():
        assert problem in mosaic.refusal("start", "a", "--harness", quirk, code="harness-failed")

    mosaic("start", "a", "--harness", "mine")
    assert "no message of ACP" in mosaic.failure("a", 'PRINT {"id":3}')
