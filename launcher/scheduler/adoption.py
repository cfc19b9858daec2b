"""`start --store`: an existing store becomes a new thread's first session, where it lies."""

import os
from pathlib import Path

from adapters import registry
from launcher.compactions.ledger import NAME as LEDGER
from launcher.contract.refusal import Code, Refusal
from launcher.records import Records
from sandbox.plan import overlap


def check_adoptable(store: Path, data_root: Path, records: Records) -> None:
    """Refuses a store that is taken, or is none. The mount plan later checks it against the new workspace."""
    for thread in records.threads.all():
        for session in records.sessions.of(thread):
            if store == session.store:
                raise Refusal(Code.EXISTS, f"The store {store} belongs to a session of {thread.name}. Adopt a copy.")
    workspaces = (thread.workspace for thread in records.threads.all())
    for taken in (data_root, *records.sessions.adopted_stores(), *workspaces):
        if overlap(store, taken):
            advice = "A store must lie apart from the data root, from other stores and from every workspace."
            raise Refusal(Code.UNSAFE_MOUNT, f"The store {store} overlaps {taken}. {advice}")
    parts = {LEDGER, *(form.folder for form in registry.transcript_formats())}
    if (names := os.listdir(store)) and parts.isdisjoint(names):
        places = ", ".join(f"{form.harness}'s in {form.folder}/" for form in registry.transcript_formats())
        advice = f"A store keeps each harness's transcripts in a folder of their own: {places}."
        raise Refusal(Code.INVALID_REQUEST, f"{store} is not a store. {advice}")
