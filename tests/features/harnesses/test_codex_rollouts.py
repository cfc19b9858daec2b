"""What is particular to the rollouts of the real Codex: subagents, its own forks and reverts, and its index."""

import shutil

import pytest

from fixtures.model_replies import Call, Say
from tests.conformance.harnesses import CODEX
from tests.support.terminal import Terminal


@pytest.fixture(autouse=True)
def _codex(mosaic, model):
    CODEX.install(mosaic, model)


def rollouts(store):
    return sorted(store.glob("codex-sessions/*/*/*/*"))


def recalled(mosaic, model, thread, *words):
    assert mosaic.ask(thread, "What now?") == "ok"
    return [word for word in words if word in model.requests[-1].text]


def test_a_subagent_adds_no_compaction_and_is_not_adopted_and_a_lost_header_is_made_anew(mosaic, model):
    mosaic("start", "t", "-m", "root-prompt")
    mosaic("compact", "t")
    spawn = Call("spawn_agent", {"task_name": "helper", "message": "Help", "fork_turns": "all"})
    root = [spawn, Call("wait_agent", {}), Call("followup_task", {"target": "helper", "message": "More"})]
    root += [Call("wait_agent", {}), Say("root-answer")]
    helper = [Say("helper-answer", input_tokens=10_000_000)]

    def reply(request):
        script = root if request.headers["thread-id"] == model.requests[0].headers["thread-id"] else helper
        return script.pop(0) if script else Say("ok")

    model.otherwise = reply
    assert mosaic.ask("t", "Get help") == "root-answer"
    mosaic("stop", "t")
    assert sum(request.wants_summary for request in model.requests) == 2
    assert (mosaic.count("t"), mosaic("scan", mosaic.store("t") / "codex-sessions")["count"]) == ((1, None), 1)

    own, helpers = rollouts(store := shutil.copytree(mosaic.store("t"), mosaic.folder / "store"))
    header, rest = own.read_bytes().split(b"\n", 1)
    helpers.touch()
    mosaic("start", "u", "--store", store)
    assert (recalled(mosaic, model, "u", "root-answer"), mosaic.count("u")) == (["root-answer"], (1, None))

    rollouts(mosaic.store("t"))[0].write_bytes(header[:100] + rest)
    assert recalled(mosaic, model, "t", "root-answer") == ["root-answer"]
    assert mosaic.count("t") == (1, "store-incomplete")


def test_a_fork_and_a_revert_made_in_the_ui_count_nothing_twice_and_can_be_copied(mosaic, model, repo):
    words = ("first-prompt", "forked-prompt", "reverted-prompt", "last-prompt", "A scripted summary.")
    kept = [word for word in words if word != "reverted-prompt"]
    mosaic("start", "t", "--repo", repo, "-m", "first-prompt")
    mosaic("compact", "t")
    with Terminal(mosaic, "open", "t") as terminal:

        def say(prompt):
            model.script(Say(f"Heard {prompt[:4]}."))
            terminal.enter(prompt)
            terminal.sees(f"Heard {prompt[:4]}.")
            terminal.until(lambda: "to interrupt" not in terminal.text)

        CODEX.await_ui(terminal)
        terminal.sees("first-prompt")
        terminal.enter("/fork")
        terminal.sees("Use current Git worktree")
        terminal.type("\r")
        terminal.sees("forked from")
        say("forked-prompt")
        say("reverted-prompt")
        terminal.type("\x1b")
        terminal.sees("again to edit")
        terminal.type("\x1b")
        terminal.until(lambda: "again to edit" not in terminal.text)
        terminal.type("\r")
        terminal.until(lambda: len(rollouts(mosaic.store("t"))) == 3 and "Heard reve" not in terminal.text)
        terminal.type("\x15")
        say("last-prompt")
        terminal.enter(CODEX.ui_quit)
        assert terminal.ends() == 0
    assert (recalled(mosaic, model, "t", *words), mosaic.count("t")) == (kept, (1, None))

    mosaic("fork", "t", "u")
    assert (recalled(mosaic, model, "u", *words), mosaic.count("u")) == (kept, (1, None))
    assert not any(b"reverted-prompt" in path.read_bytes() for path in rollouts(mosaic.store("u")))
    rollouts(mosaic.store("u"))[0].unlink()
    assert "The earlier part of the transcript" in mosaic.refusal("fork", "u", "v", code="not-found")
    mosaic("undo", "t", "--to", 1)
    assert (recalled(mosaic, model, "t", *words), mosaic.count("t")) == (["first-prompt"], (0, None))
