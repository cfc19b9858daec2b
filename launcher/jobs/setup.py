"""A project's `setup`: run in a new clone's sandbox before its first turn, until it has once succeeded."""

import codecs
import shlex
from functools import partial

from launcher.contract.events import EventKind
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.jobs import Job, Jobs
from launcher.records import Records
from launcher.records.feed import Output
from launcher.runs.run import Run
from launcher.runs.sandbox_command import Tail, run_command


async def set_up(jobs: Jobs, records: Records, run: Run) -> str | None:
    """Returns why the set-up failed, with the end of its log. If the run ends first, the next run tries again."""
    thread, command, seconds = run.thread, run.plan.setup, run.plan.turn_seconds
    log, decoder = Tail(8000), codecs.getincrementaldecoder("utf-8")("replace")

    def output(data: bytes) -> None:
        log(data)
        records.feed.stream(Output(thread.id, "progress", {"text": decoder.decode(data)}))

    if not (run.link and command):
        if not run.ending:
            records.threads.mark_set_up(thread)
        return None
    job = Job(("setup", thread.id), seconds, Refusal(Code.SETUP_FAILED, f"took over {seconds:g} s (turnSeconds)"))
    try:
        with run.in_use():
            work = partial(run_command, run.link, ["/bin/sh", "-c", command], output, output)
            status = await jobs.run(job, work, owner=thread.id)
        problem = f"exited with status {status}" if status else None
    except Refusal as refusal:
        problem = refusal.message if refusal is job.too_slow else "was cut off"
    finally:
        records.feed.end_stream(thread.id)
    if run.ending or run.end_if_over_limit():
        return None
    with records.transaction():
        records.events.add(thread, run.id, EventKind.SETUP, ok=not problem, log=str(log))
        if not problem:
            records.threads.mark_set_up(thread)
    return problem and f"its set-up `{command}` {problem}.{_about_denials(run)} Its log ends:\n{log}"


def _about_denials(run: Run) -> str:
    """Package managers seldom show why a proxy refused them."""
    first = list(run.denied.items())[:5]
    if not first:
        return ""
    hosts = ", ".join(
        str(asked) if asked.host == needed.host else f"{asked} (its address {needed.host} is not public)"
        for asked, needed in first
    )
    flags = " ".join(dict.fromkeys(f"--allow-host {shlex.quote(str(needed))}" for _, needed in first))
    return f" It was denied {hosts}. To allow that, run `mosaic init {flags}` in the repository."
