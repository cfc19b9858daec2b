"""`mosaic scan` counts the compactions in transcripts. It has no read limit, and writes nothing."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from adapters import registry
from adapters.adapter import TranscriptFormat
from launcher.compactions.files import SUFFIX, list_streams
from launcher.compactions.ledger import NAME as LEDGER
from launcher.compactions.ledger import Ledger
from launcher.compactions.scanner import first_entries, read_heading, scan_stream
from launcher.compactions.verdict import DistinctKeys, Reason, count_of, first_of
from launcher.contract import views
from launcher.contract.refusal import InvalidRequest, NotFound, Refusal
from launcher.system.safe_open import open_regular

Progress = Callable[[int, int], None]
"""A callback that is given the bytes read so far and the total to read."""

_Stream = tuple[Path, str | None, TranscriptFormat | None]
"""A transcript's folder, its name (None if listing failed) and its format (None if its location does not tell)."""


def scan(path: Path, progress: Progress = lambda *_: None) -> views.Compactions:
    """Counts the compactions in `path`, which is a store, a transcript, or a folder of transcripts."""
    streams = _streams(path)
    total = sum(_size(folder, name) for folder, name, _ in streams)
    keys = DistinctKeys()
    problems: set[Reason] = set()
    if _is_store(path) and _lacks_transcripts(path):
        problems.add(Reason.HARNESS_UNSUPPORTED)
    done = unrecognised = 0

    def advance(offset: int) -> None:
        progress(done + offset, total)

    for folder, name, given in streams:
        try:
            with open_regular(folder, name or ".") as descriptor:
                size = os.fstat(descriptor).st_size
                if name and not name.endswith(SUFFIX) and _format_by_name(name):
                    problems.add(Reason.HARNESS_UNSUPPORTED)
                elif form := given or _recognise(descriptor, size, name):
                    heading = read_heading(descriptor, form)
                    if not (heading and heading.is_subagents):
                        found = scan_stream(descriptor, form, heading, 0, size, advance)
                        for key in found.keys:
                            keys.add(key)
                        problems |= found.problems
                elif os.pread(descriptor, 4096, 0).removeprefix(b"\xef\xbb\xbf").strip():
                    unrecognised += 1
                    problems.add(Reason.STORE_UNREADABLE)
                done += size
        except OSError:
            problems.add(Reason.STORE_UNREADABLE)
    if unrecognised and unrecognised == len(streams):
        raise _no_transcript(path)
    return count_of(len(keys), first_of(problems))


def _streams(given: Path) -> list[_Stream]:
    path = Path(os.path.realpath(given))
    if not path.exists():
        raise NotFound(f"{given} does not exist.")
    if path.is_file():
        return [(path.parent, path.name, None)]
    formats = registry.transcript_formats()
    if _is_store(path):
        places = ((path / form.folder, form) for form in formats)
        return [(at, name, form) for at, form in places for name in list_streams(at, form.depth, form.file_name)]
    if path.is_dir() and (names := _names_in(path)):
        return [(path, name, None) for name in names]
    raise _no_transcript(given)


def _is_store(path: Path) -> bool:
    return any(os.path.lexists(path / form.folder) for form in registry.transcript_formats())


def _lacks_transcripts(store: Path) -> bool:
    """Whether a harness that writes none has run on the store. Only the ledger shows one that leaves no folder."""
    if any(os.path.lexists(store / folder) for folder in registry.memory_folders()):
        return True
    with suppress(OSError):
        if (last := Ledger(store).history().last) and last.harness in registry.MODULES:
            return registry.load(last.harness).transcripts is None
    return False


def _names_in(folder: Path) -> list[str | None]:
    """The `.jsonl` files in the folder or else one level down, and any deeper file that is named as a transcript."""
    levels = ([name for name in list_streams(folder, depth) if name != LEDGER] for depth in (0, 1))
    names = next(filter(None, levels), [])
    if any(names) and not any(map(_format_by_name, names)):  # These are of a format that has no deeper folders.
        return names
    for form in registry.transcript_formats():
        if form.file_name:
            deeper = list(list_streams(folder, form.depth, form.file_name))
            if any(map(_format_by_name, deeper)):
                names += deeper
    return list(dict.fromkeys(names))


def _format_by_name(name: str | None) -> TranscriptFormat | None:
    base = os.path.basename(name or "")
    return next(
        (form for form in registry.transcript_formats() if form.file_name and form.file_name.fullmatch(base)), None
    )


def _recognise(descriptor: int, size: int, name: str | None) -> TranscriptFormat | None:
    formats = registry.transcript_formats()
    matches = (form for entry in first_entries(descriptor, size) for form in formats if form.recognises(entry))
    # A name is enough for a file of JSON lines, whose format may be newer than any that is known.
    return next(matches, None) or (_format_by_name(name) if any(first_entries(descriptor, size)) else None)


def _size(folder: Path, name: str | None) -> int:
    try:
        return (folder / name).lstat().st_size if name else 0
    except OSError:
        return 0


def _no_transcript(path: Path) -> Refusal:
    what = "holds no transcript" if path.is_dir() else "is not a transcript"
    advice = "Give a session's .jsonl file, the folder that holds it, or a store."
    *others, last = (form.harness for form in registry.transcript_formats())
    return InvalidRequest(f"{path} {what} of {', '.join(others)} or {last}. {advice}")
