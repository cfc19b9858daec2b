"""The copy of the runner's code that every sandbox mounts.

The supervisor makes the copy when it starts and never changes it, so upgrading or deleting the installed package
cannot affect a sandbox. The copy includes bytecode, because a sandbox sees it read-only and would otherwise have
to compile the runner at every start.
"""

import hashlib
import importlib.util
import os
import py_compile
import shutil
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import _prctl
import prctl

import adapters
from adapters import registry
from adapters.protocol import sandbox_paths
from launcher.system.remove_tree import remove_tree

_CHECKSUM = "checksum"
"""This file in a copy holds the hash of all its other files, including the bytecode."""


def make_runner_copy(folder: Path) -> Path:
    """Return the copy of the installed runner in `folder`, writing it first if it is missing or damaged.

    Call this while holding the instance's lock, so that no other supervisor writes to `folder`.
    """
    # The supervisor imports an adapter when it first needs it, and the package may be gone by then.
    for name in registry.MODULES:
        registry.load(name)
    sources = _installed_sources()
    copy = folder / _hash(sources)
    if not _is_intact(copy):
        folder.mkdir(0o700, exist_ok=True)
        shutil.rmtree(copy, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=folder) as temporary:
            unfinished = Path(temporary, copy.name)
            _write(unfinished, sources)
            unfinished.rename(copy)
    return copy


async def remove_other_copies(copy: Path) -> None:
    """Delete every copy but this one. Call it after the sweep, which ends the sandboxes that used the others."""
    for other in list(copy.parent.iterdir()):
        if other != copy:
            await remove_tree(other)


def _installed_sources() -> dict[str, bytes]:
    """Read the files that the runner needs, keyed by their paths in the copy."""
    package = Path(adapters.__path__[0])
    files = {str(path.relative_to(package.parent)): path for path in package.rglob("*")}
    files = {name: path for name, path in files.items() if path.suffix in (".py", ".js", ".mjs") and path.is_file()}
    files |= {path.name: path for path in (Path(prctl.__file__), Path(_prctl.__file__))}
    return {name: path.read_bytes() for name, path in files.items()}


def _write(copy: Path, sources: Mapping[str, bytes]) -> None:
    for name, content in sources.items():
        path = copy / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        if path.suffix == ".py":
            # The bytecode's path and level are explicit because the runner ignores the supervisor's PYTHON* variables.
            py_compile.compile(
                str(path),
                cfile=str(path.parent / "__pycache__" / f"{path.stem}.{sys.implementation.cache_tag}.pyc"),
                dfile=f"{sandbox_paths.LIBRARY}/{name}",
                doraise=True,
                optimize=0,
                invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH,
            )
    (copy / _CHECKSUM).write_bytes(_checksum(copy))


def _is_intact(copy: Path) -> bool:
    """A power cut can leave a copy with empty files. Checking at each start is quicker than syncing every file."""
    return (copy / _CHECKSUM).is_file() and (copy / _CHECKSUM).read_bytes() == _checksum(copy)


def _checksum(copy: Path) -> bytes:
    """Every start waits for this, so it does without pathlib, which takes several times as long."""
    paths = (f"{folder}/{name}" for folder, _, names in os.walk(copy) for name in names if name != _CHECKSUM)
    files = {}
    for path in filter(os.path.isfile, paths):
        with open(path, "rb") as file:
            files[path.removeprefix(f"{copy}/")] = file.read()
    return _hash(files).encode()


def _hash(files: Mapping[str, bytes]) -> str:
    """The hash also covers Python's bytecode version, so a different Python gets a different copy."""
    digest = hashlib.sha256(importlib.util.MAGIC_NUMBER)
    for name, content in sorted(files.items()):
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()[:32]
