"""Reads a change from a mirror: which of its files are tests and which are code, and what else stands out in it."""

import hashlib
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import IO

import trio

from launcher.config.settings import Project
from launcher.contract import views
from launcher.contract.phrases import some_of
from launcher.contract.text import one_line
from launcher.features.checks.file_kinds import FileKinds, Kind
from launcher.features.evidence import runner_settings
from launcher.features.evidence.sources import Sources
from launcher.git import changes
from launcher.git.blobs import commit_with, read_blobs, sizes_of, store_blob
from launcher.git.changes import ABSENT, changes_between, tree_of
from launcher.git.git import Git

LARGE_BYTES = 1 << 20
"""A larger file is noted, and is not read as source."""

_DEPENDENCIES = re.compile(
    r"(.*/)?(pyproject\.toml|setup\.(py|cfg)|[^/]*requirements[^/]*\.(txt|in)|Pipfile|package(-lock)?\.json"
    r"|npm-shrinkwrap\.json|pnpm-lock\.yaml|go\.(mod|sum)|Cargo\.toml|Gemfile|pom\.xml|build\.gradle(\.kts)?|[^/]+\.lock)"
)
_REGULAR = "100644"


@dataclass(frozen=True)
class Change:
    base: str | None
    merged: str
    files: Mapping[str, changes.Change]
    kinds: Mapping[str, Kind]
    mixed: Mapping[str, tuple[bytes, bytes]]
    """The files in which both the runner's settings and the rest have changed: with the old settings, and the new."""

    def paths(self, *kinds: Kind) -> list[str]:
        return [path for path, kind in self.kinds.items() if kind in kinds]

    @property
    def has_code(self) -> bool:
        return bool(self.paths(Kind.CODE) or self.mixed)

    @property
    def test_files(self) -> list[str]:
        """With the runner's settings."""
        return self.paths(Kind.MODULE, Kind.SUPPORT, Kind.SETTINGS)

    @property
    def concerns_all_tests(self) -> bool:
        return bool(self.paths(Kind.SUPPORT, Kind.SETTINGS))

    @property
    def modules(self) -> list[str]:
        """The files of tests that it adds or edits."""
        return [path for path in self.paths(Kind.MODULE) if self.files[path].new_mode != ABSENT]


async def read_change(git: Git, project: Project, base: str | None, merged: str) -> Change:
    files, file_kinds = await changes_between(git, base, merged), FileKinds(project.tests)
    kinds = await trio.to_thread.run_sync(lambda: {path: file_kinds.of(path) for path in files})
    shared = [path for path, kind in kinds.items() if kind is Kind.SETTINGS and runner_settings.is_shared(path)]
    mixed = {}
    for path, (old, new) in (await versions_of(git, files, shared)).items():
        with_old_settings = runner_settings.with_settings_of(path, new, old)
        if with_old_settings == new:
            kinds[path] = Kind.CODE
        elif with_old_settings != old:
            mixed[path] = with_old_settings, runner_settings.with_settings_of(path, old, new)
    return Change(base, merged, files, kinds, mixed)


async def versions_of(
    git: Git, files: Mapping[str, changes.Change], paths: Sequence[str]
) -> dict[str, tuple[bytes, bytes]]:
    """Each file as it was and as it is. One that is absent or large is empty."""
    names = [name for path in paths for name in (files[path].old, files[path].new)]
    blobs = await read_blobs(git, names, LARGE_BYTES) if names else {}
    return {path: (blobs.get(files[path].old, b""), blobs.get(files[path].new, b"")) for path in paths}


async def read_sources(git: Git, change: Change) -> Sources:
    versions = await versions_of(git, change.files, change.paths(Kind.MODULE, Kind.SUPPORT))
    return await trio.to_thread.run_sync(Sources, versions, abandon_on_cancel=True)


async def crossed(git: Git, change: Change) -> tuple[str, str]:
    """Makes two commits: the old tests on the new code, and the new tests on the old code.

    The runner's settings go with the tests, and the dependencies with the code. So a hook that the change has added
    is absent when the old tests run. The caller has the mirror to itself.
    """
    assert change.base
    old = {path: (change.files[path].old_mode, change.files[path].old) for path in change.test_files}
    new = {path: (change.files[path].new_mode, change.files[path].new) for path in change.test_files}
    for path, (with_old_settings, with_new_settings) in change.mixed.items():
        old[path] = _REGULAR, await store_blob(git, with_old_settings)
        new[path] = _REGULAR, await store_blob(git, with_new_settings)
    return await commit_with(git, change.merged, old), await commit_with(git, change.base, new)


async def key_of(git: Git, project: Project, change: Change) -> str:
    """A hash that stays the same while other changes land under this one, unless they touch its lines or its tests."""
    settings = (project.check, project.tests, project.prepare, project.setup, project.copy, project.sandbox)
    tests = [change.files[path] for path in change.test_files]
    everything = await tree_of(git, change.base) if change.concerns_all_tests else None
    with tempfile.TemporaryFile(dir=git.folder) as patch:
        base = change.base or await tree_of(git, None)
        await git.output("diff-tree", "-r", "-p", "--no-renames", "--full-index", base, change.merged, stdout=patch)
        return await trio.to_thread.run_sync(_digest, ascii((settings, tests, everything)), patch)


def _digest(beginning: str, patch: IO[bytes]) -> str:
    digest, objects = hashlib.sha256(beginning.encode()), b""
    patch.seek(0)
    for line in patch:
        if line.startswith(b"index "):
            objects = line
        elif not line.startswith(b"@@"):
            digest.update(objects + line if line.startswith(b"Binary files ") else line)
    return digest.hexdigest()


async def size_and_notes(git: Git, change: Change) -> tuple[views.Size, list[str]]:
    base = change.base or await tree_of(git, None)
    listing = await git.names("diff-tree", "-r", "-z", "--numstat", "--no-renames", base, change.merged)
    rows = [entry.split("\t", 2) for entry in listing]
    counted = [(int(added), int(removed)) for added, removed, _ in rows if added != "-"]
    sizes = await sizes_of(git, (file.new for file in change.files.values()))
    noted = {
        "It changes files that name dependencies": [
            path for path in [*change.paths(Kind.CODE), *change.mixed] if _DEPENDENCIES.fullmatch(path)
        ],
        "It has files of over 1 MiB": [
            path for path, file in change.files.items() if sizes.get(file.new, 0) > LARGE_BYTES
        ],
        "It has binary files": [path for added, _, path in rows if added == "-" and change.files[path].new in sizes],
    }
    size: views.Size = {
        "files": len(rows),
        "added": sum(added for added, _ in counted),
        "removed": sum(removed for _, removed in counted),
    }
    return size, [f"{what}: {some_of([*map(one_line, paths)])}." for what, paths in noted.items() if paths]
