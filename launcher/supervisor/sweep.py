"""Finishes what an earlier supervisor left unfinished, before anything new starts."""

import logging
from contextlib import suppress
from functools import partial

import trio

from launcher.contract.refusal import Refusal
from launcher.records import Records
from launcher.runs.clearing import current_session
from launcher.runs.counts import Counts
from launcher.runs.ending import Cause, Ending, record_exit
from launcher.runs.link import GRACE_SECONDS
from launcher.runs.sequence import remove_stale_git_locks
from launcher.workspaces.lock import WorkspaceLocks
from sandbox.identity import end_process

log = logging.getLogger(__name__)


async def sweep(records: Records, locks: WorkspaceLocks, counts: Counts) -> None:
    """Each runner saw its lifeline end and is stopping its harness, so it is given time before the kill."""
    records.eventually(records.history.end_slot_waits)
    runs = records.runs.still_open()
    async with trio.open_nursery() as nursery:
        for process in (process for run in runs for process in run.processes):
            nursery.start_soon(end_process, process, GRACE_SECONDS)
    for run in runs:
        thread = records.threads.get(run.thread_id)
        session = records.sessions.get(thread, run.session)
        try:
            # The lock also waits for a runner that was spawned too late to be recorded.
            async with locks.hold(thread.workspace, thread.name):
                remove_stale_git_locks(thread)
                await counts.collect(thread, session, run.id)
        except Refusal as refusal:
            log.warning("Could not collect after run %d: %s", run.id, refusal)
            records.eventually(partial(records.sessions.set_collection_failed, session, True))
        record_exit(records, thread, run.id, Ending(Cause.SUPERVISOR_DIED), None)
    for thread in records.threads.all():
        if records.sessions.default(thread).clearing:
            with suppress(Refusal):  # The thread's next run tries again.
                async with locks.hold(thread.workspace, thread.name):
                    await current_session(records, counts, thread)
