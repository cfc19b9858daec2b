"""The history that the threads of one source share: packs that are written once, and never changed.

A thread's folder has a hard link to each pack that it uses, so neither the source nor another thread can take one
away. Its mirror has them among its own packs. Its clone borrows them from a folder that sandboxes mount read-only.

The packs are layers. Each holds what its tips lead to, without what the layers before it hold. A new thread gets a
layer only while the source's branches and tags still lead to all of it, so a history that was deleted stays deleted.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import takewhile
from pathlib import Path
from weakref import WeakValueDictionary

import trio

from launcher.git.git import Git
from launcher.git.objects import list_refs
from launcher.system.paths import ThreadFolder

_LAYERS = "layers.json"
_MOST_LAYERS = 20
"""Each start after new commits adds a layer. At this many, all but the first are packed anew."""


@dataclass(frozen=True)
class _Layer:
    pack: str
    tips: list[str]


class Histories:
    """Remembers which packs the next thread of each source can link to. All of that may be deleted at any time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: WeakValueDictionary[Path, trio.Lock] = WeakValueDictionary()

    async def share(self, mirror: Git, source: str, history: Path) -> None:
        """Replace a new mirror's objects, which it has downloaded or borrows from its source, with shared packs."""
        known, objects = self._folder / await _kind(mirror, source), mirror.folder / "objects"
        refs = await list_refs(mirror, "refs/heads", "refs/tags")
        trunk = refs.get(await mirror.maybe("symbolic-ref", "--quiet", "HEAD") or "")
        async with self._locks.setdefault(known, trio.Lock()):
            layers = _read(known)
            _link(layers, known, objects)
            layers = await _still_wanted(mirror, layers[:1] if len(layers) >= _MOST_LAYERS else layers, refs.values())
            _link(layers, objects, history)
            # The trunk gets a layer to itself, because other branches are deleted and rewritten far more often.
            for wanted in ({*filter(None, [trunk])}, {*refs.values()}):
                held = _tips(layers)
                if (tips := sorted(wanted - held)) and (pack := await _pack(mirror, tips, held, history)):
                    layers.append(_Layer(pack, tips))
            _write(layers, history)
            shutil.rmtree(known, ignore_errors=True)
            _link(layers, history, known)
            _write(layers, known)
        own = mirror.folder / "own-objects"
        _link(layers, history, own)
        await _pack(mirror, [], _tips(layers), own, "--all")  # The thread may begin at a commit that no branch holds.
        await trio.to_thread.run_sync(shutil.rmtree, objects)
        own.rename(objects)


def forget_unused(histories: Path) -> None:
    """Delete the packs to which no thread links any more."""
    for known in [*histories.glob("*")]:
        for pack in [*known.glob("pack/*.pack")]:
            if pack.stat().st_nlink == 1:
                pack.unlink()
                pack.with_suffix(".idx").unlink(missing_ok=True)
        if not _read(known):
            shutil.rmtree(known, ignore_errors=True)


def lend(history: Path, folder: ThreadFolder) -> set[str]:
    """Let the new repository in the folder read a thread's history. Returns the tips of what it can then read."""
    if not (layers := _read(history)):  # The source is a partial clone or is empty, or an older Mosaic made the thread.
        return set()
    _link(layers, history, folder.history)
    # The path is relative, so that it is right on the host and in the sandbox, and after the data root has moved.
    objects = folder.workspace / ".git/objects"
    (objects / "info/alternates").write_text(os.path.relpath(folder.history, objects) + "\n")
    return _tips(layers)


async def _kind(mirror: Git, source: str) -> str:
    """A name that changes if the source is deepened or gets another hash function, as its packs then have to."""
    shallow, hash_function = mirror.folder / "shallow", await mirror("rev-parse", "--show-object-format")
    facts = (source, hash_function, shallow.exists() and shallow.read_bytes())
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


async def _still_wanted(mirror: Git, layers: list[_Layer], present: Collection[str]) -> list[_Layer]:
    """The layers up to the first that holds something to which none of the present refs leads."""
    if not (moved := _tips(layers) - {*present}):
        return layers
    options = ("--objects", "--no-object-names", "--filter=tree:0", "--stdin")
    dropped = {*(await mirror("rev-list", *options, stdin=_revisions(moved, present))).split()}
    return [*takewhile(lambda layer: dropped.isdisjoint(layer.tips), layers)]


async def _pack(mirror: Git, tips: Iterable[str], held: Iterable[str], into: Path, *options: str) -> str | None:
    """Returns the new pack's name, or None if there was nothing to pack."""
    (into / "pack").mkdir(parents=True, exist_ok=True)
    options += ("--quiet", "--revs", "--non-empty", "--delta-base-offset")
    name = await mirror("pack-objects", *options, into / "pack/pack", stdin=_revisions(tips, held))
    return f"pack-{name}" if name else None


def _revisions(wanted: Iterable[str], held: Iterable[str]) -> bytes:
    return "".join([*(f"{each}\n" for each in wanted), *(f"^{each}\n" for each in held)]).encode()


def _tips(layers: list[_Layer]) -> set[str]:
    return {tip for layer in layers for tip in layer.tips}


def _files(layer: _Layer, objects: Path) -> list[Path]:
    return [objects / "pack" / f"{layer.pack}{suffix}" for suffix in (".pack", ".idx")]


def _link(layers: list[_Layer], giver: Path, taker: Path) -> None:
    (taker / "pack").mkdir(parents=True, exist_ok=True)
    for layer in layers:
        for file in _files(layer, giver):
            with suppress(FileExistsError):  # A pack is named by the hash of its content.
                os.link(file, taker / "pack" / file.name)


def _read(objects: Path) -> list[_Layer]:
    """The layers up to the first whose files are gone."""
    try:
        layers = [_Layer(**layer) for layer in json.loads((objects / _LAYERS).read_bytes())]
    except (FileNotFoundError, ValueError):  # A kill or a full disk may have cut the list short.
        return []
    return [*takewhile(lambda layer: all(map(Path.exists, _files(layer, objects))), layers)]


def _write(layers: list[_Layer], objects: Path) -> None:
    (objects / _LAYERS).write_text(json.dumps([asdict(layer) for layer in layers]))
