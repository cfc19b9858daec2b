"""Puts a batch that has passed on its branch, in one move. After a kill the branch tells whether that was made."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial

import trio

from launcher.config.load import LiveSettings
from launcher.config.unknown_keys import Part
from launcher.contract.refusal import GitFailed, Refusal, StorageError, Temporary
from launcher.engine.clones.mirrors import Mirrors
from launcher.features.landing import events
from launcher.features.landing.batches import Member, may_move
from launcher.features.landing.machine import LandingMachine
from launcher.git.changes import changes_between
from launcher.git.git import is_local
from launcher.git.land import move_branch
from launcher.git.land.obstacles import touching
from launcher.git.land.switches import Switches
from launcher.git.mirror.mirror import Mirror
from launcher.records import Records
from launcher.records.landings import Landing, LandingState
from launcher.system.waiting import keep_at, side_by_side


class BranchMover:
    def __init__(
        self, settings: LiveSettings, records: Records, mirrors: Mirrors, machine: LandingMachine, tasks: trio.Nursery
    ) -> None:
        self._tasks = tasks
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._machine = machine

    async def move(self, batch: Sequence[Member]) -> bool:
        """Returns whether they have landed. Each has its `merged` commit, and the last one's mirror has them all."""
        last = batch[-1]
        with trio.CancelScope(shield=True):  # Once the branch may have moved, the outcome has to be recorded.
            has_landed = await self._mirrors.job("landing", last.author, partial(self._move, batch), last.landing.id)
        return has_landed

    async def _move(self, batch: Sequence[Member]) -> bool:
        landings = [self._records.landings.get(member.landing.id) for member in batch]
        # The person's folder is not left half moved. A remote moves all at once, and may never answer.
        with self._mirrors.opened(batch[-1].author) as (mirror, _), trio.CancelScope(shield=is_local(mirror.source)):
            first, last = landings[0], landings[-1]
            move = move_branch.Move(mirror, first.branch, first.base, last.last_commit, last.id)
            try:
                if await self._advance(move, landings):
                    notes = zip(batch, landings, strict=True)
                    await side_by_side(partial(self._note_in_mirror, *each) for each in notes)
                    self._machine.handle_all(landings, events.Moved(last.last_commit))
                    if move.switches:
                        self._note_files_behind(move.switches, landings)
                        watch = partial(self._watch, move.switches, landings)
                        self._tasks.start_soon(keep_at, f"watch the folders of {first.branch}", watch)
                    return True
            except move_branch.BranchMoved:
                self._queue_again(landings)
            except move_branch.InTheWay as obstacle:
                if obstacle.files and len(landings) > 1:
                    await self._single_out(mirror, landings, obstacle)
                else:
                    self._machine.handle_all(landings, events.MoveBlocked(str(obstacle)))
        return False

    async def _watch(self, switches: Switches, landings: Sequence[Landing]) -> None:
        """The repository may be gone by now."""
        with suppress(GitFailed, StorageError, move_branch.InTheWay, FileNotFoundError):
            await switches.watch()
            self._note_files_behind(switches, landings)

    def _note_files_behind(self, switches: Switches, landings: Sequence[Landing]) -> None:
        if switches.behind:
            self._records.landings.set_behind(landings[-1], asdict(switches.behind))
            switches.behind = None

    async def _advance(self, move: move_branch.Move, landings: Sequence[Landing]) -> bool:
        """An earlier try may have been killed at any point, so the branch is asked first."""
        first = landings[0]
        if await move.was_made():
            return True
        is_revoked = any(
            each.state is LandingState.MOVE_BLOCKED and self._records.landings.why_held(each) for each in landings
        )
        is_in_doubt = self._settings.doubt_about(first.project, Part.LAND)
        if is_revoked or is_in_doubt or not may_move(landings, self._settings.current.config.project(first.project)):
            self._queue_again(landings)
            return False
        try:
            await move.make()
        except Refusal as refusal:
            if len(landings) == 1 or isinstance(refusal, Temporary) or await move.was_made():
                raise
            # A remote may refuse a push for what one change holds, so each is now tried alone.
            self._machine.handle_all(landings, events.Obstructed(refusal.message))
            return False
        return True

    async def _single_out(self, mirror: Mirror, landings: Sequence[Landing], obstacle: move_branch.InTheWay) -> None:
        """Block the first that touches the person's files, and queue the others again.

        The stacker may not find it: it looks at the whole batch, in which a later change can undo this one's.
        """
        culprit = landings[0]
        for landing in landings:
            assert landing.merged
            if touching(await changes_between(mirror.git, landing.base, landing.merged), obstacle.files):
                culprit = landing
                break
        with self._records.transaction():
            self._queue_again([landing for landing in landings if landing is not culprit])
            self._machine.handle(culprit, events.Obstructed(str(obstacle)))

    async def _note_in_mirror(self, member: Member, landing: Landing) -> None:
        """This only spares `rm` a question, so it may fail."""
        assert landing.merged
        with suppress(GitFailed, OSError), self._mirrors.opened(member.author) as (mirror, _):
            await move_branch.note_landed(mirror, landing.branch, landing.tip, landing.merged)

    def _queue_again(self, landings: Sequence[Landing]) -> None:
        self._machine.handle_all(landings, events.MoveCalledOff())
