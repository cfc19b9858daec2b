"""Retires a session for an empty successor.

The wish is recorded first, and whoever next holds the workspace lock carries it out. So a clear that a crash
interrupts at any step is finished later.
"""

from dataclasses import replace

from launcher.contract.events import EventKind
from launcher.engine.runs.counts import Counts
from launcher.engine.runs.plan.mounts import working_directory
from launcher.records import Records
from launcher.records.sessions import Session
from launcher.records.threads import Thread


async def current_session(records: Records, counts: Counts, thread: Thread) -> Session:
    """The thread's default session, once any clear that was asked for is done.

    The caller holds the workspace lock, so no run of the old session is left, whichever supervisor started it.
    """
    old = records.sessions.default(thread)
    if not old.clearing:
        return old
    await counts.collect(records.threads.get(thread.id), old, None)
    with records.transaction():
        records.sessions.retire(old)
        successor = records.sessions.add(thread, old.name, str(working_directory(thread)), predecessor=old.id)
        records.events.add(thread, None, EventKind.CLEAR, session=old.id, successor=successor.id)
    await counts.collect(replace(thread, adapter=counts.next_adapter(thread)), successor, None)
    return records.sessions.get(thread, successor.id)
