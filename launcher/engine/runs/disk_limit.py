"""Holds a sandbox's workspace and home to `diskMiB`, and with a `FloorWatch` also to the disk's floor."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import trio

from launcher.config.load import LiveSettings
from launcher.engine.runs.disk_floor import FloorWatch
from launcher.engine.runs.ending import Cause, Ending
from launcher.system.disk import free_space
from launcher.system.sizes import measure
from launcher.system.waiting import first_of, next_multiple

_LEEWAY_BYTES = 2 << 20
"""What a run that begins over its limit may add. A harness writes to its home even while the agent only deletes."""
_REST_FACTOR = 4
"""After a walk it rests for this many times as long, however much others write to the same disk."""
_ROUTINE_SECONDS, _ROUTINE_FACTOR = 10, 100
"""What others delete can hide a run's writes, so it also walks now and then: the larger the tree, the less often."""


class DiskWatch:
    """Walking the folders is costly and asking for the free space is not, so the second tells when to do the first."""

    def __init__(
        self,
        limit_mib: int | None = None,
        folders: Sequence[Path] = (),
        bwrap: str | None = None,
        floor: FloorWatch | None = None,
    ) -> None:
        self.floor = floor
        self._limit_mib = limit_mib
        self._folders = folders
        self._bwrap = bwrap
        self._walking = trio.Lock()
        self._size = self._allowed = 0
        self._free: dict[Path, int] = {}
        self._taken = 0
        """The sum of the drops in free space since the last walk began."""
        self._has_changed = False
        self._rested_at = self._routine_at = 0.0

    async def begin(self) -> None:
        """Call this before any agent runs. A sandbox over its limit may run, or nobody could delete anything."""
        if self.floor:
            await self.floor.begin()
        if self._limit_mib:
            await self._walk()
            limit = self._limit_mib << 20
            self._allowed = limit if self._size <= limit else self._size + _LEEWAY_BYTES

    async def breach(self) -> Ending | None:
        """Measure now."""
        return await self._over_limit() or (await self.floor.breach() if self.floor else None)

    async def wait_for_breach(self) -> Ending:
        return await first_of([self._wait_until_over_limit, *([self.floor.wait_for_breach] if self.floor else [])])

    async def _over_limit(self) -> Ending | None:
        if not self._limit_mib:
            return None
        await self._walk()
        if self._size > self._allowed:
            limit = f"its disk limit of {self._limit_mib} MiB (diskMiB)"
            return Ending(
                Cause.DISK_LIMIT, f"its workspace and home grew to {self._size / 2**20:.1f} MiB, past {limit}"
            )
        self._allowed = max(self._limit_mib << 20, min(self._allowed, self._size + _LEEWAY_BYTES))
        return None

    async def _wait_until_over_limit(self) -> Ending:
        if not self._limit_mib:
            await trio.sleep_forever()
        while True:
            await trio.sleep_until(next_multiple(0.25))
            self._note_free_space()
            now = trio.current_time()
            may_be_over = self._size + self._taken > self._allowed and now >= self._rested_at
            is_routine = self._has_changed and now >= self._routine_at
            if (may_be_over or is_routine) and (ending := await self._over_limit()):
                return ending

    def _note_free_space(self) -> None:
        drops = [0]
        for folder in self._folders:
            with suppress(OSError):  # A shared workspace may have been deleted.
                free = shutil.disk_usage(folder).free
                drops.append(self._free.get(folder, free) - free)
                self._free[folder] = free
        self._taken += max(drops)  # The folders are usually on one disk.
        self._has_changed |= any(drops)

    async def _walk(self) -> None:
        async with self._walking:
            self._note_free_space()
            self._taken, self._has_changed, began = 0, False, trio.current_time()
            sizes = await measure(self._folders, self._bwrap)
            self._size = max(sum(sizes.of.values()), 0 if sizes.is_complete else self._size)
            now = trio.current_time()
            self._rested_at = now + _REST_FACTOR * (now - began)
            self._routine_at = now + max(_ROUTINE_SECONDS, _ROUTINE_FACTOR * (now - began))


def watch_for(
    settings: LiveSettings, limit_mib: int | None, counted: Sequence[Path], bwrap: str, *also: Path
) -> DiskWatch:
    """`counted` are the folders that `diskMiB` counts, and `also` the others to which the sandbox can write."""
    root = settings.current.root.resolve()
    floor = FloorWatch(lambda: free_space(root, settings.current.config.min_free_mib), root, [*counted, *also], bwrap)
    return DiskWatch(limit_mib, counted, bwrap, floor)
