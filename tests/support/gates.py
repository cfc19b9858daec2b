"""Ways to hold Mosaic in the middle of some work, and to wait for commands that may never return."""

import subprocess
from contextlib import contextmanager

import psutil
import pytest

from tests.support.instance import until

PATIENCE = 10
"""Seconds. More than a run's grace period, and less than any deadline that would end held work by itself."""


class KeyGate:
    """A provider whose key command waits while the gate is closed. That holds up the wake of a thread with `MODEL`."""

    MODEL = "gated/m"

    def __init__(self, mosaic, model):
        self._closed = mosaic.folder / "gate-closed"
        self._waiter = mosaic.folder / "gate-waiter"
        wait = f"while [ -e {self._closed} ]; do sleep 0.05; done"
        command = f"if [ -e {self._closed} ]; then ({wait}) & echo $! > {self._waiter}; wait; fi; echo made-up"
        provider = {"api": "openai-completions", "baseUrl": f"{model.url}/v1", "apiKeyCommand": command}
        mosaic.configure(providers={"gated": provider})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.open()

    def close(self):
        self._waiter.write_text("")
        self._closed.touch()

    def open(self):
        self._closed.unlink(missing_ok=True)

    def reached(self):
        """Returns once a key command is waiting, with the child process that does its waiting."""
        return psutil.Process(int(until(self._waiter.read_text)))


@contextmanager
def in_background(mosaic, *words):
    """A command that runs during the block, and is killed after it if it has not ended."""
    with mosaic.spawn(*words) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(process, status=0):
    """Fails the test, where a plain wait would hang it, if the command does not end."""
    try:
        stdout, stderr = process.communicate(timeout=PATIENCE)
    except subprocess.TimeoutExpired:
        pytest.fail(f"`mosaic {' '.join(process.args[1:])}` did not return", pytrace=False)
    assert process.returncode == status, (stdout, stderr)
    return stdout


def promptly(mosaic, *words):
    with in_background(mosaic, *words) as process:
        return output_of(process)
