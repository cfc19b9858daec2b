"""The main loop of the stub and the `command` harness. It reads what `PlainDriver` writes, and prints reports."""

from __future__ import annotations

import os
import select
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from adapters.protocol.lines import LineSplitter, decode, encode
from adapters.protocol.reports import Finished, HarnessReport, Steered
from adapters.protocol.wire import named_fields

if TYPE_CHECKING:
    import subprocess

_STDIN = 0


class Interrupted(Exception):
    pass


def tell(report: HarnessReport) -> None:
    sys.stdout.buffer.write(encode({type(report).__name__: named_fields(report)}))
    sys.stdout.buffer.flush()


class Turns:
    def __init__(self) -> None:
        self._splitter = LineSplitter(64 << 20)
        self._lines: deque[bytes | None] = deque()
        self._steers: deque[tuple[int, str]] = deque()
        # SIGCHLD makes this pipe readable. A pidfd would do too, but some builds of Python cannot open one.
        self._signalled, notify = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(notify, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def serve(self, prompt: Callable[[str], Finished], compact: Callable[[], Finished]) -> None:
        while self._fill():
            self._steers.clear()  # Those that the last turn did not take are dropped.
            try:
                match decode(self._lines.popleft()):
                    case {"type": "prompt", "request": str(request)}:
                        tell(prompt(request))
                    case {"type": "compact"}:
                        tell(compact())
            except Interrupted:
                tell(Finished(False, "interrupted"))

    def wait(self, descriptors: Sequence[int] = (), seconds: float | None = None) -> list[int]:
        """Wait, and return the readable `descriptors`. Any input on stdin but a steer raises `Interrupted`."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while True:
            ready = [_STDIN] if self._lines else select.select([_STDIN, *descriptors], [], [], seconds)[0]
            if _STDIN not in ready:
                return ready
            match decode(self._lines[0]) if self._fill() else None:
                case {"type": "steer", "message": int(message), "request": str(request)}:
                    self._lines.popleft()
                    self._steers.append((message, request))
                case _:
                    raise Interrupted
            seconds = None if deadline is None else max(0, deadline - time.monotonic())

    def steers(self) -> Iterator[str]:
        """Take the steers that came while the turn was waiting, and report each as heard."""
        while self._steers:
            message, request = self._steers.popleft()
            tell(Steered(message))
            yield request

    def finish(self, process: subprocess.Popen[bytes], output: Callable[[bytes], None] | None = None) -> int:
        """Return the status once the process exits. Its pipe may stay open longer, held by a background child."""
        pipes = [process.stdout.fileno()] if process.stdout else []
        try:
            while process.poll() is None:
                if self._signalled in self.wait([self._signalled, *pipes]):
                    os.read(self._signalled, 4096)
                elif not _pass_on(pipes[0], output):
                    pipes.clear()
            for pipe in select.select(pipes, [], [], 0)[0]:
                _pass_on(pipe, output)
        except (Interrupted, SystemExit):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
        finally:
            process.wait()
        return process.returncode

    def _fill(self) -> bool:
        while not self._lines:
            if not (data := os.read(_STDIN, 1 << 16)):
                return False
            self._lines.extend(self._splitter.feed(data))
        return True


def _pass_on(pipe: int, output: Callable[[bytes], None] | None) -> bool:
    data = os.read(pipe, 1 << 20)
    if output:
        output(data)
    return bool(data)
