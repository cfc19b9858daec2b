"""Mends a transcript that a full disk has torn, so that its harness resumes the whole conversation.

A harness whose write fails goes on from memory. Its next entry is then glued to the torn one, and names a parent
that is not in the file. When it resumes, it follows the parents back from the last entry and stops at that gap.
"""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from adapters.adapter import MendRules, TranscriptFormat
from adapters.protocol.lines import Json
from adapters.protocol.prompt import now
from launcher.compactions.files import CHUNK_BYTES, SUFFIX, LineDecoder, is_blank
from launcher.compactions.ledger import Ledger
from launcher.compactions.locate import active_stream
from launcher.compactions.scanner import read_heading
from launcher.compactions.verdict import Collected, Reason
from launcher.system.safe_open import open_regular

DAMAGED = "damaged"
"""The folder in a store that keeps the originals. No sandbox sees it."""

# An agent can write its transcript, so the work that one can cause is bounded.
_MOST_BYTES = 2 << 30
_MOST_LINE_BYTES = 64 << 20
_MOST_LINES = 2_000_000
_MOST_BAD_LINES = 10_000
_MOST_TRIES = 1000

_WHOLE = LineDecoder(dict[str, Any])


def mend(
    ledger: Ledger,
    form: TranscriptFormat,
    transcript: str,
    cwd: str,
    pause: Callable[[], None] = lambda: None,
) -> Path | None:
    """Returns where the original is kept, or None if nothing was mended. No harness may be using the store.

    Raises `OSError` if the mended copy cannot be written, and the transcript is then as it was. The same holds if
    `pause` raises, which is called all through the reading.
    """
    folder = ledger.store / form.folder
    name = active_stream(folder, form, transcript)
    if not (form.mending and name):
        return None
    reader = _Reader(folder, name, form, form.mending, pause)
    try:
        if not reader.finds_damage():
            return None
    except OSError:  # It is no regular file, or is too large. The count says what it can about that.
        return None
    original = ledger.store / DAMAGED / f"{transcript}.{now()}{SUFFIX}"
    original.parent.mkdir(exist_ok=True)
    unfinished = original.with_name("unfinished")
    try:
        with unfinished.open("wb") as file:
            file.writelines(reader.mended(cwd, transcript))
            file.flush()
            os.fsync(file.fileno())
        # What was lost may have been a compaction.
        ledger.append([Collected(1, now(), False, Reason.STORE_INCOMPLETE)])
        os.link(folder / name, original)
        if unfinished.stat().st_size:
            unfinished.replace(folder / name)
        else:  # A harness can begin afresh, but may refuse to resume an empty file.
            (folder / name).unlink()
    finally:
        unfinished.unlink(missing_ok=True)
    return original


@dataclass(frozen=True)
class _Entry:
    line: bytes
    type: object
    id: str | None
    """Only an entry of the main conversation has one here."""
    parent: str | None


class _Reader:
    def __init__(
        self, folder: Path, name: str, form: TranscriptFormat, mending: MendRules, pause: Callable[[], None]
    ) -> None:
        self._pause = pause
        self._folder = folder
        self._name = name
        self._form = form
        self._mending = mending
        self._ids: set[str] = set()
        self._is_torn = False
        names = {"id": form.entry, "parent": mending.parent, "aside": mending.aside or "aside"}
        fields = [(field, Any, None) for field in ("type", "timestamp", *names)]
        self._decoder: LineDecoder[Any] = LineDecoder(msgspec.defstruct("Entry", fields, rename=names))

    def finds_damage(self) -> bool:
        with open_regular(self._folder, self._name) as descriptor:
            heading = read_heading(descriptor, self._form)
        if heading and not heading.is_known:  # What looks like damage may be a part of that format.
            return False
        self._is_torn = self._mending.needs_header and not heading
        parents = set()
        for entry in self._entries():
            if entry.id:
                if entry.parent and self._ids:  # The first entry's parent may lie in another file.
                    parents.add(entry.parent)
                self._ids.add(entry.id)
        return self._is_torn or not parents <= self._ids

    def mended(self, cwd: str, transcript: str) -> Iterator[bytes]:
        """The lines of the mended transcript. Those before the damage stay as they are, byte for byte."""
        previous = None
        for number, entry in enumerate(self._entries()):
            is_header = self._form.header is not None and entry.type == self._form.header
            if number == 0 and self._mending.header and not is_header:
                yield _encode(self._mending.header(cwd, transcript))
            line = entry.line
            if entry.id and entry.parent and entry.parent not in self._ids:
                whole = _WHOLE.decode(memoryview(line))
                if whole is None or self._mending.needs_parent(whole):
                    self._ids.discard(entry.id)
                    continue
                line = _encode(whole | {self._mending.parent: previous})
            if entry.id and not is_header:
                previous = entry.id
            yield line

    def _entries(self) -> Iterator[_Entry]:
        with open_regular(self._folder, self._name) as descriptor:
            if os.fstat(descriptor).st_size > _MOST_BYTES:
                raise OSError("The transcript is too large.")
            with open(descriptor, "rb", buffering=CHUNK_BYTES, closefd=False) as file:
                lines = bad_lines = 0
                while line := file.readline(_MOST_LINE_BYTES):
                    self._pause()
                    lines += 1
                    if len(line) == _MOST_LINE_BYTES or lines > _MOST_LINES or bad_lines > _MOST_BAD_LINES:
                        raise OSError("The transcript has too many lines, or one that is too long.")
                    if line.endswith(b"\n") and (fields := self._decoder.decode(memoryview(line))):
                        yield _entry(line, fields)
                        continue
                    bad_lines += 1
                    if not is_blank(memoryview(line)):
                        self._is_torn = True
                        yield from self._salvage(line.rstrip(b"\n"))

    def _salvage(self, line: bytes) -> Iterator[_Entry]:
        """The whole entries at the end of a line that begins with a torn one."""
        found, start, end = [], len(line), len(line)
        for _ in range(_MOST_TRIES):
            self._pause()
            if (start := line.rfind(self._mending.line_start, 0, start)) < 0:
                break
            fields = self._decoder.decode(memoryview(line)[start:end])
            if fields and fields.id and fields.timestamp:  # Without these it is only a part of an entry.
                found.append(_entry(line[start:end] + b"\n", fields))
                end = start
        return reversed(found)


def _entry(line: bytes, fields: Any) -> _Entry:
    name = fields.id if isinstance(fields.id, str) and not fields.aside else None
    return _Entry(line, fields.type, name, fields.parent if isinstance(fields.parent, str) else None)


def _encode(entry: Json) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"
