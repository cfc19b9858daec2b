"""What the drivers make of the pinned harnesses' tool calls, cut answers and provider errors."""

import json
import subprocess
import sys

import pytest

from adapters import registry
from adapters.protocol.lines import encode
from adapters.protocol.reports import Finished, ToolCall, ToolEnded
from fixtures.model_replies import Call, Say, shell
from tests.support.instance import until

only_claude = pytest.mark.parametrize("harness", ["claude"], indirect=True)


def record(mosaic, harness):
    """Has the harness's output copied to a file, since the supervisor shows only some of the reports."""
    command = mosaic.config["harnesses"][harness]["command"]
    mosaic.configure(harnesses={harness: {"command": ["/bin/sh", "-c", '"$0" "$@" | tee ~/output', *command]}})


def reports(mosaic, harness, *kinds, turns=1):
    """The reports of these kinds that a driver makes of the recorded turns."""
    (output,) = mosaic.root.glob("threads/*/home/output")

    def replay():
        driver, steps = registry.load(harness).driver(), []
        (asked,) = driver.prompt("")
        for line in output.read_text().split("\n")[:-1]:
            steps += driver.receive(json.loads(line) | {"user_message_uuids": [asked.get("uuid")]})
            if steps and isinstance(steps[-1], Finished):
                (asked,) = driver.prompt("")
        return sum(isinstance(step, Finished) for step in steps) == turns and steps

    return [step for step in until(replay) if isinstance(step, kinds)]


@only_claude
def test_each_call_ends_and_only_the_same_call_with_the_same_result_has_the_same_digest(
    mosaic, harness, model, workspace
):
    (workspace / "file").write_text("text\n")
    read = Call("read", {"file_path": str(workspace / "file")})
    repeated = [shell("echo hi"), shell("echo no; false"), shell("seq 30000"), read, Call("list_threads", {})]
    different = [shell("echo  hi"), *[shell("echo x >> log; cat log")] * 2]
    model.script(*(call for call in repeated for _ in range(12)), *different)
    mosaic.configure(repeatLimit=0)
    record(mosaic, harness)
    assert mosaic("start", "t", "--workspace", workspace, "-m", "go")["text"] == "ok"

    heard = reports(mosaic, harness, ToolCall, ToolEnded)
    assert [type(report) for report in heard] == [ToolCall, ToolEnded] * 63
    assert [report.call for report in heard[::2]] == [report.call for report in heard[1::2]]
    digests = [report.digest for report in heard[1::2]]
    assert [digests.count(digest) for digest in dict.fromkeys(digests)] == [12] * 5 + [1] * 3


def test_the_stub_ends_each_call_even_one_that_fails(tmp_path):
    request = "Message 1 from you, sent now, class REQUEST:\n\nSH echo a\nSH echo a\nSH echo b\nTOOL any {broken"
    program = [sys.executable, "-c", "from adapters.programs.stub_agent import main; main()", tmp_path / "transcript"]
    driver, heard = registry.load("stub").driver(), []
    with subprocess.Popen(program, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as stub:
        stub.stdin.write(encode(next(driver.prompt(request))))
        while not heard or not isinstance(heard[-1], Finished):
            heard += driver.receive(json.loads(stub.stdout.readline()))
    calls, ends = ([report for report in heard if isinstance(report, kind)] for kind in (ToolCall, ToolEnded))
    assert [call.call for call in calls] == [end.call for end in ends]
    assert [end.digest == ends[0].digest for end in ends] == [True, True, False, False]


@only_claude
def test_a_subagent_is_one_call(mosaic, harness, model):
    task = {"description": "Look", "prompt": "Look around", "run_in_background": False}
    model.script(Call("agent", task), shell("echo inner"), Say("Seen."), Say("Done."))
    record(mosaic, harness)
    assert mosaic("start", "t", "-m", "go")["text"] == "Done."
    call, ended = reports(mosaic, harness, ToolCall, ToolEnded)
    assert (call.name, call.call) == ("Agent", ended.call)


@pytest.mark.parametrize(
    ("harness", "name"),
    [
        ("pi-1.10.0", "anthropic/claude-sonnet-5"),
        ("pi-1.10.0", "local/small"),
        ("pi-1.10.0", "openai/gpt-5.5"),
        ("pi-0.85.1", "openai/gpt-5.5"),
    ],
    indirect=["harness"],
)
def test_pi_fails_with_the_partial_answer_when_the_output_limit_cuts_it(mosaic, harness, model, name):
    model.otherwise = lambda _: Say("The first half", cut_short=True)
    record(mosaic, harness)
    result = mosaic("start", "t", "--model", name, "-m", "go", status=1)
    assert (result["ok"], "The first half" in result["text"]) == (False, True)
    assert reports(mosaic, harness, Finished) == [Finished(False, "The first half", truncated=True)]


@only_claude
def test_claudes_answer_holds_every_piece_since_its_last_tool_call(mosaic, harness, model):
    model.script(Say("Let me see", cut_short=True), shell("true"))
    model.script(Say("one ", cut_short=True), Say("two", cut_short=True), Say(" three"))
    assert mosaic("start", "t", "-m", "go")["text"] == "one two three"
    assert mosaic.ask("t", "again") == "ok"


@only_claude
def test_when_claude_gives_up_on_a_cut_answer_it_is_truncated_with_every_piece(mosaic, harness, model):
    model.otherwise = lambda _: Say(f"{len(model.requests)} ", cut_short=True)
    record(mosaic, harness)
    result = mosaic("start", "t", "-m", "go", status=1)
    assert (result["ok"], "1 2 3 4" in result["text"]) == (False, True)
    assert reports(mosaic, harness, Finished) == [Finished(False, "1 2 3 4 ", truncated=True)]
