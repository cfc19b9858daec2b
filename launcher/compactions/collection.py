"""One collection: read what is new in a store's transcripts, and append it to the ledger."""

import bisect
import hashlib
import heapq
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from adapters import registry
from adapters.adapter import TranscriptFormat
from adapters.protocol.prompt import now
from launcher.compactions.files import SUFFIX, is_empty, list_streams
from launcher.compactions.ledger import Ledger
from launcher.compactions.scanner import read_heading, scan_stream
from launcher.compactions.verdict import Collected, Compaction, Cursor, DistinctKeys, History, Key, Reason, first_of
from launcher.system.safe_open import open_regular

TAIL_BYTES = 4096


@dataclass(frozen=True)
class Terms:
    """The harness that a collection is for, and the limits on how much it reads."""

    adapter: str
    version: str | None
    read_bytes: int
    streams: int
    announced: frozenset[str] = frozenset()
    """The compaction entries that the harness said it had written, each by its id or its period."""
    live: bool = False
    """Whether the harness is running. If it is, an announced entry may not have reached the disk yet."""


def collect(ledger: Ledger, terms: Terms, pause: Callable[[], None] = lambda: None) -> bool:
    """Returns whether another collection could get further. Raises `OSError` if nothing was recorded.

    `pause` is called after each chunk that is read.
    """
    history = ledger.history()
    formats = registry.transcript_formats()
    walk = _Walk(history, terms.read_bytes, pause)
    # Some harnesses prune their transcripts. If one ran before the first collection, entries may be gone unseen.
    unwatched = history.last is None and not all(is_empty(ledger.store / f.folder) for f in formats if f.prunes)
    own = registry.load(terms.adapter).transcripts
    if unwatched or own is None:
        walk.problems.add(Reason.HARNESS_UNSUPPORTED)
    else:
        walk.read_store(ledger.store, formats, terms.streams)
        if terms.version and not own.written_by(terms.version):
            walk.problems.add(Reason.HARNESS_UNSUPPORTED)
    missing = bool(terms.announced) and _is_any_missing(terms.announced, [*history.keys, *walk.found])
    if missing and not walk.problems and not terms.live:
        walk.problems.add(Reason.STORE_INCOMPLETE)
    reason = first_of(walk.problems)
    collected = Collected(1, walk.at, reason is None, reason, terms.adapter, terms.version)
    ledger.append([*walk.found.values(), *walk.cursors, collected])
    return bool(walk.cursors) if Reason.NOT_COLLECTED in walk.problems else missing


def _is_any_missing(announced: frozenset[str], keys: list[Key]) -> bool:
    times = sorted(time for _, time in keys)
    for name in announced - {entry for entry, _ in keys}:
        began, _, ended = name.partition("/")
        if bisect.bisect_right(times, ended) <= bisect.bisect_left(times, began):
            return True
    return False


class _Walk:
    """One pass over a store's transcripts. It gathers the new compactions, the new cursors and any problems."""

    def __init__(self, history: History, budget: int, pause: Callable[[], None]) -> None:
        self._pause = pause
        self._history = history
        self._budget = budget
        self._keys = DistinctKeys(history.keys)
        self.at = now()
        self.found: dict[Key, Compaction] = {}
        self.cursors: list[Cursor] = []
        self.problems: set[Reason] = set()

    def read_store(self, store: Path, formats: list[TranscriptFormat], max_streams: int) -> None:
        streams = heapq.nsmallest(max_streams + 1, self._listing(store, formats), key=lambda stream: stream[0])
        if len(streams) > max_streams:
            self.problems.add(Reason.NOT_COLLECTED)
        for name, form in streams[:max_streams]:
            if not name.endswith(SUFFIX):
                self.problems.add(Reason.HARNESS_UNSUPPORTED)
                continue
            try:
                with open_regular(store / form.folder, name) as descriptor:
                    if not self._read(descriptor, name, form):
                        self.problems.add(Reason.NOT_COLLECTED)
            except OSError:
                self.problems.add(Reason.STORE_UNREADABLE)

    def _listing(self, store: Path, formats: list[TranscriptFormat]) -> Iterator[tuple[str, TranscriptFormat]]:
        unseen = set(self._history.cursors)
        for form in formats:
            for name in list_streams(store / form.folder, form.depth, form.file_name):
                if name is None:
                    self.problems.add(Reason.STORE_UNREADABLE)
                    unseen.clear()  # Only a full listing can tell that a stream is gone.
                else:
                    unseen.discard(name)
                    yield name, form
        if unseen:
            self.problems.add(Reason.STORE_INCOMPLETE)

    def _read(self, descriptor: int, name: str, form: TranscriptFormat) -> bool:
        """Reads what is new in one transcript. Returns whether the byte budget was enough to reach its end."""
        size = os.fstat(descriptor).st_size
        cursor = self._history.cursors.get(name)
        heading = read_heading(descriptor, form)
        if heading and heading.is_subagents and not cursor:  # With a cursor, it was no subagent's when last read.
            return True
        start = cursor.bytes if cursor else 0
        rewritten = cursor is not None and (size < start or tail_hash(descriptor, start) != cursor.tail)
        if rewritten:  # Read it all again. A compaction whose key is already known is not counted twice.
            self.problems.add(Reason.STORE_INCOMPLETE)
            start = 0
        stop = min(size, start + self._budget)
        self._budget -= stop - start
        findings = scan_stream(descriptor, form, heading, start, stop, lambda _: self._pause())
        self.problems |= findings.problems
        for key in findings.keys:
            if self._keys.add(key):
                self.found[key] = Compaction(1, *key, name, self.at)
        if rewritten or findings.end > start:
            self.cursors.append(Cursor(1, name, findings.end, tail_hash(descriptor, findings.end), self.at))
        return stop == size


def tail_hash(descriptor: int, end: int) -> str:
    """Returns a hash of the bytes just before `end`. A later collection uses it to detect a rewritten file."""
    length = min(end, TAIL_BYTES)
    return hashlib.sha256(os.pread(descriptor, length, end - length)).hexdigest()
