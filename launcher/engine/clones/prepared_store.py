"""The kept results of the projects' `prepare`. A result is whole, because it comes and goes by one rename."""

import os
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from launcher.engine.jobs import Jobs
from launcher.system.paths import DataRoot, ThreadFolder
from launcher.system.waiting import Signal

KEPT = 4
"""For each project, this many of the results that were used last."""


class PreparedStore:
    def __init__(self, root: DataRoot, jobs: Jobs) -> None:
        self._root = root
        self._jobs = jobs
        self._users: Counter[Path] = Counter()
        self._released = Signal()

    @contextmanager
    def held(self, project: str, key: str) -> Iterator[ThreadFolder]:
        """The place of a result, which may not exist yet. Nothing is deleted there during the block."""
        place = self._root.prepared / project / key
        self._users[place] += 1
        with suppress(FileNotFoundError):
            os.utime(place)
        try:
            yield ThreadFolder(place)
        finally:
            self._users -= Counter([place])
            self._released.fire()

    async def keep(self, made: ThreadFolder, place: ThreadFolder) -> None:
        place.path.parent.mkdir(parents=True, exist_ok=True)
        os.utime(made.path.rename(place.path))
        latest_first = sorted(place.path.parent.iterdir(), key=lambda path: -path.stat().st_mtime_ns)
        for trash in [self._set_aside(old) for old in latest_first[KEPT:] if not self._users[old]]:
            await self._jobs.delete(trash)

    def results(self, project: str | None = None) -> list[Path]:
        return sorted(self._root.prepared.glob(f"{project or '*'}/*"))

    async def drop(self, place: Path) -> None:
        """Waits for the copies that are being made of it."""
        await self._released.until(lambda: not self._users[place])
        if place.exists():
            await self._jobs.delete(self._set_aside(place))

    def _set_aside(self, place: Path) -> Path:
        return place.rename(self._root.scratch / f"dropped_{secrets.token_hex(6)}")
