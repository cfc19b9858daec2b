"""A store's ledger, `compactions.jsonl`. It is only appended to, and is read again only if it changed on disk."""

import json
import os
import threading
from collections.abc import Sequence
from pathlib import Path

import msgspec

from launcher.compactions.files import LineDecoder, is_blank, whole_lines
from launcher.compactions.verdict import History, Record, verdict
from launcher.contract import views
from launcher.system.safe_open import open_regular

NAME = "compactions.jsonl"

_DECODER: LineDecoder[Record] = LineDecoder(Record)  # type: ignore[arg-type]

Signature = tuple[int, ...]
_MISSING: Signature = ()


class Ledger:
    """Any Python thread may read a ledger. Only one may collect at a time, which the workspace lock ensures."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self._path = os.path.join(store, NAME)
        self._lock = threading.Lock()  # Keeps a read from seeing half of an append.
        self._history = History()
        self._known: tuple[Signature, views.Compactions] | None = None

    def count_if_unchanged(self) -> views.Compactions | None:
        """Returns the cached count, or None if the file has to be read. It costs one `stat` and takes no lock."""
        known = self._known
        return known[1] if known and known[0] == self._signature() else None

    def count(self) -> views.Compactions:
        with self._lock:
            return verdict(self._refresh())

    def history(self) -> History:
        with self._lock:
            return self._refresh()

    def append(self, records: Sequence[Record]) -> None:
        # `json` escapes the lone surrogates of a file name that is not UTF-8.
        text = "".join(json.dumps(msgspec.to_builtins(record), separators=(",", ":")) + "\n" for record in records)
        with self._lock:
            history = self._refresh()
            data = memoryview((("\n" if history.torn else "") + text).encode())
            self._known = None
            with open_regular(self.store, NAME, os.O_WRONLY | os.O_APPEND | os.O_CREAT) as descriptor:
                while data:
                    data = data[os.write(descriptor, data) :]
                os.fdatasync(descriptor)
                if not history.torn:  # If this write ended a torn line, the next read must parse that line.
                    for record in records:
                        history.add(record)
                    self._known = (_signature_of(os.fstat(descriptor)), verdict(history))

    def _refresh(self) -> History:
        if self.count_if_unchanged() is None:
            self._known = None
            signature, self._history = self._read()
            self._known = (signature, verdict(self._history))
        return self._history

    def _read(self) -> tuple[Signature, History]:
        history, read = History(), 0
        try:
            with open_regular(self.store, NAME) as descriptor:
                status = os.fstat(descriptor)
                for lines, read in whole_lines(descriptor, 0, status.st_size):  # noqa: B007
                    for line in lines:
                        if (record := _DECODER.decode(line)) or not is_blank(line):
                            history.add(record)
        except FileNotFoundError:
            return _MISSING, history
        history.torn = read < status.st_size
        return _signature_of(status), history

    def _signature(self) -> Signature:
        try:
            return _signature_of(os.lstat(self._path))
        except FileNotFoundError:
            return _MISSING


def _signature_of(status: os.stat_result) -> Signature:
    return (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
