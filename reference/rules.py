"""The page of formats and finer rules. Each is the docstring of the module that holds it."""

from collections.abc import Iterator
from importlib import import_module

from launcher.features.checks import file_kinds
from launcher.features.landing import protected_files
from reference.source import as_code, details_of

_MODULES = {
    "Lists of tasks": "features.tasks.markdown",
    "Clones": "git.clone",
    "What a sandbox sees": "engine.runs.plan.mounts",
    "Remembered results": "features.checks.run",
    "Secrets": "git.land.alarms",
    "Prices": "gateway.models.prices",
    "Proxies and certificates": "gateway.egress.upstream_proxy",
    "A full disk": "engine.runs.disk_floor",
    "The data root": "system.paths",
    "What a repair keeps": "repair",
    "Transcripts and the ledger": "compactions",
}


def page() -> Iterator[str]:
    yield "# Formats and rules"
    for title, module in _MODULES.items():
        yield from (f"## {title}", details_of(import_module(f"launcher.{module}")))
    yield "## Files that run by themselves"
    yield "A change to one of these waits for you, in any folder. So does one under your `core.hooksPath`."
    yield as_code(sorted(set(protected_files.NAMES)))
    yield "## What counts as a test"
    yield f"Without `tests.files`, these are tests: {as_code(file_kinds.TESTS.split())}."
    yield f"Without `tests.settings`, these are the runner's settings: {as_code(file_kinds.SETTINGS.split())}."
