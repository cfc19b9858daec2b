"""What one run of a harness does. The tests share a thread for each harness, and may run in any order."""

import json
import os
import threading
from collections import Counter
from pathlib import Path

import pytest

from fixtures.model_replies import Break, Call, Fail, Say, Stall, shell
from fixtures.model_server import ModelServer
from fixtures.model_troubles import ERROR_EVENT, SPEND_CAP, rate_limit
from tests.conformance.harnesses import HARNESSES, images_in, key_in
from tests.support.instance import KEY, Instance, alive, until
from tests.support.turns import PIXEL_BYTES

REPEAT_LIMIT = 3
# It is long enough for a harness to cut it and name a file with the rest. On a busy machine opencode loses the end of
# such output, so all its lines are alike. It stays under 100 KiB, past which opencode drops what it read first.
LONG_OUTPUT = shell("yes | head -n 40000")


@pytest.fixture(scope="module", params=HARNESSES, ids=lambda harness: harness.pin)
def shared(request, tmp_path_factory, fork):
    mosaic = Instance(tmp_path_factory.mktemp("warm"), fork)
    with ModelServer() as model:
        harness = request.param.install(mosaic, model)
        mosaic.configure(repeatLimit=REPEAT_LIMIT)
        try:
            mosaic("start", "t")
            yield mosaic, model, harness
        finally:
            mosaic.close()


@pytest.fixture
def mosaic(shared):
    """Whatever ran before in this worker, and however it ended, is ended and followed by a turn that is answered."""
    mosaic, model, _ = shared
    model.reset()
    with mosaic.client() as client:
        if client.thread("t")["state"] != "idle":
            client.interrupt("t")
            client.resume("t")
        assert client.ask("t", "hello")["text"] == "ok"
    processes = mosaic.processes("t")[:3]
    yield mosaic
    assert all(map(alive, processes))


@pytest.fixture
def model(shared, mosaic):
    shared[1].reset()
    return shared[1]


@pytest.fixture
def harness(shared):
    return shared[2]


@pytest.fixture
def workspace(mosaic):
    return Path(mosaic.thread("t")["workspace"])


def test_text_is_streamed_and_awkward_messages_arrive_whole(mosaic, model):
    before = len(mosaic.kinds("t"))
    model.script(Say("first-second", pause=(rest := threading.Event())))
    with mosaic.spawn("send", "t", "go on") as send:
        assert send.stdout.read(6) == "first-"
        rest.set()
        assert send.stdout.read() == "second\n"
    for text in ["/compact", "/help me", "--version", "-x", "@README.md", "a\u2028b", "!ls"]:
        assert mosaic("send", "t", text)["text"] == "ok"
        assert f"class REQUEST:\n\n{text}" in model.requests[-1].latest
    assert mosaic.kinds("t")[before:] == []


def test_an_image_is_shown_to_the_model_and_any_other_file_is_named(mosaic, model):
    (mosaic.cwd / "shot").write_bytes(PIXEL_BYTES)
    (mosaic.cwd / "notes.png").write_text("no picture")
    mosaic("send", "t", "Look", "--file", "shot", "--file", "notes.png")
    assert images_in(model.requests[-1]) == 1
    assert "/notes.png" in model.requests[-1].latest


def test_the_provider_gets_the_key_and_the_sandbox_cannot_find_it(mosaic, model, workspace):
    model.otherwise = lambda _: Fail(401, f"The key {KEY} is not valid")
    assert "[the key] is not valid" in mosaic.failure("t", "hello")
    model.otherwise = lambda _: Say("ok")
    everything = (
        "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -rah '' /mosaic/home /mosaic/store /etc/passwd;"
        "find /tmp -xdev -type f -exec cat {} +"  # A checkout under /tmp has its harnesses mounted there.
    )
    model.script(shell(f"({everything}) > found 2>&1"))
    mosaic.ask("t", "look around")
    found = (workspace / "found").read_bytes()
    (workspace / "found").unlink()
    assert [text.encode() in found for text in ("mosaic-placeholder-key", KEY)] == [True, False]
    assert set(map(key_in, model.requests)) == {KEY}
    assert not any(KEY in " ".join(process.cmdline()) for process in mosaic.processes("t"))


def test_tool_calls_are_kept_within_their_size(mosaic, harness, model):
    model.script(shell("echo one\necho two"), shell("echo broken; exit 3"), shell(f"seq 1500 # {'x' * 5000}"))
    mosaic.ask("t", "go")
    request, fine, broken, long, result = mosaic("log", "t", "--tools")[-5:]
    assert [request, result] == mosaic("log", "t")[-2:]
    turn = mosaic("turns", "t")[-1]["turn"]
    assert [(call["turn"], call["message"], call["name"].lower(), call["state"]) for call in (fine, broken, long)] == [
        (turn, request["id"], harness.shell, state) for state in ("ok", "failed", "ok")
    ]
    assert (json.loads(fine["input"])["command"], fine["output"].strip()) == ("echo one\necho two", "one\ntwo")
    assert "broken" in broken["output"]
    assert (len(long["input"]), len(long["output"]), long["output"].split()[-1]) == (4000, 2000, "1500")
    assert "    > echo one\n    > echo two\n    | one\n    | two\n" in mosaic.run("log", "t", "--tools").stdout


def steps_of_last_turn(mosaic):
    turn = mosaic("turns", "t")[-1]["turn"]
    return [row.get("text", "a call") for row in mosaic("log", "t", "--tools") if row.get("turn") == turn]


def test_what_is_said_before_a_call_is_kept_in_its_place(mosaic, model):
    warning = "WARNING: the migration drops a table"
    model.script(shell("echo one", warning), shell("echo two"), shell("echo three", "Once more."), Say("Done."))
    assert mosaic.run("send", "t", "go").stdout == f"{warning}\nOnce more.\nDone.\n"
    assert steps_of_last_turn(mosaic) == [warning, "a call", "a call", "Once more.", "a call"]
    assert mosaic.log("t")[-1]["text"] == "Done."


def test_a_turn_that_asks_keeps_its_text(mosaic, model):
    model.script(Call("ask", {"question": "Which one?"}, text="There are two ways."), Say("I wait."), Say("Done."))
    message = mosaic.post("t", "go")
    until(lambda: mosaic.outcomes("t")[-1] == "asked")
    assert steps_of_last_turn(mosaic) == ["There are two ways.", "a call", "I wait."]
    mosaic("answer", "t", "The first")
    assert mosaic("wait", message)["text"] == "Done."


def test_a_turn_that_is_interrupted_keeps_its_text(mosaic, model):
    model.script(Say("So far, good:so", pause=(rest := threading.Event())))
    with mosaic.spawn("send", "t", "go") as send:
        assert send.stdout.read(7) == "So far,"
        mosaic("interrupt", "t")
        rest.set()
        send.communicate()
    assert steps_of_last_turn(mosaic) == ["So far,"]


def test_only_the_same_call_with_the_same_result_is_a_loop(mosaic, harness, model, workspace):
    model.script(*[shell("echo hi")] * (REPEAT_LIMIT - 1), shell("echo  hi"))
    model.script(*[shell("echo x >> log; cat log")] * REPEAT_LIMIT)
    assert mosaic.ask("t", "go") == "ok"
    read = harness.read(str(workspace / "log"))
    calls = (shell("echo hi"), shell("echo no; false"), LONG_OUTPUT, read, harness.failing_call)
    for number, call in enumerate(calls):
        model.reset()
        model.otherwise = repeating(call, prompt := f"Round {number} of the loops")
        assert mosaic("send", "t", prompt, status=1)["outcome"] == "looping"
        assert len(model.requests) >= REPEAT_LIMIT


def repeating(call, prompt):
    """The request after a loop's last call can reach the server once the next round has begun. It gets no call."""
    calls = iter([call] * REPEAT_LIMIT)
    return lambda request: next(calls, Stall()) if prompt in request.text else Stall()


def test_an_interrupt_ends_the_turn_and_its_command_and_keeps_the_harness(mosaic, model, workspace):
    def interrupt(message):
        assert mosaic("interrupt", "t")["state"] == "idle"
        assert mosaic("wait", message, status=1)["text"] == "The turn failed: interrupted"

    model.script(stall := Stall(), shell("sleep 617; true"))
    message = mosaic.post("t", "think hard")
    assert stall.reached.wait(60)
    interrupt(message)

    def sleeps():
        return mosaic.run("exec", "t", "--", "sh", "-c", "pgrep -f '^sleep 617'; true").stdout

    message = mosaic.post("t", "work hard")
    until(sleeps)
    interrupt(message)
    until(lambda: not sleeps())
    assert mosaic.ask("t", "again") == "ok"


def test_a_short_limit_is_waited_out_and_a_broken_answer_is_asked_for_again(mosaic, harness, model):
    model.script(rate_limit(1), broken := Break(3, ERROR_EVENT, pause=threading.Event()), Say("The whole answer."))
    with mosaic.spawn("send", "t", "go") as send:
        assert send.stdout.read(4) == "half"
        broken.pause.set()
        rest, notes = send.communicate()
    result = mosaic("log", "t")[-1]
    assert rest.endswith("The whole answer.\n") and rest.count("whole") == 1
    assert (steps_of_last_turn(mosaic), "broke off" in notes) == ([], not harness.keeps_broken_text)
    answer = "half an" * harness.keeps_broken_text + "The whole answer."
    assert (result["text"], model.requests[0].body) == (answer, model.requests[1].body)
    # Only Anthropic's API names the input at the start of an answer. With the others it is estimated from the request.
    usage, is_named = result["usage"], "/messages" in model.requests[0].path
    assert (usage["estimated"], usage["input"] == 200, usage["input"] >= 200) == (True, is_named, True)


def test_a_turn_is_not_parked_while_a_tool_runs(mosaic, harness, model):
    mosaic.ask("t", "hello")
    path = model.requests[-1].path.partition("?")[0].replace("/v1/responses", "/responses")
    curl = shell(f"curl -s -o /dev/null -d '{{}}' http://127.0.0.1:28080{path}")
    model.script(curl, rate_limit(3600), Say("For the tool."), Say("Finished."))
    message = mosaic.post("t", "go")
    until(lambda: mosaic.thread("t")["waiting"])
    assert mosaic("resume", "t")["state"] == "busy"
    assert (mosaic("wait", message)["text"], mosaic.outcomes("t")[-2:]) == ("Finished.", ["answered"] * 2)


def test_a_spend_cap_is_not_retried_and_the_turn_can_be_resumed(mosaic, model, workspace):
    model.script(shell("echo ran >> steps"), SPEND_CAP, Say("Finished."))
    result = mosaic("send", "t", "go", status=1)
    assert (result["outcome"], SPEND_CAP.message in result["text"], len(model.requests)) == ("limited", True, 2)
    mosaic("resume", "--failed")
    until(lambda: mosaic.log("t")[-1]["text"] == "Finished.")
    assert (workspace / "steps").read_text() == "ran\n"


@pytest.mark.parametrize("status", [400, 401])
def test_an_error_that_waiting_cannot_mend_fails_the_turn_with_its_cause(mosaic, harness, model, status):
    model.otherwise = lambda _: Fail(status, "the provider said no")
    *_, last = mosaic.run("send", "t", "hello", status=1).stderr.splitlines()
    assert (last.startswith("The turn failed: "), "the provider said no" in last) == (True, True)
    assert (str(status) in last, "{" in last) == (harness.names_status, False)
    # After a 400, Claude Code asks again twice with fewer beta features.
    sent = Counter(request.headers.get("anthropic-beta") for request in model.requests)
    assert max(sent.values()) <= (harness.attempts_after_401 if status == 401 else 2)
    model.otherwise = lambda _: Say("better")
    assert mosaic.ask("t", "again") == "better"


def test_doctor_finds_the_machine_healthy(mosaic, harness):
    report = mosaic("doctor")
    found = {check["name"]: check for check in report["checks"]}
    assert (report["ok"], {check["status"] for name, check in found.items() if name != "disk"}) == (True, {"ok"})
    program = mosaic.config["harnesses"][harness.name]["command"][-1]
    assert os.path.realpath(program) in found[f"harness {harness.name}"]["detail"]
    assert KEY not in str(found)
