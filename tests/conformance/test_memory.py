"""What a harness remembers from one run to the next, judged by what the model is sent."""

import json
import shutil
import threading
from pathlib import Path

import pytest

from adapters.capabilities import Capability
from fixtures.model_replies import Call, Fail, Say, shell
from tests.conformance.harnesses import each_harness, effort_in
from tests.support.instance import commit, kill, until
from tests.support.turns import asked

# Runs the harness with a copy of its stdout kept, and still as the runner's own child.
RECORDED = ["bash", "-c", 'exec "$@" > >(exec tee -a ~/stream)', "recorded"]
TALK = "Some words to fill the context. " * 20


def transcripts(mosaic):
    return [path for path in mosaic.store("t").glob("*/**/*") if path.is_file()]


@each_harness(older_too=True)
def test_it_works_in_a_repository_and_remembers_across_a_kill(mosaic, harness, model, repo):
    """The core of the suite: the handshake, the prompts, a tool of its own and one of Mosaic's, memory and spend."""
    commit(repo, "AGENTS.md", "Always answer in haiku.\n")
    mosaic.configure(sandbox={"limits": {"cgroups": False, "memoryMiB": 1024}})
    mosaic("task", "add", "T-1", "Fix the login form")
    workspace = Path(mosaic("start", "t", "--repo", repo, "--role", "pm")["workspace"])
    assert (model.requests, mosaic("turns", "t")) == ([], [])
    assert not (harness.can(Capability.COUNT) and transcripts(mosaic))

    model.script(shell("echo fixed > fix.txt; ulimit -u"), Say("It is fixed."))
    done = mosaic.run("send", "t", "Fix the failing test")
    assert (done.stdout, "echo fixed > fix.txt" in done.stderr) == ("It is fixed.\n", True)
    assert ((workspace / "fix.txt").read_text(), "2048" in model.requests[-1].latest) == ("fixed\n", True)
    prompts = ["Always answer in haiku.", "Working under Mosaic", "You are the project manager", "- T-1: Fix the login"]
    assert [model.requests[0].text.count(text) for text in prompts] == [1] * 4
    usage = mosaic("log", "t")[-1]["usage"]
    assert usage | {"cost": 0} == {"input": 200, "output": 10, "cacheRead": 0, "cacheWrite": 0, "cost": 0}

    model.script(Call("ask", {"question": "Which colour?", "options": ["red", "blue"]}), Say("Asked."), Say("Painted."))
    message = mosaic.post("t", "Paint the shed")
    assert asked(mosaic, "t")[0]["options"] == ["red", "blue"]
    assert "End your turn now" in model.requests[-1].latest
    kill(mosaic.supervisor())
    mosaic("answer", "t", "Green, please")
    assert mosaic("wait", message)["text"] == "Painted."
    assert "The answer from human: Green, please" in model.requests[-1].latest
    assert model.requests[-1].text.count("Paint the shed") == 1

    said = ["Fix the failing test", "It is fixed.", "Painted.", "A follow-up"]
    result = mosaic("send", "t", said[-1])
    assert (result["text"], result["usage"]["cost"]) == ("ok", pytest.approx(usage["cost"] / 2))
    assert [text for text in said if text not in model.requests[-1].text] == []
    thread = mosaic.thread("t")
    assert (thread["usage"]["input"], len(model.requests), thread["context"]["tokens"]) == (600, 6, harness.context)
    assert {turn["kind"] for turn in mosaic("turns", "t")} == {"message"}
    assert mosaic.events("t", "spawn")[0]["version"] == harness.version
    if harness.can(Capability.COUNT):
        assert mosaic.count("t") == (0, None)
        assert any(b"Fix the failing test" in path.read_bytes() for path in transcripts(mosaic))


@each_harness()
def test_the_memory_outlasts_a_change_of_model_and_gives_way_to_the_note_of_a_handoff(
    mosaic, harness, model, workspace
):
    def options(effort):
        return ["--effort", effort] if effort else []

    low, medium = ("low", "medium") if harness.can(Capability.EFFORT) else (None, None)
    model.script(shell("touch began; until [ -e go ]; do sleep 0.05; done"))
    mosaic("start", "t", "--workspace", workspace, *options(low), "-m", "The word is quince", "--no-wait")
    until((workspace / "began").exists, seconds=60)
    queued = mosaic.post("t", "second")
    changed = mosaic("set", "t", "--model", harness.other_model, *options(medium))
    assert (changed["model"], changed["effort"], changed["state"]) == (harness.other_model, medium, "busy")
    (workspace / "go").touch()
    assert mosaic("wait", queued)["ok"]
    models = [f"{harness.provider}/{request.body['model']}" for request in model.requests]
    assert models == [harness.model, harness.model, harness.other_model]
    assert not low or [*map(effort_in, model.requests)] == [low, low, medium]
    assert "quince" in model.requests[-1].text
    assert [event["reason"] for event in mosaic.events("t", "exit")] == ["model-change"]

    model.script(Say("Next: paint the shed."))
    mosaic("clear", "t", "--handoff")
    assert "quince" in model.requests[-1].text
    mosaic.ask("t", "first")
    mosaic.ask("t", "second")
    sent = model.requests[-1].text
    assert (sent.count("> Next: paint the shed."), "quince" in sent) == (1, False)


@each_harness(Capability.COUNT, Capability.COMPACT, older_too=True)
def test_the_count_equals_the_completions_in_the_harnesss_own_stream(mosaic, harness, model):
    command = [*RECORDED, *mosaic.config["harnesses"][harness.name]["command"]]
    mosaic.configure(harnesses={harness.name: {"command": command}})

    def talk():
        with mosaic.client() as client:
            assert [client.ask("t", TALK)["text"] for _ in range(3)] == ["ok"] * 3

    mosaic("start", "t")
    talk()
    assert mosaic.count("t") == (0, None)
    assert mosaic("compact", "t")["compactions"]["count"] == 1
    summaries = sum(request.wants_summary for request in model.requests)
    assert mosaic("turns", "t")[3]["usage"]["input"] == 100 * summaries > 0
    assert mosaic.thread("t")["usage"]["input"] == 100 * len(model.requests)

    talk()
    working, model.summary = model.summary, Fail(400, "no summary today")
    assert "no summary today" in mosaic.refusal("compact", "t", code="compaction-failed")
    model.summary = working
    assert mosaic.count("t") == (1, None)

    mosaic("shutdown")
    mosaic.ask("t", TALK)
    talk()
    model.script(harness.full_context)
    talk()
    assert mosaic.count("t") == (2, None)

    mosaic("compact", "t")
    kill(mosaic.supervisor())
    mosaic.ask("t", TALK)
    assert "A scripted summary." in model.requests[-1].text
    mosaic("stop", "t")
    lines = (Path(mosaic.thread("t")["workspace"]).parent / "home/stream").read_bytes().splitlines()
    assert mosaic.count("t") == (sum(harness.is_compaction(json.loads(line)) for line in lines), None) == (3, None)
    assert mosaic("scan", mosaic.store("t"))["count"] == 3


@each_harness(Capability.COUNT)
def test_an_adopted_store_is_remembered_in_another_workspace(mosaic, harness, model, workspace):
    mosaic("start", "first", "--workspace", workspace, "-m", "The password is swordfish")
    mosaic("stop", "first")
    store = shutil.copytree(mosaic.store("first"), mosaic.folder / "store")
    done = mosaic.run("start", "second", "--store", store, "-m", "What is it?")
    assert (done.stdout, done.stderr) == ("ok\n", "")
    mosaic("stop", "second")
    mosaic.ask("second", "Once more?")
    assert [text in model.requests[-1].text for text in ("swordfish", "What is it?")] == [True, True]
    assert mosaic.count("second") == (0, None)


@each_harness(Capability.REWIND, Capability.COMPACT)
def test_the_model_is_sent_only_what_came_before_the_undone_turn(mosaic, harness, model, repo):
    def sent(thread, *words):
        mosaic.ask(thread, "What now?")
        return [word for word in words if word in model.requests[-1].text]

    mosaic("start", "t", "--repo", repo)
    model.script(Say("an answer about apples"))
    with mosaic.client() as client:
        client.send("t", "first-prompt " * 50)
        client.wait(client.send("t", "second-prompt " * 50))
    mosaic("undo", "t")
    words = ("first-prompt", "apples", "second-prompt", "A scripted summary.")
    assert sent("t", *words) == ["first-prompt", "apples"]

    mosaic.ask("t", "second-prompt " * 50)
    mosaic("compact", "t")
    mosaic("fork", "t", "u")
    assert ("A scripted summary." in sent("u", *words), mosaic.count("u")) == (True, (1, None))
    mosaic("undo", "t", "--to", 1)
    assert (sent("t", *words), mosaic.count("t")) == (["first-prompt", "apples"], (0, None))


@each_harness(Capability.COUNT)
def test_a_torn_transcript_loses_no_conversation(mosaic, disk, harness, model):
    model.script(Say("Answer from before"))
    mosaic("start", "t", "-m", "Question from before")
    transcript = until(lambda: next((path for path in mosaic.store("t").glob("*/**/*.jsonl")), None))
    until(lambda: b"Answer from before" in transcript.read_bytes())
    model.script(Say("long " * 4000, pause=(full := threading.Event())))
    asked, message = len(model.requests), mosaic.post("t", "Go on")
    until(lambda: len(model.requests) > asked and b"Go on" in transcript.read_bytes())
    disk.fill()
    full.set()
    until(lambda: not transcript.read_bytes().endswith(b"\n"))
    until(lambda: mosaic.thread("t")["state"] != "busy")
    disk.make_room()
    mosaic.spawn("wait", message).communicate()
    model.script(Say("Answer from after"))
    assert mosaic.ask("t", "Question from after") == "Answer from after"
    mosaic("shutdown")

    assert mosaic.ask("t", "What do you remember?") == "ok"
    said = [f"{what} from {when}" for what in ("Question", "Answer") for when in ("before", "after")]
    assert [text for text in said if text not in model.requests[-1].text] == []
    assert mosaic.count("t") == (None, "store-incomplete")
    (original,) = (mosaic.store("t") / "damaged").iterdir()
    assert b"long long" in original.read_bytes()
