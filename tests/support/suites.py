"""A small Python project whose tests real pytest runs, and authors that edit it."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.support.instance import git

PYTEST = f"{Path(sys.executable).resolve()} -m pytest -q -p no:cacheprovider"
TESTS = {"run": PYTEST + " --continue-on-collection-errors -o junit_family=xunit1 --junitxml={report} {files}"}
_PACKAGES = str(Path(pytest.__file__).parent.parent)
SANDBOX = {"readOnly": [_PACKAGES], "env": {"PYTHONPATH": _PACKAGES, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}}

CALC = {
    "calc.py": "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n",
    "tests/test_add.py": (
        "import pytest\nfrom calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n\n\n"
        "@pytest.mark.parametrize('a', [0, 1, 2])\ndef test_zero(a):\n    assert add(a, 0) == a\n"
    ),
    "tests/test_half.py": "from calc import half\n\n\ndef test_half():\n    assert half(5) == 2\n",
    "pyproject.toml": '[project]\nname = "calc"\ndependencies = []\n',
    ".gitignore": "__pycache__\n",
}


def commit_files(repo, files):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text)
    git(repo, "add", "-A")
    git(repo, "commit", "-qm", "Write files")


def calc_project(mosaic, repo, **entry):
    commit_files(repo, CALC)
    mosaic.configure(projects={"app": {"repo": str(repo), "check": PYTEST, "tests": TESTS, "sandbox": SANDBOX} | entry})


def replaces(file, text, replacement):
    script = (
        "import sys; f, a, b = sys.argv[1:]; t = open(f).read(); assert a in t; open(f, 'w').write(t.replace(a, b))"
    )
    return shlex.join([str(Path(sys.executable).resolve()), "-c", script, file, text, replacement])


def appends(file, text):
    return f"mkdir -p $(dirname {file}) && printf %s {shlex.quote(text)} >> {file}"


def makes(mosaic, repo, name, *edits):
    """A new thread, with one commit that has these edits."""
    with mosaic.served() as client:
        client.start(name, repo=str(repo))
    mosaic.run("exec", name, "--", "sh", "-c", " && ".join([*edits, "git add -A", "git commit -qm Change"]))


def findings(evidence):
    return {test["name"].rpartition("::")[2]: test["finding"] for test in evidence["tests"]}
