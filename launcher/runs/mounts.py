"""What a thread's sandbox may see."""

import functools
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

import adapters
import launcher
import sandbox
from adapters import inside, registry
from launcher.contract.refusal import Code, Refusal
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from sandbox.plan import KERNEL_FOLDERS, Bind, Link, Mount, Plan, Protected, Tmpfs, overlap

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
"""Runs the runner. Not the environment's own, so that none of the environment need be mounted."""


def protected(config: Path, data_root: Path, adopted_stores: Iterable[Path]) -> Protected:
    """The data root holds every other store, the locks, the database and the host socket."""
    packages = (Path(package.__path__[0]) for package in (adapters, launcher, sandbox))
    libraries = (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))
    return Protected(private=(config, data_root, *adopted_stores), code=(*packages, *libraries, Path(sys.executable)))


@functools.cache
def runner_mounts(copy: Path) -> list[Mount]:
    """Mount Python and the supervisor's copy of the runner, both read-only."""
    libraries = {Path(sys.base_prefix, "lib"), Path(sys.base_prefix, sys.platlibdir)}
    python = as_installed([Path(PYTHON), *filter(Path.is_dir, libraries)])
    return [*python, Bind(copy, Path(inside.LIBRARY), managed=True)]


def as_installed(paths: Iterable[Path]) -> Iterator[Mount]:
    for path in paths:
        real = Path(os.path.realpath(path))
        yield Bind(real, real, optional=True)


def read_only_mounts(paths: Iterable[Path]) -> Iterator[Mount]:
    """Each under the name that was given, and under its real one, which its own scripts may use."""
    for path in filter(Path.exists, paths):
        yield Bind(path, path, optional=True)
        yield from as_installed([path])


def working_directory(thread: Thread) -> Path:
    """A person's own folder keeps its path, so that its virtualenv works."""
    return Path(inside.PRIVATE_WORKSPACE) if thread.private else thread.workspace


def workspace_mounts(thread: Thread, *, writable: bool = True) -> Iterator[Mount]:
    if not thread.workspace.is_dir():
        raise Refusal(Code.NOT_FOUND, f"The workspace {thread.workspace} is gone. Put it back, or remove the thread.")
    if not thread.private and thread.workspace.is_relative_to(inside.ROOT):
        raise Refusal(Code.UNSAFE_MOUNT, f"A workspace cannot lie in {inside.ROOT}, which the sandbox uses.")
    yield Bind(thread.workspace, working_directory(thread), writable, managed=thread.private)
    if not thread.private and os.path.lexists(git := thread.workspace / ".git"):
        yield Bind(git, git)


def memory_mounts(thread: Thread, session: Session) -> Iterator[Mount]:
    """The thread's home and the store's transcript folders. Never the store, where the ledger is."""
    yield Bind(thread.folder.home, Path(inside.HOME), writable=True, managed=True)
    if not session.store.is_dir():
        advice = f"Put it back, or begin afresh with `mosaic clear {thread.name}`."
        raise Refusal(Code.NOT_FOUND, f"The store {session.store} is gone. {advice}")
    for form in registry.transcript_formats():
        folder = session.store / form.folder
        if not os.path.lexists(folder):
            folder.mkdir()
        yield Bind(folder, Path(inside.STORE, form.folder), writable=True, managed=True)
    if Path(session.cwd) != working_directory(thread):  # An adopted transcript was written elsewhere.
        yield Link(working_directory(thread), Path(session.cwd))


def can_link(plan: Plan, place: str) -> bool:
    """Whether a link can be made at a path that a transcript names, without touching anything in the plan."""
    path = Path(os.path.normpath(place))
    taken = [*KERNEL_FOLDERS, Path("/dev"), Path("/etc"), Path(inside.ROOT)]
    taken += [mount.target for mount in plan.mounts if not isinstance(mount, Tmpfs) or mount.target == path]
    plain = str(path) == place and path.root == "/" and place.isprintable() and len(place) < 1024
    return plain and not any(overlap(path, other) for other in taken)


def skill_mounts(skills: Path | None) -> Iterator[Mount]:
    """One by one, because each may be a symlink into a person's dotfiles."""
    if skills and not skills.is_dir():
        raise Refusal(Code.INVALID_CONFIG, f"The config names the skills in {skills}, which is not a folder.")
    for skill in skills.iterdir() if skills else ():
        if skill.exists() and not skill.name.startswith("."):
            yield Bind(skill, Path(inside.SKILLS, skill.name))
