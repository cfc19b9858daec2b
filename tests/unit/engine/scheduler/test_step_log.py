"""What keeping tool calls costs, whatever an agent reports."""

from adapters.protocol.reports import Text, ToolCall, ToolEnded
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
