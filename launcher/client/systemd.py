"""Talks to the user's systemd, and starts a supervisor through its unit."""

import os
import subprocess
import time
from contextlib import suppress

from launcher.client.connection import Connection, running_data_root
from launcher.contract.refusal import Refusal, Unavailable
from launcher.system import instance

_START_SECONDS = 90
_STOP_SECONDS = 120
"""systemd kills a unit that takes 90 s to stop, so no call needs longer than this."""


def systemctl(*words: str) -> str:
    # cron and su leave XDG_RUNTIME_DIR unset, and systemctl finds the user's systemd by it.
    environment = {"XDG_RUNTIME_DIR": f"/run/user/{os.geteuid()}", **os.environ}
    argv = ["systemctl", "--user", *words]
    try:
        done = subprocess.run(
            argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_STOP_SECONDS
        )
    except OSError as error:
        problem = error.strerror
    except subprocess.TimeoutExpired:
        problem = "it did not answer"
    else:
        if done.returncode == 0:
            return done.stdout
        problem = " ".join(done.stderr.split()).rstrip(".") or f"status {done.returncode}"
    raise Unavailable(f"`{' '.join(argv)}` failed: {problem}.")


def unit_properties(name: str) -> dict[str, str]:
    lines = systemctl("show", "--property=ActiveState,MainPID,UnitFileState", name).splitlines()
    return {key: value for key, _, value in (line.partition("=") for line in lines)}


def start_unit(name: str, config: str, root: str) -> Connection:
    """Start the unit and wait until its supervisor listens. Nothing is started outside the unit if that fails."""
    with suppress(Unavailable):  # systemd refuses this for a unit that it has not loaded yet.
        systemctl("reset-failed", name)
    try:
        systemctl("start", name)
        return _await_supervisor(name, config, root)
    except Refusal as refusal:
        instance.refuse_if_damaged(root)
        advice = (
            f"`journalctl --user -u {name}` has the unit's log. `mosaic service install` writes the unit again, "
            "and `mosaic service uninstall` lets commands start the supervisor without it."
        )
        message = f"The supervisor did not start through {name}. {refusal.message} {advice}"
        raise Unavailable(message) from None


def _await_supervisor(name: str, config: str, root: str) -> Connection:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        for _ in range(25):
            with suppress(FileNotFoundError, ConnectionError):
                return Connection(root)
            time.sleep(0.02)
        if (served := running_data_root(config)) and os.path.realpath(served) != os.path.realpath(root):
            raise Unavailable(f"It serves {served}, but this shell's data root is {root}.")
        state = unit_properties(name)["ActiveState"]
        if state == "failed":
            raise Unavailable("The unit failed.")
        if state == "inactive":  # The last supervisor was still on its way out, so `start` did nothing.
            systemctl("start", name)
    raise Unavailable(f"It was not listening after {_START_SECONDS} s.")
