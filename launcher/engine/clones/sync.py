"""`sync`: brings the source's branches and the project's other threads into a clone. The agent does the rebase."""

import tempfile
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import IO

import trio

from launcher.contract import views
from launcher.contract.refusal import GitFailed
from launcher.engine.clones.mirrors import UNREADABLE, Mirrors
from launcher.engine.runs.run import Run
from launcher.engine.runs.sandbox_command import Tail, run_command
from launcher.git.locks import unlock_remote_branches
from launcher.git.mirror import sync_refs
from launcher.records.threads import Thread
from launcher.system.waiting import side_by_side

IMPORT_SECONDS = 300
_LISTING_BYTES = 16 << 20

Visit = Callable[[Thread], AbstractAsyncContextManager[Run]]
"""Gives the thread's run, which stays up for the block."""


async def sync(
    mirrors: Mirrors, visit: Visit, thread: Thread, project: list[Thread], owner: int | None
) -> views.Synced:
    async def work() -> views.Synced:
        await mirrors.fetch(thread)
        others = [each for each in project if each.id != thread.id and each.private and each.source == thread.source]
        with mirrors.opened(thread) as (mirror, _):
            seen = await sync_refs.threads_in(mirror)
        tips, skipped = await _tips_of(mirrors, others, seen)
        async with mirrors.exclusive(thread) as mirror:
            refs = await sync_refs.gather(mirror, {other.name: (other.folder.mirror, tip) for other, tip in tips})
        folder = thread.folder.mirror
        with tempfile.TemporaryFile(dir=folder) as pack, tempfile.TemporaryFile(dir=folder) as archive:
            has_lfs_news = await sync_refs.pack_lfs(mirror, refs, [other.folder.mirror for other, _ in tips], archive)
            async with visit(thread) as run, run.syncing:
                if has_lfs_news:
                    await _import_lfs(run, archive)
                present = await _refs_in_clone(run)
                if orders := sync_refs.orders(present, refs):
                    await sync_refs.pack(mirror, present, refs, pack)
                    await _import(run, orders, pack)
        return {"refs": refs, "skipped": skipped}

    return await mirrors.job("sync", thread, work, owner=owner)


async def _tips_of(
    mirrors: Mirrors, others: list[Thread], seen: dict[str, str]
) -> tuple[list[tuple[Thread, str]], list[str]]:
    """Each thread that has a commit, with its last one, and the names of those that could not be read."""
    skipped = []

    async def tip_of(other: Thread) -> str | None:
        if (known := seen.get(other.name)) and known == sync_refs.claimed_head(other.workspace):
            return known
        try:
            return await mirrors.tip(other)
        except UNREADABLE:  # One clone that its agent broke must not cut the others off.
            skipped.append(other.name)
            return None

    tips = await side_by_side(partial(tip_of, other) for other in others)
    return [(other, tip) for other, tip in zip(others, tips, strict=True) if tip], sorted(skipped)


async def _refs_in_clone(run: Run) -> dict[str, str]:
    listing, said = Tail(_LISTING_BYTES), Tail()
    with trio.move_on_after(IMPORT_SECONDS):
        if not await run_command(run.live_link(), sync_refs.LIST_REFS, listing, said):
            return sync_refs.parse_refs(str(listing))
    raise GitFailed(f"Could not list the clone's branches: {str(said) or 'git gave no answer'}")


async def _import_lfs(run: Run, archive: IO[bytes]) -> None:
    said = Tail()
    if await run_command(
        run.live_link(), ["/bin/sh", "-c", "mkdir -p .git/lfs && tar -xC .git/lfs"], said, said, archive
    ):
        raise GitFailed(f"Could not bring the Git LFS files into the clone: {said}")


async def _import(run: Run, orders: list[str], pack: IO[bytes]) -> None:
    """A git that is killed leaves its locks, so this goes on when its caller leaves.

    It does end with the run, and then `supervise_run` removes the locks once the sandbox is empty.
    """
    argv = ["/bin/sh", "-c", sync_refs.IMPORT, "sync", *orders]
    said, status = Tail(), None
    with trio.move_on_after(IMPORT_SECONDS, shield=True):
        status = await run_command(run.live_link(), argv, said, said, pack)
    if status is None or not 0 <= status <= 128:  # It was killed.
        unlock_remote_branches(run.thread.workspace)
    if status != 0:
        why = f"it took over {IMPORT_SECONDS} s" if status is None else said
        raise GitFailed(f"Could not bring the commits into the clone: {why}")
