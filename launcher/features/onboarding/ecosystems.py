"""Tells from a repository's files how its dependencies are installed. It reads those files, and runs none."""

import re
import shlex
import tomllib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any

from launcher.features.onboarding import preparable
from launcher.features.onboarding.preparable import Read as Read
from launcher.features.onboarding.preparable import Split

PYTEST_FILES = ("pytest.ini", "conftest.py")
_MAY_NAME_PYTEST = ("uv.lock", "pyproject.toml", "setup.py", "setup.cfg", "tox.ini")
_TEST_EXTRAS = ("dev", "test", "tests", "testing")
_SETUP_TARGETS = ("setup", "bootstrap", "deps", "dependencies", "install-deps", "dev-setup")
_DOWNLOAD = re.compile(
    r"""\b(?:resolved|url|registry|tarball|source|git|index-url)["']?\s*[:= ]\s*["']?"""
    r"(?:\w+\+)?https?://(?:[^/@\s\"']*@)?([A-Za-z0-9.-]+(?::\d+)?)"
)


@dataclass(frozen=True)
class Ecosystem:
    file: str
    """The file that it was recognised by."""
    setup: str
    programs: tuple[str, ...]
    preset: str | None = None
    split: Split | None = None
    """The same set-up as a `prepare` and a rest, if its install needs only a few files."""


def ecosystems(files: Collection[str], read: Read) -> list[Ecosystem]:
    found = [*_python(files, read), *_node(files, read)]
    if "Cargo.toml" in files:
        found.append(Ecosystem("Cargo.toml", "cargo fetch", ("cargo",), "@rust", preparable.cargo(files, read)))
    if "go.mod" in files:
        found.append(Ecosystem("go.mod", "go mod download", ("go",), "@go", preparable.go(files, read)))
    if "Makefile" in files:
        targets = make_targets(read("Makefile"))
        if target := next((name for name in _SETUP_TARGETS if name in targets), None):
            found.append(Ecosystem("Makefile", f"make {target}", ("make",)))
    return found


def make_targets(makefile: str) -> list[str]:
    return re.findall(r"^([\w-]+)\s*:(?!=)", makefile, re.MULTILINE)


def uses_pytest(files: Collection[str], read: Read) -> bool:
    manifests = (name for name in files if name in _MAY_NAME_PYTEST or "requirements" in name)
    return any(name in files for name in PYTEST_FILES) or any("pytest" in read(name) for name in manifests)


def download_hosts(text: str) -> list[str]:
    """The hosts that a lock file downloads from, such as a company's own registry."""
    # npm also records where a package's author takes donations.
    without_funding = re.sub(r'"funding":\s*(\{[^{}]*\}|\[[^\[\]]*\])', "", text)
    return list(dict.fromkeys(host.lower() for host in _DOWNLOAD.findall(without_funding)))


def _python(files: Collection[str], read: Read) -> Iterator[Ecosystem]:
    """Many projects name pytest only for tox. It is then installed too, because the check needs it."""
    has_pytest = uses_pytest(files, read)
    project: dict[str, Any] = {}
    with suppress(tomllib.TOMLDecodeError):
        project = _table(tomllib.loads(read("pyproject.toml")), "project") if "pyproject.toml" in files else {}
    optional = _table(project, "optional-dependencies")
    extras = [name for name in _TEST_EXTRAS if name in optional]
    if "uv.lock" in files:
        setup = " --extra ".join(["uv sync --frozen", *extras])
        runner = " && uv pip install pytest" if has_pytest and 'name = "pytest"' not in read("uv.lock") else ""
        split = preparable.uv(setup, read)
        split = split and replace(split, rest=setup + runner)
        yield Ecosystem("uv.lock", setup + runner, ("uv", "python3"), "@python", split)
        return
    patterns = (
        "requirements.txt",
        *(form.format(kind) for kind in _TEST_EXTRAS for form in ("requirements[-_]{}.txt", "{}[-_]requirements.txt")),
    )
    lists = [name for pattern in patterns for name in sorted(files) if fnmatch(name, pattern)]
    listed = "".join(f" -r {name}" for name in lists)
    itself = " -e " + shlex.quote(f".[{','.join(extras)}]" if extras else ".") if project or "setup.py" in files else ""
    if listed or itself:
        # The environment ignores itself, so that it cannot go into a commit.
        venv, install = "python3 -m venv .venv && echo '*' > .venv/.gitignore", ".venv/bin/pip install"
        wanted = [*map(read, lists), project.get("dependencies"), *map(optional.get, extras)]
        listed += " pytest" if has_pytest and "pytest" not in str(wanted) else ""
        split = Split(f"{venv} && {install}{listed}", lists, install + itself if itself else None)
        yield Ecosystem(
            lists[0] if lists else "pyproject.toml" if project else "setup.py",
            f"{venv} && {install}{listed}{itself}",
            ("python3",),
            "@python",
            split if preparable.requirements_stand_alone(lists, read) else None,
        )


def _table(document: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := document.get(key), dict) else {}


def _node(files: Collection[str], read: Read) -> Iterator[Ecosystem]:
    for file, setup in (
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
        ("npm-shrinkwrap.json", "npm ci"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("package.json", "npm install --no-package-lock"),
    ):
        if file in files:
            yield Ecosystem(
                file, setup, ("node", setup.partition(" ")[0]), "@npm", preparable.node(file, setup, files, read)
            )
            return
