"""What is particular to one harness. tests/conformance/ has what they all do."""

import shutil
import threading

from adapters import registry
from fixtures import pinned
from fixtures.model_replies import Call, Say, shell
from tests.support.instance import commit, until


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
    last = until(lambda: (log := mosaic.log("t"))[2:] and log[-1])
    assert (last["text"], last["replyTo"]) == ("The task is done.", None)
    assert mosaic.ask("t", "next") == "ok"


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


def test_help_and_advice_name_every_harness(mosaic):
    assert ", ".join(registry.MODULES) in " ".join(mosaic.run("start", "--help").stdout.split())
    mosaic.configure(defaults={"harness": None})
    for program in ("git", "bwrap"):
        (mosaic.cwd / program).symlink_to(shutil.which(program))
    mosaic.environment["PATH"] = str(mosaic.cwd)
    advice = mosaic.refusal("start", "t", code="harness-missing")
    assert [package for package in registry.packages().values() if package not in advice] == []
