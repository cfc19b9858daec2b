"""Gives a workspace and a home their own copy of what a project's `prepare` left.

That came out of a sandbox, and the workspace's commits may be an agent's. So the copy is made in an empty folder that
no sandbox sees, and is then moved in by renames that follow no symlink and replace nothing.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import trio

from launcher.contract.refusal import Refusal, StorageFailed
from launcher.git.clone.named_files import MAX_DEPTH
from launcher.system.disk import MAKE_ROOM
from launcher.system.paths import ThreadFolder
from launcher.system.processes import run_program
from launcher.system.safe_open import open_folder

_COPY = ("cp", "--recursive", "--no-dereference", "--preserve=mode,timestamps,links", "--reflink=auto", "--")


async def seal(result: ThreadFolder) -> None:
    """Leave only files, folders and symlinks, all of which can be copied and moved. Its sandbox must be empty."""
    await _run("chmod", "-R", "u+rwX,ug-s", "--", result.path)
    await _run("find", result.path, "!", "-type", "f,d,l", "-delete")
    await _run("sync", "--file-system", "--", result.path)  # A power cut must not leave a kept result with holes.


async def copy(result: ThreadFolder, staging: Path) -> None:
    problems: list[Refusal] = []

    async def copy_part(part: Path) -> None:
        try:
            await _run(*_COPY, part, staging)
        except Refusal as refusal:
            problems.append(refusal)

    async with trio.open_nursery() as nursery:
        for part in (result.workspace, result.home):
            nursery.start_soon(copy_part, part)
    if problems:
        raise problems[0]


def move_in(staging: Path, folder: ThreadFolder) -> list[str]:
    """Runs in a worker thread. Returns the names that were left out, from `workspace/` or `home/` on."""
    left_out: list[str] = []
    with folder.prepared_names.open("ab", buffering=0) as record:
        for part in (folder.workspace, folder.home):
            with open_folder(staging / part.name) as source, open_folder(part) as target:
                left_out += _merge(source, target, part.name, lambda name: record.write(os.fsencode(name) + b"\0"))
    return left_out


def take_back(folder: ThreadFolder, trash: Path) -> None:
    """Runs in a worker thread. Undoes `move_in`, so that a set-up that is tried again does not mix two results."""
    if not folder.prepared_names.exists():
        return
    for number, name in enumerate(os.fsdecode(folder.prepared_names.read_bytes()).split("\0")[:-1]):
        *between, last = name.split("/")
        with suppress(OSError), ExitStack() as stack:  # The set-up may have removed it.
            inside = stack.enter_context(open_folder(folder.path))
            for step in between:
                inside = stack.enter_context(open_folder(step, inside))
            os.rename(last, trash / str(number), src_dir_fd=inside)
    folder.prepared_names.unlink()


def _merge(source: int, target: int, prefix: str, record: Callable[[str], object]) -> Iterator[str]:
    for name in sorted(os.listdir(source)):
        trio.from_thread.check_cancelled()
        path, kinds = f"{prefix}/{name}", (_kind(name, source), _kind(name, target))
        if name.lower() == ".git":
            yield path
        elif kinds[1] is None:
            record(path)
            os.rename(name, name, src_dir_fd=source, dst_dir_fd=target)
        elif kinds == (stat.S_IFDIR, stat.S_IFDIR) and prefix.count("/") < MAX_DEPTH:
            with open_folder(name, source) as ours, open_folder(name, target) as theirs:
                yield from _merge(ours, theirs, path, record)
        else:
            yield path


def _kind(name: str, inside: int) -> int | None:
    try:
        return stat.S_IFMT(os.lstat(name, dir_fd=inside).st_mode)
    except FileNotFoundError:
        return None


async def _run(*argv: str | Path) -> None:
    done = await run_program(argv, {"PATH": "/usr/bin:/bin"})
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().rpartition(": ")[2][:200]
        is_full = reason in ("No space left on device", "Disk quota exceeded")
        advice = MAKE_ROOM if is_full else "`mosaic gc --prepared` has it made anew."
        raise StorageFailed(f"What `prepare` left cannot be copied ({argv[0]}: {reason}). {advice}")
