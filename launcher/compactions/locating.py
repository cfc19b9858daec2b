"""Finds the files in a store that hold one conversation."""

import os
from pathlib import Path

from adapters.adapter import TranscriptFormat
from launcher.compactions.files import SUFFIX, list_streams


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


def _streams(folder: Path, form: TranscriptFormat) -> list[str]:
    return [name for name in list_streams(folder, form.depth) if name and name.isprintable()]


def _names(form: TranscriptFormat, stream: str) -> tuple[str, str]:
    return form.names(os.path.basename(stream).removesuffix(SUFFIX))
