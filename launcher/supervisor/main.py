"""The supervisor's process: `mosaic serve`, or what the first command starts in the background."""

import argparse
import json
import logging
import os
import resource
import signal
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path

import filelock
import prctl
import trio

from launcher.config.load import load_settings
from launcher.contract import views
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import AlreadyExists, InvalidConfig, Unavailable
from launcher.records.storage.database import rehearse_migration
from launcher.records.storage.reserve import Reserve
from launcher.rpc.lifetime import Successor
from launcher.supervisor.lifecycle import supervise
from launcher.system import instance
from launcher.system.paths import DataRoot

log = logging.getLogger("launcher")

PREDECESSOR_SECONDS = 60
LOG_BYTES = 4 << 20


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("config")
    parser.add_argument("--json", action="store_true", help="greet, or refuse, with a line of JSON")
    parser.add_argument("--background", action="store_true", help="as --json, and log only to the file")
    parser.add_argument("--tied", action="store_true", help="shut down when the parent dies")
    # An earlier version passes these two to a later one, so they never change.
    parser.add_argument("--rehearse", metavar="ROOT", help="only check that this version could serve that data root")
    parser.add_argument("--listener", type=int, metavar="FD", help="the socket that a restart has handed on")
    options = parser.parse_args()
    if options.listener is not None:
        os.set_inheritable(options.listener, False)
    as_json = options.json or options.background

    def greet(status: views.Supervisor) -> None:
        for warning in status["warnings"]:
            log.warning("%s", warning)
        log.info("Serving %s as process %d", status["dataRoot"], status["pid"])
        if as_json:
            _say(status)

    prctl.set_dumpable(False)  # The keys are in this process's memory.
    prctl.set_name("mosaic-super")
    if options.tied:
        prctl.set_pdeathsig(signal.SIGTERM)
    os.chdir("/")
    # After each of its system calls, the event loop waits this long for a Python thread that is busy.
    sys.setswitchinterval(0.0001)
    # Each run takes a dozen descriptors, and two for each connection that it makes. Runners lower it again.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        settings = load_settings(options.config, dict(os.environ))
        if options.rehearse:
            _rehearse(settings.root, Path(options.rehearse))
            return 0
        settings.root.mkdir(0o700, parents=True, exist_ok=True)
        root = DataRoot(settings.root.resolve())
        with _only_supervisor(root):
            _log_to(root.path / instance.LOG, also_stderr=not options.background)
            reserve = Reserve(root.database)
            reserve.release_spare()  # The disk may be full.
            try:
                handover = trio.run(supervise, root, settings, greet, options.listener)
            finally:
                reserve.refill()
            if handover:
                _become(*handover, options)
    except Exception as error:
        refusal = as_refusal(error)
        if as_json:
            _say({"error": {"code": refusal.code, "message": refusal.message}})
        if not as_json or options.listener is not None:  # After a restart, nobody may be reading the JSON.
            print(f"mosaic: {refusal}", file=sys.stderr)
        return 1
    return 0


def _rehearse(configured: Path, served: Path) -> None:
    if configured.resolve() != served.resolve():
        message = (
            f"The config's dataRoot is now {configured}, not {served}. A restart cannot move it, so change it back."
        )
        raise InvalidConfig(message)
    rehearse_migration(DataRoot(served.resolve()).database)


def _become(successor: Successor, listener: int, options: argparse.Namespace) -> None:
    """The process stays the same, so systemd, or the terminal of `mosaic serve`, keeps its supervisor."""
    flags = [f"--{name}" for name in ("json", "background", "tied") if getattr(options, name)]
    log.info("Restarting")
    os.set_inheritable(listener, True)
    arguments = [*successor.command, options.config, *flags, "--listener", str(listener)]
    os.execve(arguments[0], arguments, successor.environment)


def _say(value: object) -> None:
    with suppress(BrokenPipeError):  # The command that started us was interrupted.
        os.write(1, json.dumps(value).encode() + b"\n")


@contextmanager
def _only_supervisor(root: DataRoot) -> Iterator[None]:
    """One that holds the lock and does not listen is on its way in or out, and is waited for."""
    lock = filelock.FileLock(root.path / "supervisor.lock", fallback_to_soft=False, preserve_lock_file=True)
    deadline = time.monotonic() + PREDECESSOR_SECONDS
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.05)
        except filelock.Timeout:
            with suppress(FileNotFoundError, ConnectionError):
                with socket.socket(socket.AF_UNIX) as probe, instance.socket_address(str(root.path)) as address:
                    probe.connect(address)
                message = f"A supervisor already serves {root.path}. `mosaic shutdown` ends it."
                raise AlreadyExists(message) from None
            if time.monotonic() > deadline:
                message = f"A supervisor holds {lock.lock_file} and does not listen. End the process mosaic-super."
                raise Unavailable(message) from None
    try:
        yield
    finally:
        lock.release()


def _log_to(path: Path, also_stderr: bool) -> None:
    handlers: list[logging.Handler] = [RotatingFileHandler(path, maxBytes=LOG_BYTES, backupCount=1)]
    if also_stderr:
        handlers.append(logging.StreamHandler())
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", handlers=handlers)
    logging.raiseExceptions = False  # A full disk.
    log.setLevel(logging.INFO)
