"""`sync`: brings the source's branches and the project's other threads into a clone. The agent does the rebase."""

import tempfile
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import IO

import trio

import launcher.workspaces
from launcher.contract import views
from launcher.contract.refusal import Code, Refusal
from launcher.jobs.mirrors import Mirrors
from launcher.records.threads import Thread
from launcher.runs.run import Run
from launcher.runs.sandbox_command import Tail, run_command
from launcher.workspaces.git_locks import unlock_clone

IMPORT_SECONDS = 300
_IMPORT = Path(launcher.workspaces.__file__).with_name("import.sh").read_text()

Visit = Callable[[Thread], AbstractAsyncContextManager[Run]]
"""Gives the thread's run, which stays up for the block."""


async def sync(
    mirrors: Mirrors, visit: Visit, thread: Thread, project: list[Thread], owner: int | None
) -> views.Synced:
    async def work() -> views.Synced:
        await mirrors.fetch(thread)
        others, skipped = {}, []
        for other in project:
            if other.id != thread.id and other.private and other.source == thread.source:
                try:
                    if await mirrors.tip(other):
                        others[other.name] = other.folder.mirror
                except Refusal:  # One clone that its agent broke must not cut the others off.
                    skipped.append(other.name)
        folder = thread.folder.mirror
        with tempfile.NamedTemporaryFile(dir=folder) as pack, tempfile.NamedTemporaryFile(dir=folder) as archive:
            async with mirrors.exclusive(thread) as mirror:
                refs = await mirror.pack_news(others, pack)
            has_lfs_news = await mirror.pack_lfs_news(refs, others.values(), archive)
            async with visit(thread) as run, run.syncing:
                if has_lfs_news:
                    await _import_lfs(run, archive)
                await _import(run, refs, pack)
        return {"refs": refs, "skipped": skipped}

    return await mirrors.job("sync", thread, work, owner=owner)


async def _import_lfs(run: Run, archive: IO[bytes]) -> None:
    said = Tail()
    if await run_command(
        run.live_link(), ["/bin/sh", "-c", "mkdir -p .git/lfs && tar -xC .git/lfs"], said, said, archive
    ):
        raise Refusal(Code.GIT_FAILED, f"Could not bring the Git LFS files into the clone: {said}")


async def _import(run: Run, refs: dict[str, str], pack: IO[bytes]) -> None:
    """A git that is killed leaves its locks, so this goes on when its caller leaves.

    It does end with the run, and then `supervise_run` removes the locks once the sandbox is empty.
    """
    argv = ["/bin/sh", "-c", _IMPORT, "sync", *(f"refs/remotes/{name} {commit}" for name, commit in refs.items())]
    said, status = Tail(), None
    with trio.move_on_after(IMPORT_SECONDS, shield=True):
        status = await run_command(run.live_link(), argv, said, said, pack)
    if status is None or not 0 <= status <= 128:  # It was killed.
        unlock_clone(run.thread.workspace)
    if status != 0:
        why = f"it took over {IMPORT_SECONDS} s" if status is None else said
        raise Refusal(Code.GIT_FAILED, f"Could not bring the commits into the clone: {why}")
