"""`resumeInterrupted`: at each start, the turns that were cut off are told to go on."""

import logging
from itertools import count

import trio

from launcher.contract.refusal import Code, Refusal
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.scheduler.continuing import turn_to_resume_unasked
from launcher.scheduler.scheduler import Scheduler
from launcher.waiting import backoff

log = logging.getLogger(__name__)


async def resume_interrupted(records: Records, scheduler: Scheduler) -> None:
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
        except Refusal as refusal:
            if refusal.code in (Code.NOT_FOUND, Code.UNAVAILABLE):  # It was removed, or the supervisor is ending.
                return
            if tries == 1:
                log.warning("%s cannot be resumed yet: %s", thread.name, refusal)
        await trio.sleep(backoff(tries))
