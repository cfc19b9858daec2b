"""One run at a time in a workspace, or in any folder inside or around it."""

import hashlib
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import trio

from launcher.contract.refusal import WorkspaceBusy
from sandbox.plan import overlap

LEFTOVER_SECONDS = 20
"""How long a run that a dead supervisor left behind is waited for."""


@dataclass(frozen=True)
class _Claim:
    holder: str
    workspace: Path
    lineage: tuple[str, ...]
    """The identities of the workspace and of each folder around it."""

    def overlaps(self, other: "_Claim") -> bool:
        nested = self.lineage[0] in other.lineage or other.lineage[0] in self.lineage
        return nested or overlap(self.workspace, other.workspace)


class WorkspaceLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._claims: list[_Claim] = []

    def check_free(self, workspace: Path) -> None:
        self._claim(workspace, "")

    def was_replaced(self, workspace: Path, holder: str) -> bool:
        """Whether the path now leads elsewhere than to the folder that its holder has locked and mounted."""
        return any(claim.holder == holder and claim.lineage[0] != _identity(workspace) for claim in self._claims)

    @asynccontextmanager
    async def hold(self, workspace: Path, holder: str) -> AsyncIterator[int]:
        """Yields the lock's descriptor. A runner that inherits it keeps the lock held if we die."""
        claim = self._claim(workspace, holder)
        descriptors: list[int] = []
        # A fresh lock, because filelock's are re-entrant. Never unlinked, which would allow two holders.
        lock = filelock.FileLock(
            self._folder / f"{claim.lineage[0]}.lock",
            thread_local=False,
            fallback_to_soft=False,
            preserve_lock_file=True,
            on_acquired=descriptors.append,
        )
        self._claims.append(claim)
        try:
            await _acquire(lock, workspace)
            yield descriptors[0]
        finally:
            lock.release()
            self._claims.remove(claim)

    def _claim(self, workspace: Path, holder: str) -> _Claim:
        real = Path(os.path.realpath(workspace))
        claim = _Claim(holder, real, tuple(map(_identity, (real, *real.parents))))
        if held := next(filter(claim.overlaps, self._claims), None):
            where = "it" if held.lineage[0] == claim.lineage[0] else held.workspace
            raise WorkspaceBusy(
                f"The workspace {real} is busy: the thread {held.holder} is running in {where}. "
                f"Run `mosaic stop {held.holder}`, or work on a clone with --repo.",
            )
        return claim


async def _acquire(lock: filelock.BaseFileLock, workspace: Path) -> None:
    with trio.move_on_after(LEFTOVER_SECONDS):
        while True:
            with suppress(filelock.Timeout):
                lock.acquire(blocking=False)
                return
            await trio.sleep(0.05)
    raise WorkspaceBusy(
        f"The workspace {workspace} is busy: a run of an earlier supervisor still holds {lock.lock_file}. "
        "`fuser` on that file names the process.",
    )


def _identity(folder: Path) -> str:
    """The same under every spelling of its path, and through a bind mount."""
    try:
        status = folder.stat()
    except OSError:  # Its sessions can still be collected and cleared.
        return hashlib.sha256(bytes(folder)).hexdigest()
    return f"{status.st_dev}-{status.st_ino}"
