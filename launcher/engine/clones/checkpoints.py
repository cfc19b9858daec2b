"""Takes a clone's checkpoints, one before each turn and one after it, and puts a checkpoint's files back."""

import logging
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import trio

from adapters import registry
from launcher.contract.failures import as_refusal, logged
from launcher.contract.refusal import (
    CalledOff,
    GitFailed,
    NotFound,
    Refusal,
    StorageFailed,
    Temporary,
    ThreadRunning,
    TooLarge,
    Unavailable,
)
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.undo_storage import UndoStorage
from launcher.engine.jobs import Job, Jobs
from launcher.engine.runs.memory_copy import place_in
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.runs.sandbox_command import run_in_new_sandbox
from launcher.engine.runs.turn.harness import AgentRun
from launcher.engine.runs.workspace_lock import WorkspaceLocks
from launcher.git.mirror import snapshots
from launcher.git.objects import write_pack
from launcher.records import Records
from launcher.records.checkpoints import Checkpoint, Moment
from launcher.records.threads import Thread
from launcher.records.turns import Turn
from launcher.system.waiting import keep_at

log = logging.getLogger(__name__)

KEPT_TURNS = 50
SECONDS = 120
"""The next turn waits for a checkpoint, so one that takes longer is given up."""


@dataclass(frozen=True)
class _Files:
    fingerprint: bytes | None
    snapshot: str
    left_out: str


class Checkpointer:
    def __init__(
        self, records: Records, planner: Planner, mirrors: Mirrors, past: UndoStorage, jobs: Jobs, tasks: trio.Nursery
    ) -> None:
        self.past = past
        self._records = records
        self._planner = planner
        self._mirrors = mirrors
        self._jobs = jobs
        self._tasks = tasks
        self._latest: dict[int, trio.Event] = {}
        """For each thread with a checkpoint under way: set once the last that was asked for is over."""
        self._seen: dict[int, _Files] = {}

    async def before_turn(self, run: AgentRun, turn: Turn) -> bool:
        """Returns whether the turn can go ahead, which it cannot if the run has ended meanwhile."""
        if not run.thread.has_clone:
            return True
        assert run.harness.turn
        taken: list[Checkpoint | None] = []

        def go_ahead(checkpoint: Checkpoint | None) -> None:
            taken.append(checkpoint)
            run.changed.fire()

        self._begin(run.thread, Moment.BEFORE, turn.number, go_ahead)
        with run.harness.turn.clock_stopped():
            await run.changed.until(lambda: taken or run.ending)
        return not run.ending

    def after_turn(self, run: AgentRun, turn: Turn) -> None:
        if run.thread.has_clone:
            self._begin(run.thread, Moment.AFTER, turn.number, lambda _: None)

    async def save(self, thread: Thread) -> Checkpoint:
        """Take a checkpoint of the present."""
        taken: list[Checkpoint | None] = []
        last = self._records.turns.last(thread)
        await self._begin(thread, Moment.SAVED, last.number if last else 0, taken.append).wait()
        if not taken[0]:
            raise StorageFailed(f"The present state of {thread.name} was not recorded. Is the disk full?")
        return taken[0]

    async def all_of(self, thread: Thread) -> list[Checkpoint]:
        """The thread's checkpoints, with those that are being taken just now."""
        if (latest := self._latest.get(thread.id)) is not None:
            await latest.wait()
        return self._records.checkpoints.of(thread)

    async def trim(self, thread: Thread) -> None:
        """Drop the oldest checkpoints, if they take more than their share of the disk."""
        if dropped := await self.past.trim(thread):
            self._forget(thread, dropped)
            self._free_space_soon(thread)

    async def restore_files(self, thread: Thread, lock: int) -> None:
        """Finish an undo or a fork, if one is on record. The caller holds the workspace lock and has no run up."""
        if not (thread.has_clone and (wanted := self._records.checkpoints.restoration(thread))):
            return
        argv = ["/bin/sh", "-c", snapshots.RESTORE, "restore", wanted.present or "", wanted.target, wanted.branch or ""]
        with tempfile.NamedTemporaryFile(dir=thread.folder.mirror) as pack, tempfile.TemporaryFile() as output:
            try:
                async with self._mirrors.exclusive(thread) as mirror:
                    held = wanted.present and await mirror.git.commit(f"{wanted.present}^")
                    revisions = [wanted.target, wanted.present, held and f"^{held}"]
                    await write_pack(mirror.git, [each for each in revisions if each], pack)
                sandbox = self._planner.inspection(thread, writable=True)
                await run_in_new_sandbox(sandbox, argv, output, stdin=pack, hold=[lock])
            except Refusal as refusal:
                advice = f"The next message tries again. `mosaic fork {thread.name} NEW --at N` makes a fresh clone."
                problem = f"The files of {thread.name} were not all put back: {refusal}"
                raise GitFailed(f"{problem} {advice}") from None
        self._records.checkpoints.set_restoration(thread, None)

    async def finish_interrupted(self, locks: WorkspaceLocks) -> None:
        """Put back the files of each undo that an earlier supervisor had recorded and not finished."""
        for thread in self._records.threads.all():
            if self._records.checkpoints.restoration(thread):
                with logged(f"finish the undo of {thread.name}"):  # The thread's next run tries again.
                    async with locks.hold(thread.workspace, thread.name) as lock:
                        await self.restore_files(thread, lock)

    def _begin(
        self, thread: Thread, moment: Moment, turn: int, then: Callable[[Checkpoint | None], object]
    ) -> trio.Event:
        """A thread's checkpoints are taken in the order in which they were asked for. None raises."""
        earlier, over = self._latest.get(thread.id), trio.Event()
        self._latest[thread.id] = over

        async def take() -> None:
            taken = None
            if earlier is not None:
                await earlier.wait()
            try:
                taken = await self._take(thread, moment, turn)
                if moment is Moment.AFTER:
                    await self.trim(thread)
            except Exception as error:  # The thread was removed, the supervisor shuts down, or the disk is full.
                log.info("No checkpoint of %s at turn %d: %s", thread.name, turn, as_refusal(error))
            if self._latest[thread.id] is over:
                del self._latest[thread.id]
            then(taken)
            over.set()
            if moment is Moment.AFTER and turn > KEPT_TURNS and turn % KEPT_TURNS == 1:
                self._free_space_soon(thread)

        self._tasks.start_soon(take)
        return over

    async def _take(self, thread: Thread, moment: Moment, turn: int) -> Checkpoint:
        records = self._records
        session = records.sessions.default(records.threads.get(thread.id))
        last_turn = turn if moment is Moment.AFTER else records.checkpoints.last_turn(thread)
        empty = Checkpoint(turn, moment, last_turn, None, "", session.id, None)

        async def work() -> Checkpoint:
            if moment is Moment.AFTER and turn > KEPT_TURNS:
                unneeded = records.checkpoints.prune(thread, turn - KEPT_TURNS)
                self._forget(thread, unneeded)
                await self.past.drop(thread, unneeded)
            files = await self._files(thread)
            place = await trio.to_thread.run_sync(place_in, session, registry.load(thread.adapter).transcripts)
            return replace(empty, snapshot=files.snapshot, left_out=files.left_out, place=place)

        job = Job(object(), SECONDS, GitFailed(f"It took over {SECONDS} s."), thread.id)
        try:
            checkpoint = await self._jobs.run(job, work)
        except (Unavailable, CalledOff):
            raise
        except Refusal as refusal:
            log.warning("No checkpoint of %s at turn %d: %s", thread.name, turn, refusal)
            checkpoint = replace(empty, left_out=refusal.message)
        return records.checkpoints.add(thread, checkpoint)

    async def _files(self, thread: Thread) -> _Files:
        """The fingerprint comes first, so that a change during the snapshot is seen the next time."""
        fingerprint = await snapshots.fingerprint(thread.workspace)
        if fingerprint and (seen := self._seen.get(thread.id)) and seen.fingerprint == fingerprint:
            return seen
        async with self._mirrors.exclusive(thread) as mirror:
            work = await self._mirrors.take_in_checkpoint(thread, mirror, partial(self._read_clone, thread))
            if work.remembered:
                raise GitFailed("The agent has deleted its .git.")
            await mirror.git("update-ref", snapshots.ref_of(work.snapshot), work.snapshot)
        self._seen[thread.id] = _Files(fingerprint, work.snapshot, "\n".join(work.unexported))
        return self._seen[thread.id]

    async def _read_clone(
        self, thread: Thread, argv: Sequence[str], output: IO[bytes], stdin: IO[bytes] | None = None
    ) -> None:
        most, setting = self.past.most_for_a_snapshot(thread)
        try:
            await run_in_new_sandbox(self._planner.inspection(thread), argv, output, limit=most, stdin=stdin)
        except TooLarge:
            problem = f"its changes take more than the {most / 2**20:.1f} MiB that {setting} leaves for them."
            raise TooLarge(problem) from None

    def _forget(self, thread: Thread, dropped: set[str]) -> None:
        if (seen := self._seen.get(thread.id)) and seen.snapshot in dropped:
            del self._seen[thread.id]

    def _free_space_soon(self, thread: Thread) -> None:
        async def free_space() -> None:
            with suppress(
                NotFound, ThreadRunning, GitFailed, Temporary
            ):  # The thread was removed, or is being pushed. A later clean-up does it.
                await self._mirrors.free_space(thread)

        self._tasks.start_soon(keep_at, f"clean up the mirror of {thread.name}", free_space)
