"""Notes how far a transcript has been written, and copies it up to there into a new store."""

import os
from contextlib import suppress
from pathlib import Path

import trio

from adapters import registry
from adapters.adapter import TranscriptFormat
from adapters.protocol.prompt import now
from launcher.compactions.collection import tail_hash
from launcher.compactions.files import CHUNK_BYTES, list_streams
from launcher.compactions.ledger import Ledger
from launcher.compactions.locate import active_stream, streams_by_id, transcript_of
from launcher.compactions.mend import DAMAGED
from launcher.compactions.scanner import read_heading
from launcher.compactions.verdict import Collected, Reason, first_of
from launcher.contract.refusal import NotFound, Refusal, StorageFailed, TooLarge
from launcher.records.checkpoints import TranscriptPosition
from launcher.records.sessions import Session
from launcher.system.disk import MAKE_ROOM
from launcher.system.safe_open import open_regular

MOST_BYTES = 2 << 30


def place_in(session: Session, form: TranscriptFormat | None) -> TranscriptPosition | None:
    """The end of the active transcript's last whole line, or None if the harness has written none."""
    if form is None:
        return None
    folder = session.store / form.folder
    if name := active_stream(folder, form, session.transcript):
        with open_regular(folder, name) as descriptor:
            end = _end_of_last_line(descriptor)
            return TranscriptPosition(form.folder, name, end, tail_hash(descriptor, end)) if end else None
    return None


def transcript_at(place: TranscriptPosition) -> str:
    return transcript_of(_format_of(place), place.stream)


def copy_memory(old: Path, place: TranscriptPosition | None, new: Path, spare: int) -> None:
    """Fill the new store, with at most `spare` bytes. Runs in a worker thread, and only reads the old one."""
    new.mkdir(parents=True)
    if place is None:
        return None
    _check_fits(place.bytes, spare)
    # The ledger begins before the transcript is there, or the copy would pass for history that nobody watched.
    # What made the old count inexact for good holds for the copy too.
    reason = first_of([*Ledger(old).history().lasting, Reason.NOT_COLLECTED])
    Ledger(new).append([Collected(1, now(), False, reason)])
    copy = new / place.folder / place.stream
    copy.parent.mkdir(parents=True)
    # If the transcript was mended since, the place may lie in an original. The next run mends the copy.
    originals = [(old / DAMAGED, name) for name in list_streams(old / DAMAGED, 0) if name]
    for folder, name in [(old / place.folder, place.stream), *originals]:
        with suppress(FileNotFoundError), open_regular(folder, name) as descriptor:
            if tail_hash(descriptor, place.bytes) == place.tail:
                _copy_start(descriptor, place.bytes, copy)
                return _copy_bases(old / place.folder, place, new / place.folder, spare - place.bytes)
    raise _lost(f"The transcript {old / place.folder / place.stream}")


def _copy_bases(old: Path, place: TranscriptPosition, new: Path, spare: int) -> None:
    """A transcript may only point to the earlier part of its conversation, in a file that may do so too."""
    form, name, room = _format_of(place), place.stream, MOST_BYTES
    uncopied = streams_by_id(old, form)
    while True:
        with open_regular(new, name) as descriptor:
            heading = read_heading(descriptor, form)
        if not (heading and heading.base):
            return
        base, size = heading.base
        lost = _lost(f"The earlier part of the transcript {old / place.stream}")
        if (name := uncopied.pop(base, place.stream)) == place.stream:  # It is gone, or the files point in a circle.
            raise lost
        if (room := room - size) < 0:
            raise TooLarge("The transcript is over 2 GiB.")
        _check_fits(MOST_BYTES - room, spare)
        with open_regular(old, name) as descriptor:
            if size < 1 or os.pread(descriptor, 1, size - 1) != b"\n":
                raise lost
            (new / name).parent.mkdir(parents=True, exist_ok=True)
            _copy_start(descriptor, size, new / name)
            # An adopted store resumes the file that was written last, which must not be this one.
            os.utime(new / name, ns=(written := os.fstat(descriptor).st_mtime_ns, written))


def _check_fits(size: int, spare: int) -> None:
    if size > spare:
        problem = f"A copy of the agent's memory needs {size / 2**20:.1f} MiB, which would leave less than minFreeMiB."
        raise StorageFailed(f"{problem} {MAKE_ROOM}")


def _format_of(place: TranscriptPosition) -> TranscriptFormat:
    return next(form for form in registry.transcript_formats() if form.folder == place.folder)


def _lost(what: str) -> Refusal:
    advice = "`mosaic diff THREAD --turn N` still shows each turn's changes."
    problem = f"{what} was changed or removed after that point, so the memory cannot be put back."
    return NotFound(f"{problem} {advice}")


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
        raise TooLarge("The transcript is over 2 GiB.")
    while end:
        start = max(0, end - (1 << 16))
        if (found := os.pread(descriptor, end - start, start).rfind(b"\n")) >= 0:
            return start + found + 1
        end = start
    return 0
