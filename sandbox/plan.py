"""The mount plan: all that a sandbox will see, as data, and the rules that make it safe to start.

`build_plan` reads symlinks and nothing else. Every decision is made on resolved paths.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

KERNEL_FOLDERS = (Path("/proc"), Path("/sys"))


class BadMount(Exception):
    """The plan would hand the sandbox something that it must not have."""


@dataclass(frozen=True)
class Bind:
    source: Path
    target: Path
    writable: bool = False
    managed: bool = False
    """Whether the launcher made the source for sandboxes to use. Only such a source may lie in a private folder."""
    optional: bool = False
    """Whether to leave this bind out if a read-only bind already shows the same files at the same place."""
    resolved: bool = False
    """Whether the source was checked by its real path, so that a symlink on that path must be new."""


@dataclass(frozen=True)
class Tmpfs:
    target: Path
    size: int


@dataclass(frozen=True)
class Link:
    points_to: Path
    target: Path
    optional: bool = False
    """As for a bind. `points_to` must then be a real path."""


@dataclass(frozen=True)
class File:
    text: str
    target: Path


Mount = Bind | Tmpfs | Link | File


@dataclass(frozen=True)
class Protected:
    private: tuple[Path, ...]
    """No sandbox may see these."""
    code: tuple[Path, ...]
    """No sandbox may change these, because the host runs them."""


@dataclass(frozen=True)
class Plan:
    mounts: tuple[Mount, ...]
    """The mounts in order: a mount comes after every mount that contains it."""

    @property
    def binds(self) -> list[Bind]:
        return [mount for mount in self.mounts if isinstance(mount, Bind)]


def build_plan(wanted: Iterable[Mount], protected: Protected) -> Plan:
    """Resolve, order and check the mounts. Raises `BadMount` at the first that breaks a rule."""
    resolved = (_resolved(mount) if isinstance(mount, Bind) else mount for mount in wanted)
    ordered = sorted(dict.fromkeys(resolved), key=lambda mount: (len(mount.target.parts), _optional(mount)))
    mounts: dict[tuple[str, ...], Mount] = {}
    for mount in ordered:
        parts = mount.target.parts
        around = [mounts[parts[:depth]] for depth in range(len(parts) + 1) if parts[:depth] in mounts]
        if not any(_covers(outer, mount) for outer in around):
            _check_place(mount, around)
            mounts[parts] = mount
    plan = Plan(tuple(mounts.values()))
    private = [_real(path) for path in protected.private]
    code = [_real(path) for path in protected.code]
    links = list(_links_on_the_way(protected.private + protected.code))
    for bind in plan.binds:
        _check_privacy(bind, private)
        if bind.writable:
            _check_writes(bind, code, links)
    return plan


def overlap(one: Path, other: Path) -> bool:
    return _within(one, other) or _within(other, one)


def _within(inner: Path, outer: Path) -> bool:
    """This does the same as `Path.is_relative_to`, in a twentieth of the time."""
    return inner.parts[: len(outer.parts)] == outer.parts


def _real(path: Path) -> Path:
    real = os.path.realpath(path)
    return path if real == str(path) else Path(real)  # Making a `Path` takes as long as resolving it.


def _optional(mount: Mount) -> bool:
    return isinstance(mount, Bind | Link) and mount.optional


def _resolved(bind: Bind) -> Bind:
    real = _real(bind.source)
    # A writable source is recorded by its real path. If a link has appeared on that path since,
    # another sandbox may have put it there to steer this one at the user's files.
    if (bind.writable or bind.resolved) and real != bind.source:
        raise BadMount(f"{bind.source} leads through a symlink to {real}")
    return bind if real is bind.source else replace(bind, source=real)


def _covers(outer: Mount, inner: Mount) -> bool:
    if not (isinstance(outer, Bind) and not outer.writable and isinstance(inner, Bind | Link) and inner.optional):
        return False
    shown = inner.source if isinstance(inner, Bind) else inner.points_to
    return shown == _real(outer.source / inner.target.relative_to(outer.target))


def _check_place(mount: Mount, around: list[Mount]) -> None:
    for outer in around:
        if outer.target == mount.target:
            raise BadMount(f"{mount.target} is already used for something else inside the sandbox")
        # Before 0.12, bwrap follows symlinks while it makes a mount point, so none may lie where
        # an earlier run could have left one. The read-only `.git` is checked to be no link.
        if isinstance(outer, Bind) and outer.writable:
            if not isinstance(mount, Bind) or mount.target != outer.target / ".git":
                raise BadMount(f"{mount.target} would be mounted inside the writable {outer.target}")
            if mount.source != outer.source / ".git":
                raise BadMount(f"{mount.target} is a symlink, which cannot be kept read-only")


def _check_privacy(bind: Bind, private: list[Path]) -> None:
    for path in private:
        if _within(path, bind.source):
            relation = "is private to Mosaic" if path == bind.source else f"holds Mosaic's private {path}"
            raise BadMount(f"{bind.source} {relation}")
        if _within(bind.source, path) and not bind.managed:
            raise BadMount(f"{bind.source} lies inside Mosaic's private {path}")
    if bind.source == Path("/dev") or any(_within(bind.source, folder) for folder in KERNEL_FOLDERS):
        raise BadMount(f"{bind.source} would show the host's kernel state")


def _check_writes(bind: Bind, code: list[Path], links: list[Path]) -> None:
    for path in code:
        if overlap(path, bind.source):
            raise BadMount(f"{bind.source} would let an agent change the running Mosaic's code in {path}")
    for link in links:
        if _within(link, bind.source):
            raise BadMount(f"{bind.source} holds the symlink {link}, which Mosaic follows")


def _links_on_the_way(paths: Iterable[Path], hops: int = 40) -> Iterator[Path]:
    """Yield every symlink that opening the paths follows. Whoever can replace one of them can redirect a path."""
    steps = dict.fromkeys(step for path in paths for step in accumulate(path.parts, os.path.join))
    for step in map(Path, filter(os.path.islink, steps if hops else ())):
        link = _real(step.parent) / step.name
        yield link
        yield from _links_on_the_way([link.parent / link.readlink()], hops - 1)
