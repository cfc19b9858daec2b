"""Finishes what an earlier supervisor left unfinished."""

import logging
from functools import partial
from itertools import count

import trio

from launcher.contract.failures import as_refusal, logged
from launcher.contract.refusal import NotFound, Refusal, Unavailable
from launcher.engine.runs.clear import current_session
from launcher.engine.runs.counts import Counts
from launcher.engine.runs.ending import Cause, Ending, record_exit
from launcher.engine.runs.link import GRACE_SECONDS
from launcher.engine.runs.sequence import remove_stale_git_locks
from launcher.engine.runs.workspace_lock import WorkspaceLocks
from launcher.engine.scheduler.continuation import turn_to_resume_unasked
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.threads.remove import Removal
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.system.clock import backoff
from launcher.system.paths import DataRoot, ThreadFolder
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
            with logged(f"finish the clear of {thread.name}"):  # The thread's next run tries again.
                async with locks.hold(thread.workspace, thread.name):
                    await current_session(records, counts, thread)


async def finish_leftovers(root: DataRoot, records: Records, removal: Removal) -> None:
    """Finish the creations and removals that were cut off, by the marks in their folders.

    A folder without a mark stays even if the database does not know it, because the database may be what is wrong.
    """
    owners = {thread.folder: thread for thread in records.threads.all()}
    for folder in map(ThreadFolder, sorted(root.threads.iterdir())):
        try:
            if not folder.is_leftover:
                continue
            if not (thread := owners.get(folder)):
                await removal.delete(folder)
            elif folder.being_removed.exists():
                await removal.remove(thread)
            else:
                folder.being_made.unlink()
        except Exception as error:
            log.warning("Could not clear up %s: %s", folder.path, as_refusal(error))


async def resume_interrupted(records: Records, scheduler: Scheduler) -> None:
    """`resumeInterrupted`: the turns that were cut off are told to go on."""
    async with trio.open_nursery() as nursery:
        for thread in records.threads.all():
            if thread.cut_off:
                nursery.start_soon(_resume, records, scheduler, thread)


async def _resume(records: Records, scheduler: Scheduler, thread: Thread) -> None:
    """A refusal is waited out, because just after a boot a key command or a mount may not work yet."""
    for tries in count(1):
        try:
            await scheduler.continue_turn(records.threads.get(thread.id), turn_to_resume_unasked)
            return
        except (NotFound, Unavailable):  # It was removed, or the supervisor is ending.
            return
        except Refusal as refusal:
            if tries == 1:
                log.warning("%s cannot be resumed yet: %s", thread.name, refusal)
        await trio.sleep(backoff(tries))
