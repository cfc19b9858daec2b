"""`start --store`: an existing store becomes a new thread's first session, where it lies."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from adapters import registry
from adapters.adapter import TranscriptFormat
from launcher.compactions.files import list_streams, open_regular
from launcher.compactions.ledger import NAME as LEDGER
from launcher.compactions.locating import transcript_of
from launcher.compactions.scanner import first_entries, read_heading
from launcher.contract.refusal import Code, Refusal
from launcher.records import Records
from sandbox.plan import overlap


@dataclass(frozen=True)
class Memory:
    transcript: str
    cwd: str


def check_adoptable(store: Path, data_root: Path, records: Records) -> None:
    """The new thread's own workspace is checked with its mounts."""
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


def newest_memory(store: Path, form: TranscriptFormat | None, since_ns: int = 0) -> Memory | None:
    """The transcript last written that the harness could resume, with the folder that it was written in."""
    if form is None:
        return None
    folder = store / form.folder
    names = [name for name in list_streams(folder, form.depth) if name and name.isprintable()]
    written = {}
    for name in names:
        with suppress(OSError):
            written[name] = (folder / name).lstat().st_mtime_ns
    for _, name in sorted(((at, name) for name, at in written.items() if at >= since_ns), reverse=True):
        with suppress(OSError), open_regular(folder, name) as descriptor:
            if (cwd := _cwd_of(descriptor, form)) is not None:
                return Memory(transcript_of(form, name), cwd)
    return None


def _cwd_of(descriptor: int, form: TranscriptFormat) -> str | None:
    """None if the transcript does not say, or is a subagent's."""
    if heading := read_heading(descriptor, form):
        return heading.cwd if isinstance(heading.cwd, str) and not heading.is_subagents else None
    entries = first_entries(descriptor, os.fstat(descriptor).st_size)
    return next((each["cwd"] for each in entries if form.recognises(each) and isinstance(each.get("cwd"), str)), None)
