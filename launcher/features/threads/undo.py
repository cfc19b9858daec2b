"""Goes back to a checkpoint: in the thread itself, which is an undo, or in a new one, which is a fork.

The memory changes in one transaction, which also records the files that are to be put back. Whoever next holds the
workspace lock puts them back, so an undo that is killed has either not begun or is finished later.
"""

import os
import secrets
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from adapters import registry
from launcher.contract import views
from launcher.contract.events import EventKind
from launcher.contract.outcomes import Outcome
from launcher.contract.refusal import GitFailed, InvalidRequest, NotFound, ThreadRunning
from launcher.engine.clones.checkpoints import KEPT_TURNS, Checkpointer
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.runs.ending import Cause, Ending
from launcher.engine.runs.memory_copy import copy_memory, transcript_at
from launcher.engine.runs.sequence import RunServices
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.threads.create import NewThread, Note
from launcher.features.threads.sessions import is_up, restart
from launcher.features.threads.start import Starter
from launcher.git.clone.create import Beginning, branch_of
from launcher.git.commits import commit_names
from launcher.git.mirror import snapshots
from launcher.records.checkpoints import Checkpoint, Moment, Restoration
from launcher.records.feed import Output
from launcher.records.landings import LandingState
from launcher.records.messages import Kind
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.system.paths import DataRoot
from launcher.system.remove_tree import remove_tree


@dataclass(frozen=True)
class Undone:
    target: Checkpoint
    saved: Checkpoint
    session: Session
    warnings: list[str]


class Undoer:
    def __init__(
        self,
        root: DataRoot,
        services: RunServices,
        scheduler: Scheduler,
        starter: Starter,
        mirrors: Mirrors,
        checkpointer: Checkpointer,
    ) -> None:
        self._root = root
        self._records, self._locks, self._counts = services.records, services.locks, services.counts
        self._scheduler = scheduler
        self._starter = starter
        self._mirrors = mirrors
        self._checkpointer = checkpointer

    async def undo(self, thread: Thread, turn: int | None, saved: int | None, before: int | None = None) -> Undone:
        """Go to the end of `turn`, the checkpoint `saved`, or the start of the turn `before` or of the last one."""
        machine, records = self._scheduler.machine(thread), self._records
        async with machine.one_change_at_a_time:
            thread = records.threads.get(thread.id)
            landing = records.landings.last_of(thread.id)
            if landing and landing.holds_its_thread and landing.state is not LandingState.RETURNED:
                problem = f"{thread.name} is in the landing queue, and its commits would land although they are undone."
                raise ThreadRunning(f"{problem} Run `mosaic land --withdraw {thread.name}` first.")
            target = await self._choose(thread, turn, saved, before)
            async with self._memory_at(thread, target) as store:
                was_up = is_up(machine)
                try:
                    async with (
                        machine.halted(Ending(Cause.SESSION_CHANGE)),
                        self._locks.hold(thread.workspace, thread.name) as lock,
                    ):
                        present = await self._save(thread)
                        session = self._record_undo(thread, present, target, store)
                        await self._counts.collect(thread, session, None)
                        await self._checkpointer.restore_files(thread, lock)
                        await self._checkpointer.trim(thread)
                finally:
                    machine.activity += 1
        await restart(machine, was_up)
        warnings = [*await self._landed_and_stays(thread, present, target), *_warnings(thread, target, present)]
        return Undone(target, present, session, warnings)

    async def _landed_and_stays(self, thread: Thread, present: Checkpoint, target: Checkpoint) -> list[str]:
        landed = (each for each in self._records.landings.of_thread(thread.id) if each.has_landed)
        if not (standing := [each for each in landed if not each.reverted]):
            return []
        with self._mirrors.opened(thread) as (mirror, _):
            undone = {*await commit_names(mirror.git, [_snapshot(present)], [_snapshot(target)])}
        if not (staying := [each for each in standing if undone & {each.tip, *each.originals}]):
            return []
        problem = f"Commits that this undoes have landed on {staying[-1].branch}, and stay there."
        return [f"{problem} `mosaic revert {thread.name}` takes the thread's work off the branch."]

    async def fork(
        self,
        thread: Thread,
        new: NewThread,
        turn: int | None,
        note: Note,
        show: Callable[[Output], Awaitable[None]],
    ) -> Thread:
        """Start `new` from the end of `turn`, or else from the present, less any turn that is under way."""
        if turn is not None:
            point = await self._choose(thread, turn, None)
        elif (found := await self._all_of(thread)) and self._scheduler.status(thread).turn_started:
            point = _usable(thread, found[-1], "its last turn")
        else:
            point = _usable(thread, await self._checkpointer.save(thread), "the present")
        snapshot = _snapshot(point)
        tip = await self._mirrors.prepare_fork(thread, snapshot)
        async with self._memory_at(thread, point) as store:

            def inherit(fork: Thread) -> None:
                self._records.threads.note_fork(fork, thread)
                if handed_over := self._note_at(thread, point):
                    self._succeed(fork, handed_over)
                self._move_in(fork, thread, point, store)
                if thread.folder.files.exists():  # The memory may name files that were attached to a message.
                    shutil.copytree(thread.folder.files, fork.folder.files, copy_function=os.link, dirs_exist_ok=True)
                wanted = Restoration(tip, snapshot, f"refs/heads/{branch_of(fork.name)}")
                self._records.checkpoints.set_restoration(fork, wanted)

            beginning = Beginning(mirror=thread.folder.mirror, snapshot=snapshots.ref_of(snapshot))
            new = replace(new, beginning=beginning, on_record=inherit, notes=tuple(_warnings(thread, point)))
            return await self._starter.start(new, note, show)

    async def diff(self, thread: Thread, turn: int, stat: bool, limit: int) -> views.Diff:
        """What the turn changed. For one that is under way, that is what it has changed so far."""
        found = await self._all_of(thread)
        before = _usable(thread, _find(found, Moment.BEFORE, turn), f"the start of turn {turn}")
        after = _find(found, Moment.AFTER, turn)
        if not after and self._scheduler.status(thread).turn_started and found[-1].turn == turn:
            return await self._mirrors.diff_snapshots(thread, _snapshot(before), None, stat, limit)
        after = _usable(thread, await self._end_of(thread, found, turn), f"the end of turn {turn}")
        return await self._mirrors.diff_snapshots(thread, _snapshot(before), _snapshot(after), stat, limit)

    async def _all_of(self, thread: Thread) -> list[Checkpoint]:
        if not thread.private:
            problem = f"{thread.name} works in {thread.workspace}, which is your own folder and may hold your own edits"
            advice = "Use git there, or start a thread with --repo."
            raise InvalidRequest(f"{problem}, so Mosaic keeps no checkpoints of it. {advice}")
        if not thread.has_clone:
            problem = f"{thread.name} works in a plain folder, and checkpoints need a clone."
            raise InvalidRequest(f"{problem} Start a thread with --repo; an empty repository will do.")
        return await self._checkpointer.all_of(thread)

    async def _choose(
        self, thread: Thread, turn: int | None, saved: int | None, before: int | None = None
    ) -> Checkpoint:
        found = await self._all_of(thread)
        if before is not None:
            return _usable(thread, _find(found, Moment.BEFORE, before), f"the start of turn {before}")
        if saved is not None:
            chosen = next((each for each in found if each.id == saved and each.moment is Moment.SAVED), None)
            return _usable(thread, chosen, f"the saved state {saved}")
        if turn:
            return _usable(thread, await self._end_of(thread, found, turn), f"the end of turn {turn}")
        if not (undone := 1 if turn == 0 else self._records.checkpoints.last_turn(thread)):
            raise NotFound(f"{thread.name} has no turn to undo. `--to N` goes to the end of turn N.")
        return _usable(thread, _find(found, Moment.BEFORE, undone), f"the start of turn {undone}")

    async def _end_of(self, thread: Thread, found: list[Checkpoint], turn: int) -> Checkpoint | None:
        """If the supervisor ended with the turn, the first checkpoint that was taken afterwards stands in."""
        if (after := _find(found, Moment.AFTER, turn)) or not (before := _find(found, Moment.BEFORE, turn)):
            return after
        if self._records.turns.get(thread, turn).ended is None:
            raise ThreadRunning(f"Turn {turn} is under way. `mosaic wait {thread.name}` waits for it.")
        return next((each for each in found if each.id > before.id), None) or await self._checkpointer.save(thread)

    async def _save(self, thread: Thread) -> Checkpoint:
        present = await self._checkpointer.save(thread)
        if present.snapshot is None or snapshots.INCOMPLETE in present.left_out:
            advice = f"`mosaic fork {thread.name} NEW --at N` goes on from the end of turn N in a fresh clone."
            problem = f"Nothing was undone, because the present could not be saved: {present.left_out.rstrip('.')}."
            raise GitFailed(f"{problem} {advice}")
        return present

    def _record_undo(self, thread: Thread, present: Checkpoint, target: Checkpoint, store: Path) -> Session:
        records = self._records
        with records.transaction():
            new = self._succeed(thread, self._note_at(thread, target))
            self._move_in(thread, thread, target, store)
            records.checkpoints.add(thread, replace(target, turn=present.turn, moment=Moment.RESTORED))
            records.checkpoints.set_restoration(thread, Restoration(present.snapshot, _snapshot(target)))
            records.threads.set_cut_off(thread, None)
            for message in records.messages.half_done(thread):
                if message.kind is Kind.REQUEST:  # A RESULT is kept, because nobody would send it again.
                    records.messages.answer(thread, message, Outcome.INTERRUPTED, "its work was undone")
            details = {"session": new.predecessor, "successor": new.id, "turn": target.last_turn, "saved": present.id}
            records.events.add(thread, None, EventKind.UNDO, **details)
        return records.sessions.get(thread, new.id)

    def _succeed(self, thread: Thread, note: str | None) -> Session:
        """Retire the default session for an empty one, which gets the note with its first turn."""
        sessions = self._records.sessions
        sessions.retire(old := sessions.default(thread))
        sessions.set_note(old, note)
        return sessions.add(thread, old.name, old.cwd, predecessor=old.id)

    def _note_at(self, thread: Thread, point: Checkpoint) -> str | None:
        """Just after a handoff, the predecessor's note is all the memory that there is."""
        sessions = self._records.sessions
        predecessor = sessions.get(thread, point.session).predecessor
        return sessions.get(thread, predecessor).note if predecessor and not point.place else None

    @asynccontextmanager
    async def _memory_at(self, thread: Thread, point: Checkpoint) -> AsyncIterator[Path]:
        """A store with the memory as it was, which is deleted unless the block moves it away."""
        store = self._root.scratch / f"store-{secrets.token_hex(4)}"
        try:
            old = self._records.sessions.get(thread, point.session).store
            await trio.to_thread.run_sync(copy_memory, old, point.place, store, self._checkpointer.past.room().spare)
            yield store
        finally:
            if store.exists():
                with trio.CancelScope(shield=True):
                    await remove_tree(store)

    def _move_in(self, thread: Thread, origin: Thread, point: Checkpoint, store: Path) -> None:
        empty = self._records.sessions.default(thread)
        self._records.memory_copies.add(thread, empty, origin, point)
        if point.place:
            store.rename(empty.store)
            cwd = self._records.sessions.get(origin, point.session).cwd
            self._records.sessions.set_memory(empty, transcript_at(point.place), cwd)


def _find(checkpoints: list[Checkpoint], moment: Moment, turn: int) -> Checkpoint | None:
    return next((each for each in checkpoints if (each.moment, each.turn) == (moment, turn)), None)


def _usable(thread: Thread, checkpoint: Checkpoint | None, what: str) -> Checkpoint:
    advice = f"`mosaic turns {thread.name}` lists its turns"
    if checkpoint is None:
        kept = f"and those of the last {KEPT_TURNS} are kept, as far as diskMiB and the disk's free space allow"
        raise NotFound(f"{thread.name} has no checkpoint of {what}. {advice}, {kept}.")
    if checkpoint.snapshot is None:
        raise GitFailed(f"The checkpoint of {what} failed: {checkpoint.left_out} {advice}.")
    return checkpoint


def _snapshot(checkpoint: Checkpoint) -> str:
    assert checkpoint.snapshot
    return checkpoint.snapshot


def _warnings(thread: Thread, *checkpoints: Checkpoint) -> list[str]:
    places = dict.fromkeys(place for each in checkpoints for place in each.left_out.split("\n") if place)
    warnings = [f"A checkpoint does not cover this: {'; '.join(places)}."] if places else []
    if (adapter := registry.load(thread.adapter)).transcripts is None:
        warnings.append(f"Mosaic cannot read the memory of {thread.harness}, so only the files are as they were.")
        if adapter.memory_folder:
            warnings.append("The agent goes on in a new session, so tell it what it needs to know.")
    return warnings
