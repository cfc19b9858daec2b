"""Notes how far a transcript has been written, and copies it up to there into a new store."""

import os
from contextlib import suppress
from pathlib import Path

import trio

from adapters.adapter import TranscriptFormat
from adapters.request import now
from launcher.compactions.collection import tail_hash
from launcher.compactions.files import CHUNK_BYTES, SUFFIX, list_streams, open_regular
from launcher.compactions.ledger import Ledger
from launcher.compactions.mending import DAMAGED
from launcher.compactions.verdict import Collected, Reason, first_of
from launcher.contract.refusal import Code, Refusal
from launcher.records.checkpoints import Place
from launcher.records.sessions import Session

MOST_BYTES = 2 << 30


def place_in(session: Session, form: TranscriptFormat | None) -> Place | None:
    """The end of the active transcript's last whole line, or None if the harness has written none."""
    if form is None:
        return None
    folder = session.store / form.folder
    for name in list_streams(folder, form.depth):
        if name and name.isprintable() and os.path.basename(name) == session.transcript + SUFFIX:
            with open_regular(folder, name) as descriptor:
                end = _end_of_last_line(descriptor)
                return Place(form.folder, name, end, tail_hash(descriptor, end)) if end else None
    return None


def transcript_of(place: Place) -> str:
    return os.path.basename(place.stream).removesuffix(SUFFIX)


def copy_memory(old: Path, place: Place | None, new: Path) -> None:
    """Fill the new store. Runs in a worker thread, and only reads the old one."""
    new.mkdir(parents=True)
    if place is None:
        return None
    # The ledger begins before the transcript is there, or the copy would pass for history that nobody watched.
    # What made the old count inexact for good holds for the copy too.
    reason = first_of([*Ledger(old).history().lasting, Reason.NOT_COLLECTED])
    Ledger(new).append([Collected(1, now(), False, reason)])
    copy = new / place.folder / place.stream
    copy.parent.mkdir(parents=True)
    lost = Refusal(
        Code.NOT_FOUND,
        f"The transcript {old / place.folder / place.stream} was changed or removed after that point, so the memory "
        "cannot be put back. `mosaic diff THREAD --turn N` still shows each turn's changes.",
    )
    # If the transcript was mended since, the place may lie in an original. The next run mends the copy.
    originals = [(old / DAMAGED, name) for name in list_streams(old / DAMAGED, 0) if name]
    for folder, name in [(old / place.folder, place.stream), *originals]:
        with suppress(FileNotFoundError), open_regular(folder, name) as descriptor:
            if tail_hash(descriptor, place.bytes) == place.tail:
                return _copy_start(descriptor, place.bytes, copy)
    raise lost


def _copy_start(descriptor: int, size: int, copy: Path) -> None:
    with copy.open("xb") as file:
        for start in range(0, size, CHUNK_BYTES):
            trio.from_thread.check_cancelled()
            file.write(os.pread(descriptor, min(CHUNK_BYTES, size - start), start))
        file.flush()
        os.fsync(file.fileno())


def _end_of_last_line(descriptor: int) -> int:
    end = os.fstat(descriptor).st_size
    if end > MOST_BYTES:
        raise Refusal(Code.TOO_LARGE, "The transcript is over 2 GiB.")
    while end:
        start = max(0, end - (1 << 16))
        if (found := os.pread(descriptor, end - start, start).rfind(b"\n")) >= 0:
            return start + found + 1
        end = start
    return 0
