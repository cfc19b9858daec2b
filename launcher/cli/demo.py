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
from launcher.contract.refusal import Code, Refusal


class Stage:
    """Runs the demo's commands in its folder, and prints each of them with a commentary."""

    def __init__(self, folder: Path, config: Path, quiet: bool) -> None:
        self._folder = folder
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        self._environment |= {"MOSAIC_CONFIG": str(config), "GIT_CONFIG_GLOBAL": os.devnull}
        for who in ("AUTHOR", "COMMITTER"):
            self._environment |= {f"GIT_{who}_NAME": "Demo", f"GIT_{who}_EMAIL": "demo@mosaic.invalid"}
        self._quiet = quiet

    def tell(self, text: str) -> None:
        if not self._quiet:
            say(f"\n# {text}", DIM)

    def run(self, program: str, *words: str, shown: str | None = None) -> None:
        if not self._quiet:
            say(f"$ {program} {shown or shlex.join(words)}", BOLD)
        command = [sys.executable, "-P", "-m", "launcher.cli"] if program == "mosaic" else [program]
        done = subprocess.run(
            [*command, *words],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=self._quiet,
            text=True,
            check=False,
        )
        if done.returncode:
            raise Refusal(Code.SANDBOX_FAILED, f"The demo stopped at `{program} {words[0]}`. {done.stderr or ''}")


def run_demo(as_json: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="mosaic-demo-") as temporary:
        folder = Path(temporary)
        config = folder / "config.json"
        config.write_text(json.dumps({"dataRoot": "data", "defaults": {"harness": "stub"}}))
        (folder / "app").mkdir()
        start_supervisor(str(config), str(folder / "data"), tied=True)[0].close()
        with Client(config) as client:
            try:
                _play(Stage(folder / "app", config, as_json), client)
                if as_json:
                    print_json(client.threads())
            finally:
                client.shutdown()


def _launch(name: str, task: str, work: str) -> str:
    commit = f"SH echo '{name} works' > {name}.txt && git add -A && git commit -qm 'Add {name}' && echo Committed."
    return "TOOL launch " + json.dumps({"name": name, "role": "coder", "task": task, "message": work + commit})


def _play(stage: Stage, client: Client) -> None:
    stage.tell("A repository and two tasks. The agents are stubs, which obey directives. Their sandboxes are real.")
    stage.run("git", "init", "--quiet", "--initial-branch", "main")
    stage.run("git", "commit", "--quiet", "--allow-empty", "--message", "Begin")
    stage.run("mosaic", "task", "add", "T-1", "Add login")
    stage.run("mosaic", "task", "add", "T-2", "Add search")

    stage.tell("A PM launches a coder for each, on a clone of its own.")
    orders = "\n".join([_launch("login", "T-1", ""), _launch("search", "T-2", "COMPACT\n")])
    stage.run(
        "mosaic",
        "start",
        "pm",
        "--role",
        "pm",
        "--no-wait",
        "-m",
        orders,
        shown="start pm --role pm --no-wait -m 'TOOL launch ...'",
    )
    client.wait(next(client.log("pm"))["id"])
    for request in [row for row in client.log("pm") if row["from"] == "pm" and row["class"] == "REQUEST"]:
        stage.tell(f"The PM hears from {request['to']}: {' '.join(client.wait(request['id'])['text'].split())}")

    stage.tell("A coder that is stopped wakes with its next message, with its work and its memory.")
    stage.run("mosaic", "stop", "search")
    stage.run("mosaic", "send", "search", "SH git log --oneline")

    stage.tell("You review the work, and take it.")
    stage.run("mosaic", "diff", "login")
    for name in ("login", "search"):
        stage.run("mosaic", "pull", name)
    stage.run("git", "--no-pager", "log", "--oneline", "--graph", "--decorate", "--all")

    stage.tell("One of them compacted its memory. That was counted, in a ledger that no agent can reach.")
    stage.run("mosaic", "ls")
