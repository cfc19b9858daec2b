"""`mosaic demo`: real commands against a temporary instance."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from launcher.cli.commands.landing import landing_text
from launcher.cli.output import BOLD, DIM, print_json, say
from launcher.client import Client
from launcher.client.autostart import start_supervisor
from launcher.contract.refusal import SandboxFailed

_CHECK = "! grep broken ./*.txt\n"
_BACKLOG = "- T-1: Add login\n- T-2: Add search (after T-1)\n- T-3: Add export\n"


class Demo:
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
            raise SandboxFailed(f"The demo stopped at `{program} {words[0]}`. {done.stderr or ''}")


def run_demo(as_json: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="mosaic-demo-") as temporary:
        folder = Path(temporary)
        config = folder / "config.json"
        settings = {"dataRoot": "data", "defaults": {"harness": "stub"}, "projects": {"app": {"check": "sh check.sh"}}}
        config.write_text(json.dumps(settings))
        (folder / "app").mkdir()
        (folder / "app/check.sh").write_text(_CHECK)
        (folder / "backlog.md").write_text(_BACKLOG)
        start_supervisor(str(config), str(folder / "data"), tied=True)[0].close()
        with Client(config) as client:
            try:
                _play(Demo(folder / "app", config, as_json), client)
                if as_json:
                    print_json(client.threads())
            finally:
                client.shutdown()


def _launch(name: str, task: str, text: str, first: str = "") -> str:
    """The directive by which the stub PM launches a stub coder, with the directives for that coder."""
    commit = f"SH echo '{text}' > {name}.txt && git add -A && git commit -qm 'Add {name}' && echo All tests pass."
    return "TOOL launch " + json.dumps({"name": name, "role": "coder", "task": task, "message": first + commit})


def _land(stage: Demo, client: Client, name: str) -> None:
    """Does what a PM with a model does by itself: it waits for the coder's answer, and queues the work."""
    answer = client.wait(next(client.log(name))["id"])["text"].splitlines()[-1]
    client.ask("pm", "TOOL land " + json.dumps({"thread": name}))
    landing = client.thread(name)["landing"]
    assert landing
    outcome = landing_text(client.wait_for_landing(landing["id"])).partition("\n")[0]
    stage.tell(f'{name} answers "{answer}" The PM queues its work.\n# {outcome}')


def _play(stage: Demo, client: Client) -> None:
    stage.tell("No model is called here. The agents are the stub, which obeys directives that this demo writes.")
    stage.tell("The sandboxes, the checks and the commits are real. First a repository, whose check is check.sh.")
    stage.run("git", "init", "--quiet", "--initial-branch", "main")
    stage.run("git", "add", "check.sh")
    stage.run("git", "commit", "--quiet", "--message", "Begin")
    stage.run("mosaic", "init", "--yes", "--project", "app")

    stage.tell("The evening: a backlog, and one `start`. The PM launches a coder for each task that is ready.")
    stage.run("mosaic", "task", "add", "--from", "../backlog.md")
    orders = "\n".join([_launch("login", "T-1", "works"), _launch("export", "T-3", "is broken")])
    start = ("start", "pm", "--role", "pm", "--no-wait", "-m")
    stage.run("mosaic", *start, orders, shown=shlex.join([*start, "TOOL launch ..."]))
    client.wait(next(client.log("pm"))["id"])
    _land(stage, client, "login")
    stage.tell("That frees T-2, so the PM launches a coder for it.")
    client.ask("pm", _launch("search", "T-2", "works", first="COMPACT\n"))
    _land(stage, client, "search")
    _land(stage, client, "export")

    stage.tell("The morning. Only checked commits are on main. The stub reports no cost, so that is unknown.")
    stage.run("git", "--no-pager", "log", "--oneline", "--decorate")
    stage.run("mosaic", "report")
