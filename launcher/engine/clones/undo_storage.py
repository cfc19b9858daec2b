"""Holds what a thread keeps for `undo` to its share of the disk: its snapshots, and its undone transcripts."""

from collections.abc import Iterable
from pathlib import Path

from adapters import registry
from launcher.config.load import LiveSettings
from launcher.engine.clones.mirrors import Mirrors
from launcher.git.mirror import snapshots
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.system.disk import FreeSpace, free_space
from launcher.system.remove_tree import remove_tree
from launcher.system.sizes import measure

_ALWAYS_KEPT = 2
"""With the last two checkpoints, the last turn or the last undo can be taken back."""
_COPIES = 3
"""On its way into the mirror, a snapshot is on the disk so many times at once."""


class UndoStorage:
    def __init__(self, settings: LiveSettings, records: Records, mirrors: Mirrors) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors

    def room(self) -> FreeSpace:
        return free_space(self._records.root.path, self._settings.current.config.min_free_mib)

    def most_for_a_snapshot(self, thread: Thread) -> tuple[int, str]:
        """The bytes, and the setting that allows no more."""
        bounds = [(max(0, self.room().spare // _COPIES), "minFreeMiB")]
        if limit := self._limit(thread):
            bounds.append((limit, "diskMiB"))
        return min(bounds)

    async def trim(self, thread: Thread) -> set[str]:
        """Drop the oldest until the rest are within `diskMiB`, or on a disk that runs short, until half is gone.

        Returns the snapshots that were dropped. Their space is free after the mirror's next clean-up.
        """
        room, allowed = self.room(), self._limit(thread)
        is_short = room.spare < room.margin
        dropped: set[str] = set()
        if not (allowed or is_short):
            return dropped
        size = await self._size(thread)
        if is_short and size > room.margin // 8:  # To drop less than that would help nobody.
            allowed = min(allowed or size, size // 2)
        while allowed and size > allowed:
            if unused := self._undone_transcripts(thread, unused_only=True):
                await remove_tree(unused[0])
                if unused[0].exists():
                    break
            elif len(self._records.checkpoints.of(thread)) > _ALWAYS_KEPT:
                unneeded = self._records.checkpoints.drop_oldest(thread)
                await self.drop(thread, unneeded)
                dropped |= unneeded
            else:
                break
            size = await self._size(thread)
        return dropped

    async def drop(self, thread: Thread, unneeded: set[str]) -> None:
        if unneeded:
            async with self._mirrors.exclusive(thread) as mirror:
                await snapshots.drop(mirror.git, unneeded)

    def _limit(self, thread: Thread) -> int | None:
        mebibytes = self._settings.current.config.project(thread.project).sandbox.limits.disk_mib
        return mebibytes and mebibytes << 20

    async def _size(self, thread: Thread) -> int:
        with self._mirrors.opened(thread) as (mirror, _):
            in_mirror = await snapshots.bytes_of_all(mirror.git)
        transcripts = await measure(self._undone_transcripts(thread, unused_only=False), None)
        return in_mirror + sum(transcripts.of.values())

    def _undone_transcripts(self, thread: Thread, *, unused_only: bool) -> list[Path]:
        """Oldest first. An undo has copied from each all that the thread still remembers. Their ledgers stay."""
        in_use = {each.session for each in self._records.checkpoints.of(thread)} if unused_only else set()
        sessions = self._records.sessions.undone(thread)
        return list(_transcript_folders(each.store for each in sessions if each.id not in in_use))


def _transcript_folders(stores: Iterable[Path]) -> Iterable[Path]:
    folders = (store / form.folder for store in stores for form in registry.transcript_formats())
    return filter(Path.exists, folders)
