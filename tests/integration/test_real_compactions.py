"""The count against the real harnesses' own word."""

import json
import shutil
from pathlib import Path

from fixtures.model_replies import Fail, Say
from tests.instance import kill

# Pi compacts when the usage nears the window. With this model, Claude Code waits for the provider to object.
FULL_CONTEXT = {
    "pi": Say("ok", input_tokens=10_000_000),
    "claude": Fail(400, "prompt is too long: 210000 tokens > 200000 maximum"),
}
# Runs the harness with a copy of its stdout kept, and still as the runner's own child.
RECORDED = ["bash", "-c", 'exec "$@" > >(exec tee -a ~/stream)', "recorded"]
TALK = "Some words to fill the context. " * 20


def completions(mosaic, thread):
    lines = (Path(mosaic.thread(thread)["workspace"]).parent / "home/stream").read_bytes().splitlines()
    return sum(
        bool(event["type"] == "compaction_end" and event.get("result")) or event.get("subtype") == "compact_boundary"
        for event in map(json.loads, lines)
    )


def test_the_count_equals_the_completions_in_the_harnesss_own_stream(mosaic, harness, model):
    command = [*RECORDED, *mosaic.config["harnesses"][harness]["command"]]
    settings = {"compaction": {"keepRecentTokens": 10}} if harness == "pi" else {}
    mosaic.configure(harnesses={harness: {"command": command, "settings": settings}})

    def talk():
        for _ in range(3):
            assert mosaic.ask("t", TALK) == "ok"

    mosaic("start", "t")
    talk()
    assert mosaic.count("t") == (0, None)
    assert mosaic("compact", "t")["compactions"]["count"] == 1

    talk()
    working, model.summary = model.summary, Fail(400, "no summary today")
    assert "no summary today" in mosaic.refusal("compact", "t", code="compaction-failed")
    model.summary = working
    assert mosaic.count("t") == (1, None)

    mosaic("stop", "t")
    talk()
    model.script(FULL_CONTEXT[harness])
    talk()
    assert mosaic.count("t") == (2, None)

    mosaic("shutdown")
    talk()
    mosaic("compact", "t")
    kill(mosaic.supervisor())
    talk()
    assert "A scripted summary." in model.requests[-1].text
    mosaic("stop", "t")
    assert mosaic.count("t") == (completions(mosaic, "t"), None) == (3, None)
    assert mosaic("scan", mosaic.store("t"))["count"] == 3


def test_an_adopted_store_is_remembered_in_another_workspace_and_a_cleared_one_is_not(
    mosaic, harness, model, workspace
):
    mosaic("start", "first", "--workspace", workspace, "-m", "The password is swordfish")
    mosaic("stop", "first")
    store = shutil.copytree(mosaic.store("first"), mosaic.folder / "store")
    done = mosaic.run("start", "second", "--store", store, "-m", "What is it?")
    assert (done.stdout, done.stderr) == ("ok\n", "")
    mosaic("stop", "second")
    mosaic.ask("second", "Once more?")
    assert [text in model.requests[-1].text for text in ("swordfish", "What is it?")] == [True, True]
    assert mosaic.count("second") == (0, None)
    mosaic("clear", "second")
    mosaic.ask("second", "And now?")
    assert "swordfish" not in model.requests[-1].text
