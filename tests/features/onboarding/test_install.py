"""Installed as a user would, away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from fixtures import pinned
from tests.support.checkout import CHECKOUT
from tests.support.installs import INSTALLER, UV
from tests.support.instance import git, kill
from tests.support.terminal import Terminal


def install(tmp_path, form, python=sys.executable):
    """Returns the installed command."""
    source = tmp_path / "source"
    for name in ("adapters", "launcher", "sandbox"):
        shutil.copytree(CHECKOUT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, source)
    environment = INSTALLER | {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    if form == "wheel":
        subprocess.run([UV, "build", "-q", "--wheel", "-o", tmp_path, source], env=environment, check=True)
        package = next(tmp_path.glob("*.whl"))
    else:
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "All"]):
            git(source, *words)
        package = f"git+file://{source}"
    subprocess.run([UV, "tool", "install", "-q", "--python", python, package], env=environment, check=True)
    shutil.rmtree(source)
    return tmp_path / "bin/mosaic"


def test_the_demo_runs_from_an_installed_copy(mosaic, tmp_path):
    program = install(tmp_path, "wheel")
    demo = subprocess.run([program, "demo"], env=mosaic.environment, cwd="/", capture_output=True, text=True)
    assert demo.returncode == 0, demo.stderr
    assert "(HEAD -> main) Add tax" in demo.stdout and "4 tasks: 3 done, 1 to approve." in demo.stdout


def test_a_short_day_on_the_python_of_conda_forge(mosaic, tmp_path, repo):
    try:
        python = pinned.conda_python()
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))
    mosaic.program = install(tmp_path, "git", python)
    mosaic.configure(harnesses={"command": {"command": ["cat"]}})
    mosaic("start", "t", "--repo", repo)
    assert mosaic.ask("t", f"SH test /proc/$PPID/exe -ef '{python.resolve()}' && echo same") == "same\n"
    with Terminal(mosaic, "exec", "t", "--", "sh", "-c", "stty size </dev/tty") as terminal:
        assert terminal.ends() == 0 and "40 100" in terminal.text
    mosaic("start", "plain", "--harness", "command")
    assert "an echo" in mosaic.ask("plain", "an echo")

    kill(mosaic.supervisor())
    assert mosaic.ask("t", "SH cat README.md") == "The app\n"
    assert mosaic("shutdown") == {"stopped": True}

    # Python's own list of authorities lacks any that the machine's owner added.
    script = "from launcher.gateway.egress.outbound import *; print(len(trusted_authorities({}).get_ca_certs()))"
    pythons = (sys.executable, mosaic.program.resolve().with_name("python"))
    assert len({subprocess.check_output([each, "-Pc", script]) for each in pythons}) == 1
