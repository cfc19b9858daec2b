"""Finds bubblewrap, and turns a mount plan into its options."""

import functools
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sandbox.plan import Bind, File, Link, Plan, Tmpfs
from sandbox.seccomp import compiled_filter
from sandbox.system import HOSTNAME, UID


class BwrapMissing(Exception):
    pass


@dataclass(frozen=True)
class Bwrap:
    path: str
    options: frozenset[str]
    """The options that its `--help` lists. The version is no guide, because distributions backport options."""
    syscall_filter: bytes


def find_bwrap(search_path: str | None = None) -> Bwrap:
    path = shutil.which("bwrap", path=search_path)
    if path is None:
        raise BwrapMissing("bwrap is not on PATH. Install it with: sudo apt install bubblewrap")
    return _probe(path)


@functools.cache
def _probe(path: str) -> Bwrap:
    usage = subprocess.run([path, "--help"], capture_output=True, text=True, env={}, check=False).stdout
    return Bwrap(path, frozenset(word for word in usage.split() if word.startswith("--")), compiled_filter())


def options(
    bwrap: Bwrap, plan: Plan, descriptor_of: Callable[[bytes], int], opened: Mapping[Bind, int] = {}
) -> Iterator[str]:
    """Yield bwrap's options for a plan. `descriptor_of` puts bytes behind a descriptor that bwrap will inherit.

    `opened` has the binds whose sources are open already, each with its descriptor.
    """
    # The sandbox gets a user namespace and no capabilities even when root launches it. Otherwise it could
    # remount a read-only bind.
    yield from ("--unshare-all", "--unshare-user", "--uid", str(UID), "--gid", str(UID), "--cap-drop", "ALL")
    if "--disable-userns" in bwrap.options:
        yield "--disable-userns"
    yield from ("--seccomp", str(descriptor_of(bwrap.syscall_filter)))
    yield from ("--as-pid-1", "--hostname", HOSTNAME, "--proc", "/proc", "--dev", "/dev")
    for mount in plan.mounts:
        match mount:
            case Bind() if mount in opened and "--ro-bind-fd" in bwrap.options:
                yield from ("--bind-fd" if mount.writable else "--ro-bind-fd", str(opened[mount]))
            case Bind():
                yield from ("--bind" if mount.writable else "--ro-bind", str(mount.source))
            case Tmpfs():
                if "--size" in bwrap.options:
                    yield from ("--size", str(mount.size))
                yield "--tmpfs"
            case Link():
                yield from ("--symlink", str(mount.points_to))
            case File():
                yield from ("--file", str(descriptor_of(mount.text.encode())))
        yield str(mount.target)
    for folder in ("/proc", "/dev", "/"):
        yield from ("--remount-ro", folder)
    yield from ("--chdir", "/")
