"""Runs the harness process, and does the I/O that its adapter's driver asks for."""

import binascii
import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from adapters import registry
from adapters.adapter import Image, Invocation, Step
from adapters.protocol.lines import MALFORMED, Json, LineSplitter, decode, encode
from adapters.protocol.orders import HarnessSpec, Steer, Turn
from adapters.protocol.prompt import now, render_request, render_steer
from adapters.protocol.reports import (
    MAX_TEXT_BYTES,
    Finished,
    HarnessEnded,
    HarnessReady,
    ProtocolBroken,
    Report,
    Text,
    TurnEnded,
)
from adapters.runner.children import Children
from adapters.runner.loop import Loop, Outbox

MAX_LINE_BYTES = 64 << 20
_STDERR_BYTES = 2000
_REPEAT_SECONDS = 0.5
_TEXT_PIECE = 1 << 16


class Harness:
    def __init__(self, loop: Loop, children: Children, spec: HarnessSpec, report: Callable[[Report], None]) -> None:
        adapter = registry.load(spec.adapter)
        invocation = prepare(spec)
        self.driver = adapter.driver()
        self.running = True
        self._loop = loop
        self._children = children
        self._report = report
        self._splitter = LineSplitter(MAX_LINE_BYTES)
        self._stderr = b""
        self._is_strict = adapter.is_strict
        self._is_ready = False
        self._garbage = ""
        """Tells of the latest line that was no JSON message."""
        self._repeats_interrupt = adapter.repeats_interrupt
        self._turns_ended = 0
        self._after_stop: Callable[[], None] | None = None
        self._child = children.spawn(invocation.argv, invocation.environment, self._ended)
        self._stdin = Outbox(loop, self._child.stdin)
        self._watch(self._child.stdout, self._read_events)
        self._watch(self._child.stderr, self._keep_stderr)
        self.perform(invocation.reports)
        self.perform(self.driver.start(spec))
        if adapter.has_handshake:
            loop.after(spec.start_seconds, lambda: self._check_is_ready(spec.start_seconds))

    def perform(self, steps: Iterable[Step]) -> None:
        for step in steps:
            match step:
                case dict():
                    self._stdin.write(encode(step))
                case Text(text):
                    for start in range(0, len(text), _TEXT_PIECE):
                        self._report(Text(text[start : start + _TEXT_PIECE]))
                case Finished() | TurnEnded():
                    self._turns_ended += 1
                    self._report(step._replace(text=_within_limit(step.text)))
                case _:
                    self._is_ready |= isinstance(step, HarnessReady)
                    self._report(step)

    def prompt(self, state: Json, turn: Turn) -> None:
        self.perform(self.driver.prompt(render_request(state, now(), turn), _read_images(turn.images)))

    def steer(self, steer: Steer) -> None:
        self.perform(self.driver.steer(steer.message, render_steer(steer), _read_images(steer.images)))

    def interrupt(self) -> None:
        turn, steps = self._turns_ended, list(self.driver.interrupt())

        def repeat() -> None:
            if self.running and self._turns_ended == turn:
                self.interrupt()

        self.perform(steps)
        if steps and self._repeats_interrupt:
            self._loop.after(_REPEAT_SECONDS, repeat)

    def stop(self) -> None:
        self._children.stop(self._child.pid)

    def stop_then(self, then: Callable[[], None]) -> None:
        """Stop the harness without ending the run, and call `then` once it has exited."""
        self._after_stop = then
        self.stop()

    def _watch(self, pipe: int, consume: Callable[[bytes], None]) -> None:
        def read() -> None:
            with suppress(BlockingIOError):
                if data := os.read(pipe, 1 << 20):
                    consume(data)
                else:
                    del self._loop.readers[pipe]

        os.set_blocking(pipe, False)
        self._loop.readers[pipe] = read

    def _read_events(self, data: bytes) -> None:
        for line in self._splitter.feed(data):
            if not (event := decode(line)):
                shown = "over 64 MiB" if line is None else repr(line[:200].decode(errors="replace"))
                self._garbage = f"it printed a line that is no JSON message: {shown}"
                if self._is_strict:
                    self._report(ProtocolBroken(self._garbage))
                continue
            # The agent can write to its harness's stdout. A malformed event must not end the runner.
            with suppress(*MALFORMED):
                self.perform(self.driver.receive(event))

    def _check_is_ready(self, seconds: float) -> None:
        if self.running and not self._is_ready:
            why = f"it did not finish its handshake in {seconds:g} s (startSeconds)"
            if self._garbage:
                why += f", and {self._garbage}"
            said = self._stderr.decode(errors="replace").strip()
            self._report(ProtocolBroken(f"{why}: {said}" if said else why))

    def _keep_stderr(self, data: bytes) -> None:
        self._stderr = (self._stderr + data)[-_STDERR_BYTES:]

    def _ended(self, status: int) -> None:
        for pipe in (self._child.stdout, self._child.stderr):
            if read := self._loop.readers.get(pipe):
                read()  # Take its remaining output. One read is enough to empty a pipe.
            self._loop.close(pipe)
        self._stdin.close()
        self.running = False
        if self._after_stop:
            self._after_stop()
        else:
            self._report(HarnessEnded(status, self._stderr.decode(errors="replace").strip()))


def prepare(spec: HarnessSpec) -> Invocation:
    """Write the files and links that the harness needs, and return how to start it."""
    invocation = registry.load(spec.adapter).invoke(spec)
    for path in (*invocation.files, *invocation.links):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if os.path.isdir(path) and not os.path.islink(path):
            os.rename(path, f"{path}.{os.urandom(4).hex()}")
        with suppress(FileNotFoundError):
            os.unlink(path)
    for path, content in invocation.files.items():
        with open(path, "x", encoding="utf-8") as file:
            file.write(content)
    for path, destination in invocation.links.items():
        os.symlink(destination, path)
    return invocation


def _read_images(media_types: Mapping[str, str]) -> list[Image]:
    images = []
    for path, media_type in media_types.items():
        with suppress(FileNotFoundError), open(path, "rb") as file:  # The person may have deleted it to free space.
            images.append(Image(media_type, binascii.b2a_base64(file.read(), newline=False).decode()))
    return images


def _within_limit(text: str) -> str:
    encoded = text.encode(errors="replace")
    if len(encoded) <= MAX_TEXT_BYTES:
        return text
    return encoded[: MAX_TEXT_BYTES - 100].decode(errors="ignore") + "\n[The answer was cut at 4 MiB.]"
