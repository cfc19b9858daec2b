"""Shows on a terminal that something slow is still going."""

from __future__ import annotations

import _thread
import itertools
import sys
import time

from launcher.cli.output import notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Self


class Spinner:
    """Draws a spinner on stderr. It is also a listener, which erases the spinner before it prints a note."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._lock = _thread.allocate_lock()  # Importing `threading` would slow down every `start`.
        self._spinning = sys.stderr.isatty()
        self._drawn = False

    def __enter__(self) -> Self:
        if self._spinning:
            _thread.start_new_thread(self._spin, ())
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._spinning = False
            self._erase()

    def __call__(self, method: str, params: dict[str, str]) -> None:
        with self._lock:
            self._erase()
            self._spinning &= method != "progress"  # Once a set-up prints output, no spinner is needed.
            notes(method, params)

    def relabel(self, label: str) -> None:
        with self._lock:
            self._erase()
            self._label = label

    def _spin(self) -> None:
        time.sleep(0.3)
        for frame in itertools.cycle("|/-\\"):
            with self._lock:
                if not self._spinning:
                    return
                print(f"\r{frame} {self._label}", end="", file=sys.stderr, flush=True)
                self._drawn = True
            time.sleep(0.1)

    def _erase(self) -> None:
        if self._drawn:
            print("\r" + " " * (len(self._label) + 2), end="\r", file=sys.stderr, flush=True)
        self._drawn = False
