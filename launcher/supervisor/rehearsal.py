"""Asks an installed Mosaic whether it could take over, while the supervisor that it would replace still serves.

The other side is `python -m launcher.supervisor --rehearse`, which may be of any later version.
"""

import json
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from launcher.contract.refusal import Code, Refusal
from launcher.system import instance

_SECONDS = 600


def supervisor_command(python: str | None) -> list[str]:
    return [python or instance.SUPERVISOR[0], *instance.SUPERVISOR[1:]]


def rehearse(command: list[str], config: str, root: str, environment: Mapping[str, str]) -> None:
    """Refuses unless that version loads, accepts the config, and can migrate a copy of the database."""
    code: str = Code.UNAVAILABLE
    try:
        done = subprocess.run(
            [*command, config, "--json", "--rehearse", root],
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = f"{error}. Install it again."
    else:
        if done.returncode == 0:
            return
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        problem = f"{last_words or f'It exited with status {done.returncode}'}. Install a version that works."
        with suppress(ValueError, LookupError, TypeError):
            refusal = json.loads(done.stdout)["error"]
            code, problem = refusal["code"], refusal["message"]
    raise Refusal.of(code, f"The installed Mosaic could not take over, so the supervisor goes on as it was. {problem}")
