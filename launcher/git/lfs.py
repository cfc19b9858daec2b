"""Git LFS objects: into a new clone, and out of it again. Each copy is checked against its hash.

A store is a folder that git-lfs keeps objects in. The host runs git-lfs only in a mirror, to reach a remote's store.
"""

import hashlib
import os
import re
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

import trio

from launcher.contract.refusal import GitFailed
from launcher.git.git import Git
from launcher.git.objects import configure


class InSandbox(Protocol):
    """Runs a command on the workspace, with its stdout going to the file."""

    async def __call__(self, argv: Sequence[str], output: IO[bytes], *, stdin: IO[bytes] | None = None) -> None: ...


_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d{1,15})\n"
POINTER_BYTES = 1024
_FILTER = (
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
    ("lfs.skipDownloadErrors", "true"),  # A checkout then leaves the pointer of an object that is not there.
)
_SEND = 'for file; do if [ -f "$file" ] && [ -r "$file" ]; then wc -c <"$file"; cat "$file"; else echo 0; fi; done'
_BATCH_FILES, _BATCH_BYTES = 500, 1 << 30


@dataclass(frozen=True, order=True)
class Pointer:
    oid: str
    size: int

    @classmethod
    def parse(cls, text: bytes) -> "Pointer | None":
        match = re.fullmatch(_POINTER, text)
        return cls(match[1].decode(), int(match[2])) if match else None

    def stands_for(self, file: Path) -> bool:
        with file.open("rb") as content:
            return file.stat().st_size == self.size and hashlib.file_digest(content, "sha256").hexdigest() == self.oid

    def within(self, store: Path) -> Path:
        return store / "objects" / self.oid[:2] / self.oid[2:4] / self.oid


def turn_on(clone: Path) -> None:
    configure(clone / ".git", _FILTER)


async def transfer(mirror: Git, url: str, *arguments: str) -> None:
    """Run git-lfs in a mirror. It takes its server from HEAD's `.lfsconfig`, so that file must not be an agent's."""
    branch = await mirror.maybe("symbolic-ref", "--quiet", "HEAD") or ""
    if branch.startswith("refs/heads/mosaic/") and await mirror.maybe("rev-parse", "-q", "--verify", "HEAD:.lfsconfig"):
        problem = "The thread began on an agent's branch, whose .lfsconfig could name any server for Git LFS."
        raise GitFailed(f"{problem} Work with it through a checkout of your own and `mosaic pull`.")
    await mirror.reach(url, "lfs", *arguments)


async def pointer_files(clone: Git) -> dict[str, Pointer]:
    """The files of a new clone that stand for an LFS object."""
    found = {}
    for name in await clone.names("ls-files", "-z", "--", ":(attr:filter=lfs)"):
        path = clone.folder / name
        is_small = not path.is_symlink() and path.is_file() and path.stat().st_size < POINTER_BYTES
        if is_small and (pointer := Pointer.parse(path.read_bytes())):
            found[name] = pointer
    return found


async def fill_in(clone: Git, files: dict[str, Pointer], stores: Sequence[Path]) -> list[str]:
    """Put the real files in their pointers' place. Returns the names of those that no store has."""
    own = clone.folder / ".git/lfs"
    missing = await copy(files.values(), stores, own)
    filled = {name: pointer for name, pointer in files.items() if pointer not in missing}
    for name, pointer in filled.items():
        await trio.to_thread.run_sync(shutil.copyfile, pointer.within(own), clone.folder / name)
    # git takes a changed size for a change without reading the file. Entering the files anew clears their sizes.
    entries = [entry for entry in await clone.names("ls-files", "-z", "--stage") if entry.partition("\t")[2] in filled]
    await clone("update-index", "-z", "--index-info", stdin=os.fsencode("".join(f"{entry}\0" for entry in entries)))
    return [name for name in files if name not in filled]


async def pointers_in(git: Git, *revisions: str) -> set[Pointer]:
    small = ("--objects", "--no-object-names", "--missing=allow-any", f"--filter=blob:limit={POINTER_BYTES}")
    blobs = await git.output("rev-list", *small, "--filter=object:type=blob", *revisions)
    text = await git.output("cat-file", "--batch", stdin=blobs) if blobs else b""
    return {Pointer(oid.decode(), int(size)) for oid, size in re.findall(rb" blob \d+\n" + _POINTER, text)}


async def copy(pointers: Iterable[Pointer], stores: Sequence[Path], into: Path) -> set[Pointer]:
    """Returns those of which no store has a sound copy."""

    def copy_one(pointer: Pointer) -> bool:
        for path in (pointer.within(store) for store in stores):
            if path.is_file():
                with path.open("rb") as file:
                    if _keep(file, pointer.size, pointer, into):
                        return True
        return False

    wanted = [pointer for pointer in set(pointers) if not pointer.within(into).exists()]
    return {pointer for pointer in wanted if not await trio.to_thread.run_sync(copy_one, pointer)}


async def take_in(pointers: Iterable[Pointer], in_sandbox: InSandbox, mirror: Path) -> None:
    """Bring those objects that the clone has, and that are what their names say, into the mirror's store."""
    store = mirror / "lfs"
    wanted = sorted(pointer for pointer in pointers if not pointer.within(store).exists())
    while wanted:
        batch = [wanted.pop()]
        while wanted and len(batch) < _BATCH_FILES and sum(each.size for each in (*batch, wanted[-1])) < _BATCH_BYTES:
            batch.append(wanted.pop())
        with tempfile.TemporaryFile(dir=mirror) as sent:
            await in_sandbox(["/bin/sh", "-c", _SEND, "lfs", *(str(p.within(Path(".git/lfs"))) for p in batch)], sent)
            sent.seek(0)
            for pointer in batch:
                if (size := sent.readline(20).strip()).isdigit():
                    await trio.to_thread.run_sync(_keep, sent, int(size), pointer, store)


async def write_archive(pointers: Iterable[Pointer], stores: Sequence[Path], archive: IO[bytes]) -> None:
    """Write a tar file of those objects that some store has, named as in a store."""

    def write() -> None:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            for pointer in pointers:
                trio.from_thread.check_cancelled()
                if found := next((path for store in stores if (path := pointer.within(store)).is_file()), None):
                    tar.add(found, str(pointer.within(Path())))

    await trio.to_thread.run_sync(write)
    archive.seek(0)


def _keep(file: IO[bytes], size: int, pointer: Pointer, store: Path) -> bool:
    """Read `size` bytes, and store them if they are the pointer's object."""
    (store / "tmp").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store / "tmp") as folder:
        digest, arriving = hashlib.sha256(), Path(folder, pointer.oid)
        with arriving.open("wb") as written:
            while data := file.read(min(size - written.tell(), 1 << 20)):
                trio.from_thread.check_cancelled()
                digest.update(data)
                written.write(data)
        if (digest.hexdigest(), arriving.stat().st_size) != (pointer.oid, pointer.size):
            return False
        pointer.within(store).parent.mkdir(parents=True, exist_ok=True)
        arriving.rename(pointer.within(store))
    return True
