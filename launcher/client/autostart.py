"""Starts the supervisor when a command needs one: through its systemd unit, or else in the background."""

import fcntl
import json
import os
import subprocess
import warnings

from launcher.client.connection import Connection
from launcher.contract.refusal import Code, Refusal, Unavailable
from launcher.system import instance
from launcher.system.service_files import ServiceFiles


def start_supervisor(config: str, root: str, *, tied: bool = False) -> tuple[Connection, list[str]]:
    """A connection to it, and the config's warnings if this call is the one that started it.

    A `tied` supervisor shuts down when the calling thread dies.
    """
    os.makedirs(root, mode=0o700, exist_ok=True)
    # Racing commands queue here, and all but the first then find a supervisor. filelock is slow to import.
    with open(os.path.join(root, "start.lock"), "ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            return Connection(root), []
        except (FileNotFoundError, ConnectionError):
            if (service := ServiceFiles(config)).unit.exists():
                return _start_service(service.name, config, root)
            said = _spawn([config, *(["--tied"] if tied else [])], os.path.join(root, instance.LOG))
            return Connection(root), said


def _start_service(name: str, config: str, root: str) -> tuple[Connection, list[str]]:
    from launcher.client.systemd import start_unit
    from launcher.config.load import load_settings

    # A unit's complaints go to the journal, so the config is checked here, where the person sees the result.
    said = load_settings(config, {}).warnings
    return start_unit(name, config, root), said


def _spawn(arguments: list[str], log: str) -> list[str]:
    with open(log, "ab") as stderr:
        supervisor = subprocess.Popen(
            [*instance.SUPERVISOR, "--background", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd="/",
            start_new_session=True,
        )
    assert supervisor.stdout
    with supervisor.stdout as pipe:
        greeting = json.loads(pipe.readline() or "{}")
    with warnings.catch_warnings(action="ignore", category=ResourceWarning):
        del supervisor  # It is meant to outlive us.
    match greeting:
        case {"warnings": list(said)}:
            return said
        case {"error": {"code": Code.EXISTS}}:  # `mosaic serve` was quicker.
            return []
        case {"error": {"code": code, "message": message}}:
            raise Refusal.of(code, message)
    raise Unavailable(f"The supervisor did not start. The end of {log} says why.")
