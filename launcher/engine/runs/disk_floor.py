"""Ends a sandbox that is taking the disk below `minFreeMiB`, where all other work would have to wait.

The line lies above `minFreeMiB` by half of it, or by 256 MiB if that is less. A sandbox is ended there if its folders
have grown by as much, and account for most of what the disk has lately lost. So it is not blamed for another program's
writes. A file that is deleted but still open is not seen.

A fast writer can pass the floor before it is ended. Mosaic then cuts the end off the large files that were written
last, and says so. It cuts only what that sandbox added, and nothing in `.git`, a transcript or a `--workspace`.

Mosaic also sets some room aside for its own records, so that `ls`, `stop`, `rm --force` and `shutdown` work on a disk
that is full. An answer that does not fit is held in memory, and `shutdown` prints it if it still does not. A
copy-on-write file system such as btrfs or ZFS may need new space even so.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from launcher.engine.runs.ending import Cause, Ending
from launcher.system.disk import FreeSpace
from launcher.system.safe_open import open_regular
from launcher.system.sizes import measure

_FASTEST_WRITER = 4 << 30
"""Bytes in a second. The free space is read as often as it takes to catch such a writer."""
_NEAR_BYTES = 2 * _FASTEST_WRITER
"""While the disk has more than this to spare, no folder is measured."""
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 10
_CLOSE_WATCH_PAUSE = 0.005
_QUICK_WALK_SECONDS = 0.1
_REST_FACTOR = 4
_ROUTINE_SECONDS, _ROUTINE_FACTOR = 10, 100
_LARGE_BYTES = 1 << 18


@dataclass(frozen=True)
class _Measured:
    at: float
    took: float
    free: int
    size: int
    large: dict[Path, int]
    share: float
    """How much of what the disk has lost since the measurement before is due to these folders."""
    is_writing: bool

    def is_due_again(self, room: FreeSpace) -> bool:
        age, change = trio.current_time() - self.at, abs(self.free - room.free)
        if change > room.margin:
            return age > _REST_FACTOR * self.took
        return change > 0 and age > max(_ROUTINE_SECONDS, _ROUTINE_FACTOR * self.took)


class FloorWatch:
    """A run counts as the writer if it has grown by much, and by a good part of what the disk has lately lost.

    So it is not blamed for what another thread, or any other program, writes to the same disk. Measuring takes time,
    so that is done while the writer is still on its way. It is then ended the moment that it reaches the line.
    """

    def __init__(self, room: Callable[[], FreeSpace], root: Path, folders: Sequence[Path], bwrap: str | None) -> None:
        self._room = room
        self._root = root
        self._folders = [folder for folder in folders if _is_on_disk_of(folder, root)]
        self._bwrap = bwrap
        self._measuring = trio.Lock()
        self._smallest: _Measured | None = None
        self._last: _Measured | None = None

    async def begin(self) -> None:
        """On a disk so full that a writer would be at the floor in an instant, the folders are measured beforehand."""
        if (room := self._room()).floor and room.spare < _FASTEST_WRITER // 2:
            await self._measure()

    async def breach(self) -> Ending | None:
        """For the end of a turn, by when the agent may have done all its writing, or its deleting."""
        room = self._room()
        if self._last and room.spare < 0:
            return _ending(room) if await self._is_the_writer() else None
        if self._last and room.free > self._last.free + room.margin:
            await self._measure()
        return None

    async def wait_for_breach(self) -> Ending:
        room = self._room()
        while True:
            pause = min(max(_SHORTEST_PAUSE, room.spare / _FASTEST_WRITER / 2), _LONGEST_PAUSE)
            await trio.sleep(pause)
            earlier, room, last = room, self._room(), self._last
            if not room.floor or room.spare > _NEAR_BYTES:
                self._smallest = self._last = None
                continue
            ahead = 2 * (pause + (last.took if last else 0))
            comes_near = room.spare - max(0, earlier.free - room.free) / pause * ahead < room.margin
            if last and comes_near and (self._stands_accused(room) or last.free - room.free > room.margin // 8):
                if await self._is_the_writer() and await self._reaches_the_line(ahead):
                    return _ending(room)
            elif not last or last.is_due_again(room):
                await self._measure()

    async def clear_up(self, own: Sequence[Path]) -> str:
        """Say what the run wrote, now that its sandbox is empty, and take back what it wrote past the floor."""
        before, now = self._smallest, await self._measure()
        before = before or now
        growths = {path: size - before.large.get(path, 0) for path, size in now.large.items()}
        written = now.size - before.size
        words = f"It had written {written / 2**20:.1f} MiB"
        most = (path for path, growth in growths.items() if growth > written // 2)
        if place := max(most, key=lambda path: len(path.parts), default=None):
            top = next(folder for folder in self._folders if place.is_relative_to(folder))
            words += f", most of it to {str(place.relative_to(top))[-200:]!r}"
        if (room := self._room()).spare < 0:
            cut = await trio.to_thread.run_sync(_cut_back, growths, own, room.margin - room.spare)
            if cut:
                words += f". The last {sum(cut) / 2**20:.1f} MiB were cut off {len(cut)} file(s), to let others go on"
        return words

    async def _is_the_writer(self) -> bool:
        await self._measure()
        return self._stands_accused(self._room())

    def _stands_accused(self, room: FreeSpace) -> bool:
        last, smallest = self._last, self._smallest
        return bool(last and smallest and last.is_writing and last.size - smallest.size > room.margin)

    async def _reaches_the_line(self, seconds: float) -> bool:
        deadline = trio.current_time() + seconds
        while (room := self._room()).spare >= room.margin:
            if trio.current_time() > deadline:
                return False
            await trio.sleep(_CLOSE_WATCH_PAUSE)
        # Another program may have taken the last step. To make sure of that takes a walk, unless it is too slow.
        is_slow = self._last is not None and self._last.took > _QUICK_WALK_SECONDS
        return is_slow or await self._is_the_writer()

    async def _measure(self) -> _Measured:
        async with self._measuring:
            began = trio.current_time()
            sizes = await measure(self._folders, self._bwrap, large_from=_LARGE_BYTES)
            at, free = trio.current_time(), shutil.disk_usage(self._root).free
            size, last = sum(sizes.of.values()), self._last
            share, is_writing = (last.share, last.is_writing) if last else (0.0, False)
            if last and last.free - free > _LARGE_BYTES:
                share = (size - last.size) / (last.free - free)
                # One of several writers has a smaller share, but it has that each time.
                is_writing = share > 2 / 3 or min(last.share, share) > 1 / 8
            elif last and size - last.size > _LARGE_BYTES:  # The last walk was over before these writes were.
                share, is_writing = 1, True
            self._last = _Measured(at, at - began, free, size, sizes.large, share, is_writing)
            if not self._smallest or size < self._smallest.size:
                self._smallest = self._last
            return self._last


def _ending(room: FreeSpace) -> Ending:
    why = f"it was filling the disk, of which {room.floor_text} MiB are to stay free (minFreeMiB)"
    return Ending(Cause.DISK_FULL, why)


def _cut_back(growths: dict[Path, int], own: Sequence[Path], excess: int) -> list[int]:
    """Cut so many bytes off the files that were written last, and return how many each has lost.

    Only what the run added is cut, only in the `own` folders, and nothing that git keeps.
    """
    candidates = [
        (path.lstat().st_mtime, path, folder)
        for path, growth in growths.items()
        for folder in own
        if growth > 0 and path.is_relative_to(folder) and ".git" not in path.relative_to(folder).parts
        if os.path.isfile(path)
    ]
    cut: list[int] = []
    for _, path, folder in sorted(candidates, reverse=True):
        if excess <= 0:
            break
        with suppress(OSError), open_regular(folder, str(path.relative_to(folder)), os.O_WRONLY) as descriptor:
            if (status := os.fstat(descriptor)).st_nlink == 1:
                size = min(growths[path], excess, status.st_size)
                os.ftruncate(descriptor, status.st_size - size)
                cut.append(size)
                excess -= size
    return cut


def _is_on_disk_of(folder: Path, root: Path) -> bool:
    """A session's store may not have been made yet."""
    return folder.is_relative_to(root) or (folder.exists() and folder.stat().st_dev == root.stat().st_dev)
