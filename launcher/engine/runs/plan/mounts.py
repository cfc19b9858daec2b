"""What a thread's sandbox may see.

All namespaces are private, and everything is absent unless it is listed here.

- `/usr`, a short list from `/etc`, Python, the harness and `sandbox.readOnly` are read-only.
- `/workspace` is writable. A `--workspace` is writable at its own path, with its `.git` read-only.
- `/mosaic/home` is the thread's home, which lasts from one sandbox to the next.
- `/mosaic/store` has the session's transcripts, without its ledger.
- `/history` has the git packs that a clone shares with other threads. It is read-only, and so are `/mosaic/files` with
  the attached files, `/mosaic/skills` with your skills, and `/mosaic/lib` with Mosaic's own code.
- `/tmp` and `/dev/shm` are in memory.
- `127.0.0.1:28080` is the gateway, which is the only way out. It takes model requests, and is an HTTP proxy.

A mount that is, holds or lies in the data root, the config or a store is refused, after symlinks are resolved. So is a
writable one that overlaps Mosaic's own code.
"""

import functools
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

import adapters
import launcher
import sandbox
from adapters import registry
from adapters.protocol import sandbox_paths
from launcher.contract.refusal import NotFound, UnsafeMount
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.system.paths import ThreadFolder
from launcher.system.service_files import ServiceFiles
from sandbox.plan import KERNEL_FOLDERS, Bind, Link, Mount, Plan, Protected, Tmpfs, overlap

PYTHON = os.path.realpath(getattr(sys, "_base_executable", sys.executable))
"""The Python that runs the runner. It is the base interpreter, so Mosaic's virtualenv need not be mounted."""


def protected(config: Path, data_root: Path, adopted_stores: Iterable[Path]) -> Protected:
    """List the paths that no sandbox may see or change.

    The data root covers the locks, the database, the host socket and every store that was not adopted.
    """
    private = (config, *filter(Path.exists, [ServiceFiles(config).environment]), data_root, *adopted_stores)
    return Protected(private=private, code=_own_code())


@functools.cache
def _own_code() -> tuple[Path, ...]:
    packages = (Path(package.__path__[0]) for package in (adapters, launcher, sandbox))
    libraries = (Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib"))
    return (*packages, *libraries, Path(sys.executable))


@functools.cache
def runner_mounts(copy: Path) -> list[Mount]:
    """Mount Python and the supervisor's copy of the runner, both read-only."""
    libraries = {Path(sys.base_prefix, "lib"), Path(sys.base_prefix, sys.platlibdir)}
    python = as_installed([Path(PYTHON), *filter(Path.is_dir, libraries)])
    return [*python, Bind(copy, Path(sandbox_paths.LIBRARY), managed=True)]


def as_installed(paths: Iterable[Path]) -> Iterator[Mount]:
    """Mount each path read-only, at the real path that it has on the host."""
    for path in paths:
        real = Path(os.path.realpath(path))
        yield Bind(real, real, optional=True)


def read_only_mounts(paths: Iterable[Path]) -> Iterator[Mount]:
    """Mount each path both as it was given and at its real path, which the scripts inside it may refer to.

    A link to a file stays a link, because a program looks for its libraries beside its real path.
    """
    for path in filter(Path.exists, paths):
        if path.is_symlink() and path.is_file() and path.parent == path.parent.resolve():
            yield Link(path.resolve(), path, optional=True)
        else:
            yield Bind(path, path, optional=True)
        yield from as_installed([path])


def working_directory(thread: Thread) -> Path:
    """Return the workspace's path in the sandbox. A user's own folder keeps its path, so its virtualenv works."""
    return Path(sandbox_paths.PRIVATE_WORKSPACE) if thread.private else thread.workspace


def workspace_mounts(thread: Thread, *, writable: bool = True) -> Iterator[Mount]:
    if not thread.workspace.is_dir():
        raise NotFound(f"The workspace {thread.workspace} is gone. Put it back, or remove the thread.")
    if not thread.private and thread.workspace.is_relative_to(sandbox_paths.ROOT):
        raise UnsafeMount(f"A workspace cannot lie in {sandbox_paths.ROOT}, which the sandbox uses.")
    yield Bind(thread.workspace, working_directory(thread), writable, managed=thread.private)
    yield from history_mounts(thread.folder)
    if not thread.private and os.path.lexists(git := thread.workspace / ".git"):
        yield Bind(git, git)


def history_mounts(folder: ThreadFolder) -> Iterator[Mount]:
    """It lies beside the workspace, as on the host, because the clone names it by a relative path."""
    if folder.history.is_dir():
        yield Bind(folder.history, Path(sandbox_paths.PRIVATE_WORKSPACE).with_name(folder.history.name), managed=True)


def memory_mounts(thread: Thread, session: Session, adapter: str) -> Iterator[Mount]:
    """Mount the thread's home and its transcript folders. The store itself stays out, because it holds the ledger."""
    yield Bind(thread.folder.home, Path(sandbox_paths.HOME), writable=True, managed=True)
    if not session.store.is_dir():
        advice = f"Put it back, or begin afresh with `mosaic clear {thread.name}`."
        raise NotFound(f"The store {session.store} is gone. {advice}")
    thread.folder.files.mkdir(exist_ok=True)
    yield Bind(thread.folder.files, Path(sandbox_paths.FILES), managed=True)
    names = [form.folder for form in registry.transcript_formats()]
    for name in filter(None, [*names, registry.load(adapter).memory_folder]):
        folder = session.store / name
        if not os.path.lexists(folder):
            folder.mkdir()
        yield Bind(folder, Path(sandbox_paths.STORE, name), writable=True, managed=True)
    if Path(session.cwd) != working_directory(thread):  # An adopted transcript was written elsewhere.
        yield Link(working_directory(thread), Path(session.cwd))


def can_link(plan: Plan, place: str) -> bool:
    """Whether a link can be made at a path that a transcript names, without touching anything in the plan."""
    path = Path(os.path.normpath(place))
    taken = [*KERNEL_FOLDERS, Path("/dev"), Path("/etc"), Path(sandbox_paths.ROOT)]
    taken += [mount.target for mount in plan.mounts if not isinstance(mount, Tmpfs) or mount.target == path]
    plain = str(path) == place and path.root == "/" and place.isprintable() and len(place) < 1024
    return plain and not any(overlap(path, other) for other in taken)
