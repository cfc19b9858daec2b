"""What becomes of a session's memory when its harness's entry names another adapter than in the run before."""

import uuid

from adapters import registry
from launcher.compactions.locate import active_stream, newest_memory
from launcher.records.sessions import Session


def transcript_for(session: Session, adapter: str) -> str:
    """The transcript that this adapter goes on with. The name that another one chose may be no name to it."""
    if not (form := registry.load(adapter).transcripts):
        return session.transcript
    if active_stream(session.store / form.folder, form, session.transcript):
        return session.transcript
    memory = newest_memory(session.store, form)
    return memory.transcript if memory else str(uuid.uuid4())


def loss(before: str, after: str) -> str | None:
    """Tells the person what the agent has lost, if anything."""
    old, new = registry.load(before), registry.load(after)
    if (old.transcripts and old.transcripts is not new.transcripts) or (old.memory_folder and not new.memory_folder):
        return f"The harness's adapter is now {after}, so the agent does not remember what was said under {before}."
    return None
