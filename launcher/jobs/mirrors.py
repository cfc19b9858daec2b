"""The work in a thread's private workspace, as the host may know it: through a sandbox and the mirror."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

import trio

from launcher.config.settings import Settings
from launcher.contract.refusal import Code, Refusal
from launcher.records.threads import Thread
from launcher.runs.planner import Planner
from launcher.runs.sandbox_command import run_in_new_sandbox
from launcher.workspaces.clone import TIP, is_local
from launcher.workspaces.git import Git
from launcher.workspaces.mirror import PULLED, Mirror, Work


class Mirrors:
    def __init__(self, settings: Settings, planner: Planner) -> None:
        self._settings = settings
        self._planner = planner
        self._turns: defaultdict[int, trio.Lock] = defaultdict(trio.Lock)

    @asynccontextmanager
    async def mirror(self, thread: Thread) -> AsyncIterator[Mirror]:
        """For one caller at a time."""
        if thread.source is None or not thread.private:
            raise Refusal(Code.INVALID_REQUEST, f"{thread.name} has no clone. It works in a plain folder.")
        async with self._turns[thread.id]:
            yield Mirror(Git(thread.folder.mirror, self._settings.environment), thread.source)

    @asynccontextmanager
    async def of(self, thread: Thread) -> AsyncIterator[tuple[Mirror, Work]]:
        """The mirror, with the present state of the source and of the workspace taken in."""
        async with self.mirror(thread) as mirror:
            if is_local(mirror.source):
                with suppress(Refusal):  # A source that has moved must not lock the work in.
                    await mirror.refresh()
            yield mirror, await mirror.take_in(partial(run_in_new_sandbox, self._planner.inspection(thread)))

    async def tip(self, thread: Thread) -> str | None:
        async with self.mirror(thread) as mirror:
            return (
                await mirror.take_in(partial(run_in_new_sandbox, self._planner.inspection(thread)), files=False)
            ).tip

    async def is_merged(self, thread: Thread) -> bool:
        """Whether the source's branch has all that the thread holds."""
        async with self.of(thread) as (mirror, work):
            if not is_local(mirror.source):
                await mirror.refresh()
            if work.unexported or not await mirror.is_merged(work) or await mirror.uncommitted(work):
                return False
            await mirror.git("update-ref", PULLED, TIP)
            return not await mirror.unpulled(work)

    async def check_nothing_is_lost(self, thread: Thread) -> None:
        """Refuses if removing the thread would take the only copy of something."""
        if not (thread.private and thread.workspace.is_dir()):
            return
        force = f"`mosaic rm {thread.name} --force` deletes it anyway."
        try:
            loss = await self._loss(thread)
        except Refusal as refusal:
            raise Refusal(Code.UNPULLED_WORK, f"{thread.name} may hold work. {refusal} {force}") from None
        if loss:
            raise Refusal(Code.UNPULLED_WORK, f"{thread.name} holds {loss}. {force}")

    async def _loss(self, thread: Thread) -> str | None:
        if thread.source is None:
            return f"files in {thread.workspace}" if any(thread.workspace.iterdir()) else None
        async with self.of(thread) as (mirror, work):
            if commits := await mirror.unpulled(work):
                return f"{commits} commit(s) that were not pulled, on a branch or in the stash"
            if files := await mirror.uncommitted(work):
                return f"uncommitted changes to {', '.join(files[:5])}{' and more' * (len(files) > 5)}"
        return "; ".join(work.unexported)
