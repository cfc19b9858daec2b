"""Tells from a repository's files how it is tested, and which files decide that. It runs none of them."""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

from launcher.features.onboarding.ecosystems import Ecosystem, Read, make_targets

_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
"""make prefers the other two to a Makefile, so adding one of them changes the check too."""
_PYTEST_FILES = ("pytest.ini", "conftest.py")
_MAY_NAME_PYTEST = ("uv.lock", "pyproject.toml", "setup.py", "setup.cfg", "tox.ini")


@dataclass(frozen=True)
class CheckLine:
    line: str
    protect: Sequence[str] = ()
    """The files that say what the line runs."""


def check_line(found: Sequence[Ecosystem], files: Collection[str], read: Read) -> CheckLine | None:
    """A Makefile's target is the project's own way of testing, so it takes the place of the usual commands."""
    targets = make_targets(read("Makefile")) if "Makefile" in files else []
    if target := next((name for name in ("check", "test") if name in targets), None):
        activation = ". .venv/bin/activate && " if any(each.preset == "@python" for each in found) else ""
        return CheckLine(f"{activation}make {target}", _MAKEFILES)
    if not (parts := [part for ecosystem in found if (part := _usual(ecosystem, files, read))]):
        return None
    return CheckLine(" && ".join(part.line for part in parts), [name for part in parts for name in part.protect])


def _usual(ecosystem: Ecosystem, files: Collection[str], read: Read) -> CheckLine | None:
    match ecosystem.preset:
        case "@python":
            return _python(files, read)
        case "@npm" if _has_test_script(read("package.json")):
            return CheckLine(f"{ecosystem.programs[-1]} test", ["package.json"])
        case "@rust":
            return CheckLine("cargo test")
        case "@go":
            return CheckLine("go test ./...")
    return None


def _python(files: Collection[str], read: Read) -> CheckLine:
    own = [name for name in _PYTEST_FILES if name in files]
    manifests = (name for name in files if name in _MAY_NAME_PYTEST or "requirements" in name)
    if own or any("pytest" in read(name) for name in manifests):
        return CheckLine(".venv/bin/python -m pytest", own)
    return CheckLine(".venv/bin/python -m unittest")


def _has_test_script(manifest: str) -> bool:
    """`npm init` writes a script that only fails."""
    with suppress(ValueError, RecursionError):
        match json.loads(manifest):
            case {"scripts": {"test": str(script)}}:
                return bool(script) and "no test specified" not in script
    return False
