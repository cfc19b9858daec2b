"""A new clone's set-up: the project's `prepare`, then its `setup` in the clone's own sandbox.

It comes before the first turn, until it has once succeeded.
"""

from contextlib import suppress
from functools import partial

from launcher.config.settings import Project
from launcher.contract.events import EventKind
from launcher.contract.refusal import NotFound, Refusal, SetupFailed, StorageError
from launcher.engine.clones.prepare import Preparations
from launcher.engine.jobs import Job, Jobs
from launcher.engine.runs.egress import about_denials, record_denial
from launcher.engine.runs.job_log import JobLog
from launcher.engine.runs.link import Link
from launcher.engine.runs.run import Run
from launcher.engine.runs.sandbox_command import run_command
from launcher.records import Records
from launcher.records.feed import Output


async def set_up(
    jobs: Jobs, records: Records, preparations: Preparations | None, project: Project, run: Run
) -> SetupFailed | None:
    """Returns why the set-up failed. If the run ends first, the next run tries again."""
    thread, command, seconds, log = run.thread, run.plan.setup, run.plan.turn_seconds, JobLog(8000)
    if not (run.link and (command or project.prepare)):
        if not run.ending:
            records.threads.mark_set_up(thread)
        return None
    subject = f"its set-up `{command}`" if command and not project.prepare else "its set-up"

    async def work(link: Link) -> str | None:
        if preparations:
            hosts = records.threads.get(thread.id).hosts
            prepared = await preparations.give(thread.project, project, hosts, thread.folder, log)
            for asked, needed in prepared.denied.items():
                with suppress(StorageError, NotFound):
                    record_denial(records, thread, None, asked, needed)
            if prepared.problem:
                run.denied |= prepared.denied
                return f"{subject} failed. {prepared.problem}"
        if command and (status := await run_command(link, ["/bin/sh", "-c", command], log, log)):
            return f"its set-up `{command}` exited with status {status}."
        return None

    def show(text: str) -> None:
        records.feed.stream(Output(thread.id, "progress", {"text": text}))

    job = Job(("setup", thread.id), seconds, SetupFailed(f"took over {seconds:g} s (turnSeconds)"))
    try:
        with run.in_use(), log.shown_to(show):
            problem = await jobs.run(job, partial(work, run.link), owner=thread.id)
    except Refusal as refusal:
        problem = f"{subject} {refusal.message}." if refusal is job.too_slow else f"{subject} was cut off. {refusal}"
    finally:
        records.feed.end_stream(thread.id)
    if run.ending or run.end_if_over_limit():
        return None
    with records.transaction():
        records.events.add(thread, run.id, EventKind.SETUP, ok=not problem, log=str(log))
        if not problem:
            records.threads.mark_set_up(thread)
    if problem and run.denied:
        problem += f" {about_denials(run.denied)}"
    return SetupFailed(problem, str(log)) if problem else None
