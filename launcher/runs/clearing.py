"""Retires a session for an empty successor, so that a crash at any step is finished at the next start."""

from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.runs.mounts import working_directory
from launcher.runs.sequence import Sequence


async def finish_clear(sequence: Sequence, thread: Thread) -> Session:
    """Call it once the request is on record. Returns the successor."""
    records = sequence.records
    old = records.sessions.default(thread)
    # With the lock ours, no run of the old session is left, whichever supervisor started it.
    async with sequence.locks.hold(thread.workspace, thread.name):
        await sequence.counts.collect(thread, old, None)
        with records.transaction():
            records.sessions.retire(old)
            successor = records.sessions.add(thread, old.name, str(working_directory(thread)), predecessor=old.id)
            records.events.add(thread, None, "clear", session=old.id, successor=successor.id)
        await sequence.counts.collect(thread, successor, None)
    return successor
