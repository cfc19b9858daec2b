"""Defines the ledger's records, and works out a count from them. It does no I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import msgspec

from launcher.contract import views

Key = tuple[str, str]
"""Identifies a compaction by its entry's id and timestamp.

The file is no part of the key, because a fork copies entries unchanged. The timestamp is, because some harnesses'
ids are unique only within one file.
"""
NO_ID = "-"
"""Stands for the id of an entry whose format has none."""


class Reason(StrEnum):
    """Why a count is not exact. When several reasons apply, the first in this order is given."""

    HARNESS_UNSUPPORTED = "harness-unsupported"
    """Mosaic cannot read this harness's transcripts, or this version of them, or the harness may have pruned them
    before Mosaic saw them. It lasts until the thread is cleared."""
    STORE_INCOMPLETE = "store-incomplete"
    """A transcript is gone, shorter, changed, mended or has a bad line, a compaction that was announced never reached
    the disk, or the ledger has a bad line. It lasts until the thread is cleared."""
    STORE_UNREADABLE = "store-unreadable"
    """The ledger or a transcript is unreadable, is no regular file or has no header. `mosaic events` shows the failure.
    Mend it, then `stop` and `resume` the thread."""
    NOT_COLLECTED = "not-collected"
    """The session has not run yet, or reading stopped at `compactionReadBytes` or `compactionStreams`. `stop` and
    `resume` read on."""


FOR_GOOD = (Reason.HARNESS_UNSUPPORTED, Reason.STORE_INCOMPLETE)
"""The reasons that are permanent: no later collection clears them."""


class Line(msgspec.Struct, tag_field="kind", rename="camel", frozen=True):
    v: Literal[1]


class Compaction(Line, tag="compaction", frozen=True):
    entry: str
    completed_at: str
    stream: str
    at: str


class Cursor(Line, tag="cursor", frozen=True):
    stream: str
    bytes: int
    tail: str
    at: str


class Collected(Line, tag="collected", frozen=True):
    at: str
    known: bool
    reason: Reason | None = None
    harness: str | None = None
    version: str | None = None


Record = Compaction | Cursor | Collected


@dataclass
class History:
    keys: set[Key] = field(default_factory=set)
    cursors: dict[str, Cursor] = field(default_factory=dict)
    last: Collected | None = None
    lasting: set[Reason] = field(default_factory=set)
    """The permanent reasons that any collection has recorded."""
    damaged: bool = False
    """Whether the ledger holds a line that is not a valid record."""
    torn: bool = False
    """Whether the ledger's last line lacks its newline."""

    def add(self, record: Record | None) -> None:
        """Takes in one line of the ledger. None stands for a line that is not a valid record."""
        match record:
            case Compaction():
                self.keys.add((record.entry, record.completed_at))
            case Cursor() if record.bytes >= 0:
                self.cursors[record.stream] = record
            case Collected():
                self.last = record
                if record.reason in FOR_GOOD:
                    self.lasting.add(record.reason)
            case _:
                self.damaged = True


class DistinctKeys:
    """A set of keys. One without an id equals any other of its time, since upgrading a file adds ids."""

    def __init__(self, keys: Iterable[Key] = ()) -> None:
        self._keys = set(keys)
        self._times = {time for _, time in self._keys}

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, key: Key) -> bool:
        """Returns whether the key is new."""
        entry, time = key
        if key in self._keys or (NO_ID, time) in self._keys or (entry == NO_ID and time in self._times):
            return False
        self._keys.add(key)
        self._times.add(time)
        return True


def first_of(reasons: Iterable[Reason]) -> Reason | None:
    found = set(reasons)
    return next((reason for reason in Reason if reason in found), None)


def count_of(found: int, reason: Reason | None, at: str | None = None) -> views.Compactions:
    """Builds a count's view. An inexact count is a lower bound above zero or None, so that 0 is always exact."""
    count = found if found or not reason else None
    return {"count": count, "known": not reason, "reason": reason, "at": at}


def verdict(history: History) -> views.Compactions:
    return count_of(len(history.keys), _why_inexact(history), history.last.at if history.last else None)


def _why_inexact(history: History) -> Reason | None:
    if history.damaged or history.torn:
        return Reason.STORE_INCOMPLETE
    if history.lasting:
        return first_of(history.lasting)
    if history.last is None:
        return Reason.NOT_COLLECTED
    return history.last.reason or (None if history.last.known else Reason.NOT_COLLECTED)
