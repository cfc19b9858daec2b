"""`mosaic demo`: real commands against a temporary instance."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from launcher.cli.output import BOLD, DIM, print_json, say
from launcher.client import Client
from launcher.client.autostart import start_supervisor
from launcher.refusal import Code, Refusal


class Stage:
    def __init__(self, folder: Path, config: Path, quiet: bool) -> None:
        self._folder = folder
        self._environment = {**os.environ, "MOSAIC_CONFIG": str(config)}
        self._quiet = quiet

    def tell(self, text: str) -> None:
        if not self._quiet:
            say(f"\n# {text}", DIM)

    def mosaic(self, *words: str) -> None:
        if not self._quiet:
            say(f"$ mosaic {shlex.join(words)}", BOLD)
        done = subprocess.run(
            [sys.executable, "-P", "-m", "launcher.cli", *words],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=self._quiet,
            text=True,
            check=False,
        )
        if done.returncode:
            raise Refusal(Code.SANDBOX_FAILED, f"The demo stopped at `mosaic {words[0]}`. {done.stderr or ''}")


def run_demo(as_json: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="mosaic-demo-") as temporary:
        folder = Path(temporary)
        config = folder / "config.json"
        config.write_text(json.dumps({"dataRoot": "data", "defaults": {"harness": "stub"}}))
        start_supervisor(str(config), str(folder / "data"), tied=True)[0].close()
        with Client(config) as client:
            try:
                _play(Stage(folder, config, as_json))
                if as_json:
                    print_json(client.threads())
            finally:
                client.shutdown()


def _play(stage: Stage) -> None:
    stage.tell("A stub agent obeys directives in place of a model. Its sandbox is real.")
    stage.mosaic("start", "demo", "-m", "SH echo hello > note.txt; id; ls /")
    stage.tell("It compacts its memory, is stopped, and is resumed by the next message.")
    stage.mosaic("send", "demo", "COMPACT")
    stage.mosaic("stop", "demo")
    stage.mosaic("send", "demo", "SH cat note.txt")
    stage.tell("The compaction was counted, in a ledger that the agent cannot reach.")
    stage.mosaic("sessions", "demo")
