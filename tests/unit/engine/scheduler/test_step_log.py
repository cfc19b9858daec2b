"""Which steps of a turn are kept, and what that costs whatever an agent reports."""

import pytest
import trio

from adapters.protocol.reports import Finished, Text, TextEnded, TextWithdrawn, ToolCall, ToolEnded
from launcher.engine.runs.turn import step_log
from launcher.engine.runs.turn.step_log import PASSAGE_SECONDS
from launcher.records import steps


async def busy_harness(world, thread):
    await world.scheduler.send(thread, "hang")
    await world.scheduler.machine(thread).changed.until(lambda: world.state(thread) == "busy")
    return world.running[thread.name].harness


async def test_forged_calls_are_cut_and_pruned_and_share_the_commit_of_the_result(world, monkeypatch):
    monkeypatch.setattr(steps, "KEPT_CALLS", 3)
    thread, commits = world.add("t"), []
    for count in (0, 5):
        harness, statements = await busy_harness(world, thread), []
        world.records.database._connection.set_trace_callback(statements.append)
        for number in range(count):
            harness.hear(ToolCall(f"tool{number}", "s" * 9999, str(number), "i" * 9999))
            harness.hear(ToolEnded(str(number), str(number), False, "o" * 9999))
        await world.scheduler.interrupt(thread)
        commits.append(statements.count("COMMIT"))
    assert commits == [1, 1]
    kept = world.records.steps.of(thread, 0, with_text=True)
    assert [(call["name"], *(len(call[key]) for key in ("summary", "input", "output"))) for call in kept] == [
        (f"tool{number}", 200, 4000, 2000) for number in (2, 3, 4)
    ]


async def test_a_late_watcher_gets_the_first_call_of_a_talkative_turn(world):
    harness = await busy_harness(world, thread := world.add("t"))
    harness.hear(ToolCall("first", "", "1"))
    for _ in range(20_000):
        harness.hear(Text("word "))
    with world.records.feed.watch(thread.id) as watcher:
        first, *rest = watcher.take()
    assert (first.params["name"], "".join(piece.params["text"] for piece in rest)) == ("first", "word " * 20_000)


def texts(world, thread):
    return [step.get("text", "a call") for step in world.records.steps.of(thread, 0, with_text=True)]


async def test_a_passage_that_is_withdrawn_goes_even_if_it_was_written(world, autojump_clock):
    harness = await busy_harness(world, thread := world.add("t"))
    for report in (Text("Kept."), TextEnded(), TextWithdrawn(), Text("half an")):
        harness.hear(report)
    await trio.sleep(PASSAGE_SECONDS)
    harness.steps.settle()
    assert texts(world, thread) == ["Kept.", "half an"]
    for report in (ToolCall("retry", "the provider failed"), TextWithdrawn(), Text("A whole one.")):
        harness.hear(report)
    await world.scheduler.stop(thread)
    assert texts(world, thread) == ["Kept.", "A whole one."]


@pytest.mark.parametrize(
    ("answer", "left"),
    [("Two.", ["One.", "a call"]), ("One.\n\nTwo.\n", ["a call"]), ("Other.", ["One.", "a call", "Two."])],
)
async def test_what_the_answer_ends_with_is_not_kept_twice(world, answer, left):
    harness = await busy_harness(world, thread := world.add("t"))
    for report in (Text("One."), ToolCall("sh", "", "1"), Text("Tw"), Text("o."), Finished(True, answer)):
        harness.hear(report)
    await world.scheduler.machine(thread).changed.until(lambda: world.state(thread) == "idle")
    assert texts(world, thread) == left


async def test_a_flood_of_passages_is_cut_off_and_pushes_out_no_earlier_one(world, monkeypatch):
    monkeypatch.setattr(step_log, "_MOST_PASSAGES", 3)
    monkeypatch.setattr(steps, "KEPT_CALLS", 1)
    harness = await busy_harness(world, thread := world.add("t"))
    for number in range(10):
        harness.hear(Text(str(number)))
        harness.hear(ToolCall("sh", "", str(number)))
    await world.scheduler.interrupt(thread)
    assert texts(world, thread) == ["0", "1", "2", "a call"]
