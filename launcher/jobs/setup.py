"""A project's `setup`: run in a new clone's sandbox before its first turn, until it has once succeeded."""

import codecs

import trio

from launcher.contract.refusal import Refusal
from launcher.records import Records
from launcher.records.feed import Notice
from launcher.runs.run import Run
from launcher.runs.sandbox_command import Tail, run_command


async def set_up(records: Records, run: Run) -> str | None:
    """Returns why it failed, with the end of its log. If the run ends first, the next one tries again."""
    thread, command, log = run.thread, run.launch.setup, Tail(8000)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def output(data: bytes) -> None:
        log(data)
        records.feed.publish_in_turn(Notice(thread.id, "progress", {"text": decoder.decode(data)}))

    if command and run.link:
        problem = f"took over {run.launch.turn_seconds:g} s (turnSeconds)"
        try:
            with trio.move_on_after(run.launch.turn_seconds), run.visit():
                status = await run_command(run.link, ["/bin/sh", "-c", command], output, output)
                problem = f"exited with status {status}" if status else ""
        except* Refusal:
            problem = "was cut off"
        finally:
            records.feed.end_turn(thread.id)
        if run.ending or run.end_if_over_limit():
            return None
        records.events.add(thread, run.id, "setup", ok=not problem, log=str(log))
        if problem:
            return f"its set-up `{command}` {problem}. Its log ends:\n{log}"
    records.threads.mark_set_up(thread)
    records.feed.publish(Notice(thread.id, "set-up", {}))
    return None
