"""Tells from a repository's files how it is tested, and which files decide that. It runs none of them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from launcher.features.landing.check_scripts import scripts_of
from launcher.features.onboarding.ecosystems import PYTEST_FILES, Ecosystem, Read, make_targets, uses_pytest

_MAKEFILES = ("Makefile", "makefile", "GNUmakefile")
"""make prefers the other two to a Makefile, so adding one of them changes the check too."""

_PYTEST = (
    ".venv/bin/python -m pytest --continue-on-collection-errors -o junit_family=xunit1 --junitxml={report} {files}"
)
_GO = 'set -- {files} && go test -json "${@:-./...}" > {report}'
_NODE_RUNNERS = {
    "jest": "jest --json --outputFile={report}",
    "vitest(?: run)?": "vitest run --reporter=junit --outputFile={report}",
    "--test": "--test --test-reporter=junit --test-reporter-destination={report}",
}


@dataclass(frozen=True)
class CheckLine:
    line: str
    protect: Sequence[str] = ()
    """The files that say what the line runs. With `tests`, evidence watches over the runner's settings instead."""
    tests: str | None = None
    """The line for `tests.run`, if the runner is one that can report each test."""


def check_line(found: Sequence[Ecosystem], files: Collection[str], read: Read) -> CheckLine | None:
    """A Makefile's target is the project's own way of testing, so it takes the place of the usual commands."""
    targets = make_targets(read("Makefile")) if "Makefile" in files else []
    parts = [part for ecosystem in found if (part := _usual(ecosystem, files, read))]
    tests = parts[0].tests if len(parts) == 1 else None  # One report cannot hold the results of two runners.
    if target := next((name for name in ("check", "test") if name in targets), None):
        activation = ". .venv/bin/activate && " if any(each.preset == "@python" for each in found) else ""
        return CheckLine(f"{activation}make {target}", _MAKEFILES, tests)
    if not parts:
        return None
    protect = [] if tests else [name for part in parts for name in part.protect]
    return CheckLine(" && ".join(part.line for part in parts), protect, tests)


def _usual(ecosystem: Ecosystem, files: Collection[str], read: Read) -> CheckLine | None:
    match ecosystem.preset:
        case "@python":
            return _python(files, read)
        case "@npm" if script := _test_script(read("package.json")):
            return CheckLine(f"{ecosystem.programs[-1]} test", ["package.json"], _with_a_report(script))
        case "@rust":
            return CheckLine("cargo test")
        case "@go":
            return CheckLine("go test ./...", tests=_GO)
    return None


def _python(files: Collection[str], read: Read) -> CheckLine:
    if uses_pytest(files, read):
        return CheckLine(".venv/bin/python -m pytest", [name for name in PYTEST_FILES if name in files], _PYTEST)
    return CheckLine(".venv/bin/python -m unittest")


def _test_script(manifest: str) -> str | None:
    """`npm init` writes a script that only fails."""
    script = scripts_of(manifest).get("test")
    return script if isinstance(script, str) and "no test specified" not in script else None


def _with_a_report(script: str) -> str | None:
    """The script with its own options, which may be needed. One that names its own files is given no others."""
    for pattern, runner in _NODE_RUNNERS.items():
        if found := re.fullmatch(rf"(|.*\s){pattern}((?:\s[^;&|<>]*)?)", script.strip()):
            before, options = found.groups()
            if re.search("reporter|--json|--outputFile|\0", script):
                return None
            takes_files = all(word.startswith("-") for word in options.split())
            line = f"{before}{runner}{options}{' {files}' if takes_files else ''}"
            return f'export PATH="$PWD/node_modules/.bin:$PATH" && {line}' if before != "node " else line
    return None
