"""Finds the compactions in one transcript, of whichever format."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec

from adapters.adapter import Heading, TranscriptFormat
from launcher.compactions.files import LineDecoder, is_blank, whole_lines
from launcher.compactions.verdict import NO_ID, Key, Reason

_WHOLE = LineDecoder(dict[str, Any])


@dataclass
class Findings:
    end: int
    """The offset after the last line that was scanned. The next scan starts there."""
    keys: list[Key] = field(default_factory=list)
    problems: set[Reason] = field(default_factory=set)


def scan_stream(
    descriptor: int,
    form: TranscriptFormat,
    heading: Heading | None,
    start: int,
    stop: int,
    progress: Callable[[int], None] = lambda _: None,
) -> Findings:
    """Read the whole lines between `start`, which begins a line, and `stop`."""
    decode = _decoder((*form.compaction, *(() if heading and heading.key else (form.entry,)))).decode
    findings = Findings(start)
    wanted, trusts = form.compaction["type"], form.trusts
    is_foreign = heading is not None and not heading.is_known
    header = form.header if start == 0 and not is_foreign else None
    trusted: object = msgspec.UNSET
    for lines, end in whole_lines(descriptor, start, stop):
        for line in lines:
            entry = decode(line)
            if entry is None:
                if not is_blank(line):
                    findings.problems.add(Reason.STORE_INCOMPLETE)
                continue
            if header:
                if entry.type != header:
                    findings.problems.add(Reason.STORE_UNREADABLE)
                    return findings
                if form.heading and not heading:  # No known release writes a header of that length.
                    findings.problems.add(Reason.HARNESS_UNSUPPORTED)
                header = None
            if entry.type == wanted and _is_compaction(entry, form):
                _note_compaction(line, entry, form, heading, findings)
            if not trusts:
                continue
            if entry.version is msgspec.UNSET:
                if entry.type in form.versioned:
                    findings.problems.add(Reason.HARNESS_UNSUPPORTED)
            elif entry.version != trusted:
                if trusts(entry.version):
                    trusted = entry.version
                else:
                    findings.problems.add(Reason.HARNESS_UNSUPPORTED)
        if not header:  # Until the header is found, the next scan must start over to look for it.
            findings.end = end
        progress(end)
    if is_foreign or (form.trusts and trusted is msgspec.UNSET and not start and _is_alien(descriptor, form, stop)):
        findings.problems.add(Reason.HARNESS_UNSUPPORTED)
    return findings


def read_heading(descriptor: int, form: TranscriptFormat) -> Heading | None:
    """Returns what a transcript's header says, or None if the format or the file has none."""
    if form.heading:
        for size in (1 << 10, 1 << 16, 1 << 20):  # A header is short, so most files need only a small read.
            if first := next(first_entries(descriptor, size), None):
                return form.heading(first)
    return None


def first_entries(descriptor: int, size: int) -> Iterator[dict[str, Any]]:
    """Returns the JSON objects among a file's first lines, from which its format can be recognised."""
    lines = (line for chunk, _ in whole_lines(descriptor, 0, min(size, 64 << 20)) for line in chunk)
    return filter(None, map(_WHOLE.decode, islice(lines, 200)))


def _is_alien(descriptor: int, form: TranscriptFormat, size: int) -> bool:
    """Whether the file has entries, of which none looks like one of this format."""
    recognised = [form.recognises(entry) for entry in first_entries(descriptor, size)]
    return bool(recognised) and not any(recognised)


def _is_compaction(entry: Any, form: TranscriptFormat) -> bool:
    # The types are compared too, because 0 == False.
    found = ((getattr(entry, name), value) for name, value in form.compaction.items())
    return all(type(actual) is type(value) and actual == value for actual, value in found)


def _note_compaction(
    line: memoryview, entry: Any, form: TranscriptFormat, heading: Heading | None, findings: Findings
) -> None:
    if heading and heading.key:
        key = heading.key(_WHOLE.decode(line) or {})
    else:
        key = (getattr(entry, form.entry), entry.timestamp)
    match key:
        case str(name), str(time) if name and time:
            findings.keys.append((name, time))
        case name, str(time) | int(time) if heading and not heading.is_known:  # Take what another format offers.
            findings.keys.append((name if isinstance(name, str) and name else NO_ID, str(time)))
        case _, _:
            findings.problems.add(Reason.STORE_INCOMPLETE)
    if form.trusts and entry.version is msgspec.UNSET:
        findings.problems.add(Reason.HARNESS_UNSUPPORTED)


@functools.cache
def _decoder(names: tuple[str, ...]) -> LineDecoder[Any]:
    """Returns a decoder that checks a whole line's syntax, but builds only the top-level fields that we need."""
    fields = [(name, Any, msgspec.UNSET) for name in (*names, "timestamp", "version")]
    return LineDecoder(msgspec.defstruct("Entry", fields))
