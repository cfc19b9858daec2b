"""Connects this process's stdio to a command in a sandbox, through pipes that the runner made."""

import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from launcher.cli.output import print_json
from launcher.client import Client, views


def run_piped(client: Client, thread: str, argv: list[str], as_json: bool) -> int:
    captured = {"stdout": bytearray(), "stderr": bytearray()}
    sinks = [output.extend for output in captured.values()] if as_json else [partial(write_all, n) for n in (1, 2)]
    ended, end = os.pipe()
    readers: list[threading.Thread] = []

    def started(method: str, _: object) -> None:
        if method == "started":
            stdin, *outputs = client.connection.descriptors
            threading.Thread(target=_feed, args=(stdin,), daemon=True).start()
            for pipe, sink in zip(outputs, sinks, strict=True):
                readers.append(threading.Thread(target=drain, args=(pipe, sink, ended), daemon=True))
                readers[-1].start()

    try:
        status = client.execute(thread, argv, started)
    finally:
        os.close(end)
        for reader in readers:
            reader.join()
    if as_json:
        print_json({**status, **{name: output.decode(errors="replace") for name, output in captured.items()}})
    return exit_status(status)


def exit_status(status: views.ExitStatus) -> int:
    return 128 + status["signal"] if status["signal"] else status["code"] or 0


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def drain(pipe: int, sink: Callable[[bytes], None], ended: int) -> None:
    """Copies `pipe` to `sink` until the command ends, which `ended` signals by becoming readable.

    It does not wait for the pipe to close, because a background child may keep the pipe open.
    """
    with suppress(OSError):
        rest = 1 << 20  # The most to read after the command ends. No pipe or terminal buffers more.
        while (
            rest > 0 and pipe in (ready := select.select([pipe, ended], [], [])[0]) and (data := os.read(pipe, 1 << 16))
        ):
            sink(data)
            rest -= len(data) if ended in ready else 0
    os.close(pipe)


def _feed(stdin: int) -> None:
    with suppress(OSError):
        while data := os.read(0, 1 << 16):
            write_all(stdin, data)
    os.close(stdin)
