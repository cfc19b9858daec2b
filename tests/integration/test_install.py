"""Installed as a user would, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.instance import git

CHECKOUT = Path(__file__).resolve().parents[2]
UV = shutil.which("uv") or str(CHECKOUT / ".tools/bin/uv")
# Read at import, before the environment is cleared. The installer alone gets these, to reach its index.
INSTALLER = {
    name: value
    for name, value in os.environ.items()
    if name in ("HOME", "PATH") or name.upper().startswith(("UV_", "SSL_", "XDG_")) or name.upper().endswith("_PROXY")
}


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(mosaic, tmp_path, form):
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
    subprocess.run([UV, "tool", "install", "-q", "--python", sys.executable, package], env=environment, check=True)
    shutil.rmtree(source)
    demo = subprocess.run(
        [tmp_path / "bin/mosaic", "demo"], env=mosaic.environment, cwd="/", capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stderr
    assert "(mosaic/search) Add search" in demo.stdout
