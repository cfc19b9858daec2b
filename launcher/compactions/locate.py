"""Finds the files in a store that hold one conversation."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from adapters.adapter import TranscriptFormat
from launcher.compactions.files import SUFFIX, list_streams
from launcher.compactions.scanner import first_entries, read_heading
from launcher.system.safe_open import open_regular


@dataclass(frozen=True)
class Memory:
    transcript: str
    cwd: str


def transcript_of(form: TranscriptFormat, stream: str) -> str:
    """The name by which the harness resumes the conversation in `stream`."""
    return _names(form, stream)[0]


def active_stream(folder: Path, form: TranscriptFormat, transcript: str) -> str | None:
    """The file that the harness appends to when it resumes `transcript`."""
    found = (name for name in _streams(folder, form) if transcript_of(form, name) == transcript)
    return max(found, key=lambda name: _names(form, name)[1], default=None)


def streams_by_id(folder: Path, form: TranscriptFormat) -> dict[str, str]:
    """Each file, by the id under which a later one names it as its base."""
    return {_names(form, name)[1]: name for name in _streams(folder, form)}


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


def _streams(folder: Path, form: TranscriptFormat) -> list[str]:
    return [name for name in list_streams(folder, form.depth) if name and name.isprintable()]


def _names(form: TranscriptFormat, stream: str) -> tuple[str, str]:
    return form.names(os.path.basename(stream).removesuffix(SUFFIX))
