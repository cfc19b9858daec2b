"""Ends a sandbox that is about to take the disk below `minFreeMiB`, where all other work would have to wait."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trio

from launcher.room import Room
from launcher.runs.ending import Cause, Ending
from launcher.safe_open import open_regular
from launcher.workspaces.sizes import measure

_FASTEST_WRITER = 4 << 30
"""Bytes in a second. The free space is read as often as it takes to catch such a writer."""
_NEAR_BYTES = 2 * _FASTEST_WRITER
"""While the disk has more than this to spare, no folder is measured."""
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 10
_ENDING_SECONDS = 0.2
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


class FloorWatch:
    """A run counts as the writer if it has grown by much, and by a good part of what the disk has lately lost.

    So it is not blamed for what another thread, or any other program, writes to the same disk.
    """

    def __init__(self, room: Callable[[], Room], root: Path, folders: Sequence[Path], bwrap: str | None) -> None:
        self._room = room
        self._root = root
        self._folders = [folder for folder in folders if _is_on_disk_of(folder, root)]
        self._bwrap = bwrap
        self._measuring = trio.Lock()
        self._first: _Measured | None = None
        self._last: _Measured | None = None
        self._runaway: tuple[Path, int] | None = None
        """The file that had grown most when the run was ended, and by how much."""

    async def begin(self) -> None:
        """On a disk so full that a writer would be at the floor in an instant, the folders are measured beforehand."""
        if (room := self._room()).floor and room.spare < _FASTEST_WRITER // 2:
            await self._measure()

    async def breach(self) -> Ending | None:
        """For the end of a turn, by when a writer on a small disk may have done all its writing."""
        return await self._blame() if self._room().spare < 0 else None

    async def wait_for_breach(self) -> Ending:
        room, last_rate = self._room(), 0.0
        while True:
            pause = min(max(_SHORTEST_PAUSE, room.spare / _FASTEST_WRITER / 2), _LONGEST_PAUSE)
            await trio.sleep(pause)
            earlier, room = room, self._room()
            # One short burst says little of what is to come, so the lower of the last two rates counts.
            rate = max(0, earlier.free - room.free) / pause
            steady_rate, last_rate = min(rate, last_rate), rate
            if not room.floor or room.spare > _NEAR_BYTES:
                self._first = self._last = None
            elif not (last := self._last):
                await self._measure()
            elif room.spare - steady_rate * (pause + last.took + _ENDING_SECONDS) < room.margin:
                if self._is_worth_a_look(last, room) and (ending := await self._blame()):
                    return ending
            elif room.free < last.free and _is_old(last):
                await self._measure()

    def cut_back(self, own: Sequence[Path]) -> str | None:
        """Cut the end off the file that ran past the floor before its writer could be ended, and say so.

        The sandbox is empty by now. Only a file in one of the `own` folders is cut, and only by what the run added.
        """
        room = self._room()
        if not (self._runaway and room.spare < 0):
            return None
        path, growth = self._runaway
        folder = next((folder for folder in own if path.is_relative_to(folder)), None)
        if not folder or ".git" in (name := path.relative_to(folder)).parts:
            return None
        excess = min(growth, room.margin - room.spare)
        with suppress(OSError), open_regular(folder, str(name), os.O_WRONLY) as descriptor:
            if (status := os.fstat(descriptor)).st_nlink == 1:
                os.ftruncate(descriptor, max(0, status.st_size - excess))
                return f"The last {excess / 2**20:.1f} MiB of that file were cut off, so that other work can go on"
        return None

    def _is_worth_a_look(self, last: _Measured, room: Room) -> bool:
        lost = last.free - room.free
        return lost > room.margin // 4 or (lost > 0 and _is_old(last))

    async def _blame(self) -> Ending | None:
        if not (self._first and self._last):
            return None
        first, before, now, room = self._first, self._last, await self._measure(), self._room()
        # One of several writers has a smaller share, but it has that each time.
        is_writer = now.share > 2 / 3 or min(before.share, now.share) > 1 / 8
        return self._ending(first, now, room) if is_writer and now.size - first.size > room.margin else None

    def _ending(self, first: _Measured, now: _Measured, room: Room) -> Ending:
        growths = {path: size - first.large.get(path, 0) for path, size in now.large.items() if os.path.isfile(path)}
        path, growth = max(growths.items(), key=lambda item: item[1], default=(self._root, 0))
        written = now.size - first.size
        detail = f"it was filling the disk, of which {room.floor_text} MiB are to stay free (minFreeMiB)"
        detail += f". It had written {written / 2**20:.1f} MiB"
        if growth > written // 2:
            self._runaway = path, growth
            name = next(path.relative_to(folder) for folder in self._folders if path.is_relative_to(folder))
            detail += f", most of it to {str(name)[-200:]!r}"
        return Ending(Cause.DISK_FULL, detail)

    async def _measure(self) -> _Measured:
        async with self._measuring:
            began = trio.current_time()
            sizes = await measure(self._folders, self._bwrap, large_from=_LARGE_BYTES)
            at, free = trio.current_time(), shutil.disk_usage(self._root).free
            size, last = sum(sizes.of.values()), self._last
            share = (size - last.size) / max(1, last.free - free) if last else 0
            self._last = _Measured(at, at - began, free, size, sizes.large, share)
            self._first = self._first or self._last
            return self._last


def _is_old(measured: _Measured) -> bool:
    return trio.current_time() > measured.at + max(_ROUTINE_SECONDS, _ROUTINE_FACTOR * measured.took)


def _is_on_disk_of(folder: Path, root: Path) -> bool:
    """A session's store may not have been made yet."""
    return folder.is_relative_to(root) or (folder.exists() and folder.stat().st_dev == root.stat().st_dev)
