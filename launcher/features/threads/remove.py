"""Removes threads, and makes sure first that no work goes with them."""

from contextlib import suppress
from functools import partial

import trio

from launcher.contract.events import EventKind
from launcher.contract.refusal import CalledOff, Refusal, ThreadRunning, Unavailable, UnpulledWork
from launcher.contract.report import Count
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.jobs import Jobs
from launcher.engine.runs.counts import Counts
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.scheduler.states import Phase
from launcher.git.clone.history import forget_unused
from launcher.records import Records
from launcher.records.landings import LandingState
from launcher.records.storage.database import is_for_lack_of_room
from launcher.records.threads import Thread
from launcher.system.paths import DataRoot, ThreadFolder

MOVE_SECONDS = 20
"""A removal waits this long for a branch that is being moved. A silent remote must not hold it up for ever."""


class Removal:
    def __init__(
        self, root: DataRoot, records: Records, scheduler: Scheduler, jobs: Jobs, mirrors: Mirrors, counts: Counts
    ) -> None:
        self._root = root
        self._records = records
        self._scheduler = scheduler
        self._jobs = jobs
        self._mirrors = mirrors
        self._counts = counts

    async def remove_if_safe(self, thread: Thread) -> None:
        """Refuses while the thread is running, or holds the only copy of some work."""
        machine = self._scheduler.machine(thread)
        if machine.run and machine.state.active:
            raise ThreadRunning(f"{thread.name} is running. Run `mosaic stop {thread.name}` first.")
        if self._is_landing(thread):
            advice = f"`mosaic land --withdraw {thread.name}` takes it out."
            raise ThreadRunning(f"{thread.name} is in the landing queue. {advice}")
        activity, force = machine.activity, f"`mosaic rm {thread.name} --force` deletes it anyway."
        try:
            loss = await self._only_copy(thread)
        except (Unavailable, CalledOff):
            raise
        except Refusal as refusal:
            raise UnpulledWork(f"{thread.name} may hold work. {refusal} {force}") from None
        if loss:
            raise UnpulledWork(f"{thread.name} holds {loss}. {force}")
        await self.remove(thread, activity_when_checked=activity)

    async def remove_if_merged(self, thread: Thread) -> bool:
        """Returns whether it was removed: it was at rest, and its source's branch has all that it holds.

        The reviewer of a landing holds nothing, and goes once that landing has ended.
        """
        machine = self._scheduler.machine(thread)
        activity = machine.activity
        if not thread.has_clone or self._is_needed(thread) or self._records.landings.is_taken_back(thread.id):
            return False
        reviewed = self._records.landings.reviewed_by(thread.id)
        is_done = not reviewed.is_open if reviewed else await self._mirrors.is_merged(thread)
        if not is_done or self._is_needed(thread):
            return False
        await self.remove(thread, activity_when_checked=activity)
        return True

    async def remove(self, thread: Thread, activity_when_checked: int | None = None) -> None:
        """A shared workspace and an adopted store lie outside the thread's folder, and stay."""
        await self._let_its_landing_arrive(thread)
        with trio.CancelScope(shield=True):
            await self._remove_from_records(thread, activity_when_checked)
            await self._jobs.end_those_on(thread.id, CalledOff(f"{thread.name} was removed meanwhile."))
        await self.delete(thread.folder)

    async def purge(self, thread_id: int) -> None:
        """Delete a removed thread's conversation. Other clients are served between the parts of a long one."""
        while self._records.conversations.delete_some(thread_id):
            await trio.lowlevel.cancel_shielded_checkpoint()

    async def delete(self, folder: ThreadFolder) -> None:
        """Delete a folder that is marked, and that no thread owns."""
        if folder.path.exists():
            try:
                doomed = folder.path.rename(self._root.scratch / folder.path.name)
            except OSError:  # On a full disk even a new name may find no room.
                await self._empty(folder)
                doomed = folder.path
            await self._jobs.delete(doomed)
            forget_unused(self._root.histories)

    async def _empty(self, folder: ThreadFolder) -> None:
        """Delete all but the mark, by which the next supervisor would go on."""
        for path in list(folder.path.iterdir()):
            if path != folder.being_removed:
                await self._jobs.delete(path)

    async def _let_its_landing_arrive(self, thread: Thread) -> None:
        """Without the thread's mirror, nobody could find out whether a push that was cut off has moved the branch."""
        with trio.move_on_after(MOVE_SECONDS), self._records.feed.watch(thread.id) as watcher:
            while (
                (landing := self._records.landings.last_of(thread.id))
                and landing.state is LandingState.MOVING
                and not landing.via_forge
            ):
                await watcher.next_burst()

    async def _remove_from_records(self, thread: Thread, activity_when_checked: int | None) -> None:
        machine, database = self._scheduler.machine(thread), self._records.database
        async with machine.one_change_at_a_time:
            # The checks held nothing up, so a message or a visit may have put new work into the workspace.
            if activity_when_checked not in (None, machine.activity):
                raise ThreadRunning(f"{thread.name} was used while its work was checked. Try again.")
            async with machine.halted(Ending(Cause.STOP)):
                write = partial(self._write_removal, thread, await self._counts.of_thread(thread))
                with suppress(OSError):  # The folder may be gone, and a disk without inodes must not prevent this.
                    thread.folder.being_removed.touch()
                try:
                    database.urgently(write)
                except Refusal as refusal:
                    if not is_for_lack_of_room(refusal):
                        thread.folder.being_removed.unlink(missing_ok=True)
                        raise
                    await self._empty(thread.folder)  # The reserve is used up, so the files have to go first.
                    database.urgently(write)
                self._scheduler.forget(thread)

    def _write_removal(self, thread: Thread, count: Count) -> None:
        records = self._records
        records.history.keep_count(thread.id, count)
        current = records.threads.get(thread.id)
        records.messages.fail_queued_requests(current, "the thread was removed")
        records.messages.drop_unread(current)
        for session in records.sessions.of(current):
            self._counts.forget(session)
        records.events.add(current, None, EventKind.REMOVED, name=thread.name)
        records.threads.remove(current)

    def _is_needed(self, thread: Thread) -> bool:
        state = self._scheduler.machine(thread).state
        working = state.visits or state.phase in (Phase.BUSY, Phase.PREPARING) or self._is_landing(thread)
        return bool(working or self._records.messages.queue_length(thread.id) or self._records.threads.owned_by(thread))

    def _is_landing(self, thread: Thread) -> bool:
        return bool((landing := self._records.landings.last_of(thread.id)) and landing.holds_its_thread)

    async def _only_copy(self, thread: Thread) -> str | None:
        if not (thread.private and thread.workspace.is_dir()):
            return None
        if thread.source is None:
            return f"files in {thread.workspace}" if any(thread.workspace.iterdir()) else None
        return await self._mirrors.only_copy(thread)
