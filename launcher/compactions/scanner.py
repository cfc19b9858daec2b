"""Finds the compactions in one transcript, of whichever format."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec

from adapters.adapter import TranscriptFormat
from launcher.compactions.files import LineDecoder, is_blank, whole_lines
from launcher.compactions.verdict import Key, Reason


@dataclass
class Findings:
    end: int
    """The offset after the last line that was scanned. The next scan starts there."""
    keys: list[Key] = field(default_factory=list)
    problems: set[Reason] = field(default_factory=set)


def scan_stream(
    descriptor: int,
    form: TranscriptFormat,
    start: int,
    stop: int,
    progress: Callable[[int], None] = lambda _: None,
) -> Findings:
    """Read the whole lines between `start`, which begins a line, and `stop`."""
    decode = _decoder((*form.compaction, form.entry)).decode
    findings = Findings(start)
    wanted = form.compaction["type"]
    header = form.header if start == 0 else None
    trusted: object = msgspec.UNSET
    for lines, end in whole_lines(descriptor, start, stop):
        for line in lines:
            entry = decode(line)
            if entry is None:
                if not is_blank(line):
                    findings.problems.add(Reason.STORE_INCOMPLETE)
                continue
            if header and entry.type != header:
                findings.problems.add(Reason.STORE_UNREADABLE)
                return findings
            header = None
            if entry.type == wanted and _is_compaction(entry, form):
                _note_compaction(entry, form, findings)
            if form.trusts and entry.version is not msgspec.UNSET and entry.version != trusted:
                if form.trusts(entry.version):
                    trusted = entry.version
                else:
                    findings.problems.add(Reason.HARNESS_UNSUPPORTED)
        if not header:  # Until the header is found, the next scan must start over to look for it.
            findings.end = end
        progress(end)
    return findings


def first_entries(descriptor: int, size: int) -> Iterator[dict[str, Any]]:
    """Returns the JSON objects among a file's first lines, from which its format can be recognised."""
    lines = (line for chunk, _ in whole_lines(descriptor, 0, min(size, 64 << 20)) for line in chunk)
    return filter(None, map(LineDecoder(dict[str, Any]).decode, islice(lines, 200)))


def _is_compaction(entry: Any, form: TranscriptFormat) -> bool:
    # The types are compared too, because 0 == False.
    found = ((getattr(entry, name), value) for name, value in form.compaction.items())
    return all(type(actual) is type(value) and actual == value for actual, value in found)


def _note_compaction(entry: Any, form: TranscriptFormat, findings: Findings) -> None:
    key = (getattr(entry, form.entry), entry.timestamp)
    if all(isinstance(part, str) and part for part in key):
        findings.keys.append(key)
    else:
        findings.problems.add(Reason.STORE_INCOMPLETE)
    if form.trusts and entry.version is msgspec.UNSET:
        findings.problems.add(Reason.HARNESS_UNSUPPORTED)


@functools.cache
def _decoder(names: tuple[str, ...]) -> LineDecoder[Any]:
    """Returns a decoder that checks a whole line's syntax, but builds only the top-level fields that we need."""
    fields = [(name, Any, msgspec.UNSET) for name in (*names, "timestamp", "version")]
    return LineDecoder(msgspec.defstruct("Entry", fields))
