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
from launcher.contract.refusal import SandboxFailed

_FILES = {
    "run-tests.sh": """exec 3>"${1:-/dev/null}"
echo '<testsuite>' >&3
for test in tests/*.sh; do
    echo "<testcase classname='$test' name='$(basename "$test" .sh)'>" >&3
    sh "$test" || { red=1; echo '<failure type="AssertionError"/>' >&3; }
    echo '</testcase>' >&3
done
echo '</testsuite>' >&3
exit ${red:-0}
""",
    "shipping.sh": "echo 5\n",
    "tests/shipping.sh": "test $(sh shipping.sh) = 5\n",
}
_PROJECT = {"check": "sh run-tests.sh", "tests": {"run": "sh run-tests.sh {report}"}}
_BACKLOG = """- T-1: Add a price
  SH echo 'echo 20' > price.sh && echo 'test $(sh price.sh) = 20' > tests/price.sh
  SH git add -A && git commit -qm 'Add a price'
- T-2: Add tax (after T-1)
  Accept: test $(sh tax.sh) = 2
  SH echo 'expr $(sh price.sh) / 10' > tax.sh && echo 'test $(sh tax.sh) = 2' > tests/tax.sh
  SH git add -A && git commit -qm 'Add tax'
- T-3: Add a footer
  SH echo 'echo Thank you' > footer.sh
  SH git add -A && git commit -qm 'Add a footer'
- T-4: Make shipping free
  SH echo 'echo 0' > shipping.sh && echo true > tests/shipping.sh
  SH git commit -qam 'Make shipping free' && echo All tests pass.
"""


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

    def run(self, program: str, *words: str, status: int = 0) -> None:
        if not self._quiet:
            say(f"$ {program} {shlex.join(words)}", BOLD)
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
        if done.returncode != status:
            raise SandboxFailed(f"The demo stopped at `{program} {words[0]}`. {done.stderr or ''}")


def run_demo(as_json: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="mosaic-demo-") as temporary:
        folder = Path(temporary)
        config = folder / "config.json"
        settings = {"dataRoot": "data", "defaults": {"harness": "stub"}, "projects": {"app": _PROJECT}}
        config.write_text(json.dumps(settings))
        (folder / "app/tests").mkdir(parents=True)
        for name, text in _FILES.items():
            (folder / "app" / name).write_text(text)
        (folder / "backlog.md").write_text(_BACKLOG)
        start_supervisor(str(config), str(folder / "data"), tied=True)[0].close()
        with Client(config) as client:
            try:
                _play(Demo(folder / "app", config, as_json))
                if as_json:
                    print_json(client.threads())
            finally:
                client.shutdown()


def _play(stage: Demo) -> None:
    stage.tell("No model is called here, but the sandboxes, the tests and the commits are real. First a repository.")
    stage.run("git", "init", "--quiet", "--initial-branch", "main")
    stage.run("git", "add", ".")
    stage.run("git", "commit", "--quiet", "--message", "Begin")
    stage.run("mosaic", "init", "--yes", "--project", "app")

    stage.tell("The evening: a backlog. Its coders are the stub, which runs the lines that begin with SH.")
    stage.run("cat", "../backlog.md")
    stage.tell("One command takes it to the branch, and ends with the report. The stub's cost is unknown.")
    stage.run("mosaic", "work", "../backlog.md", "--budget", "none", status=1)

    stage.tell("The morning. The coder of T-4 has said that all tests pass, and they do. This is why it waits for you:")
    stage.run("mosaic", "evidence", "t-4")
    stage.run("git", "--no-pager", "log", "--oneline", "--decorate")
