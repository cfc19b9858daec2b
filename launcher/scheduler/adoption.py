"""`start --store`: an existing store becomes a new thread's first session, where it lies."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from adapters import registry
from adapters.adapter import TranscriptFormat
from launcher.compactions.files import SUFFIX, list_streams, open_regular
from launcher.compactions.ledger import NAME as LEDGER
from launcher.compactions.scanner import first_entries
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
        advice = "A store keeps Pi's transcripts in session/ and Claude Code's project folders in claude-projects/."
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
            for entry in first_entries(descriptor, os.fstat(descriptor).st_size):
                if form.recognises(entry) and isinstance(cwd := entry.get("cwd"), str):
                    return Memory(os.path.basename(name).removesuffix(SUFFIX), cwd)
    return None
