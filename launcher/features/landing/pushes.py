"""Pushes a thread's work to a branch of its own on a remote, at a person's word. Only an alarm stands in the way."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace

from launcher.contract import views
from launcher.contract.refusal import BranchDiverged, Forbidden, InvalidRequest, NotFound
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.git.clone.create import branch_of
from launcher.git.forge_remote import Remote
from launcher.git.git import is_local
from launcher.git.land.merge import Conflict
from launcher.git.land.proposal import Proposal
from launcher.git.lfs import Pointer
from launcher.git.mirror import pull_and_push
from launcher.git.mirror.mirror import PUSHED, Exported, Mirror
from launcher.records.threads import Thread

_BASE_THERE = "refs/mosaic/remote-base"


@dataclass(frozen=True)
class Outgoing:
    work: Exported
    """Its tip is the commit to push."""
    pointers: set[Pointer]
    proposal: Proposal


class Pushes:
    def __init__(self, mirrors: Mirrors, proposals: Proposals) -> None:
        self._mirrors = mirrors
        self._proposals = proposals

    async def push(self, thread: Thread, false_alarm: str | None) -> views.Pulled:
        """To the thread's source."""

        async def work() -> views.Pulled:
            if is_local(thread.source or ""):
                raise InvalidRequest(f"{thread.name} was cloned from a path. Use `mosaic pull`.")
            with self._mirrors.opened(thread) as (mirror, _):
                remote = Remote(mirror.source, mirror.git.environment)
            async with self.outgoing(thread, remote, false_alarm) as ready:
                return await pull_and_push.push(mirror, ready.work, branch_of(thread.name), ready.pointers, remote)

        return await self._mirrors.job("push", thread, work, false_alarm)

    @asynccontextmanager
    async def outgoing(self, thread: Thread, remote: Remote, false_alarm: str | None) -> AsyncIterator[Outgoing]:
        """For the block to push. `false_alarm` is a commit that the person has found harmless.

        The branch counts as the remote has it. The person's own may have commits that they have not published.
        """
        async with self._mirrors.for_a_push(thread) as (mirror, found, pointers):
            if (tip := found.tip) is None:
                raise NotFound("The thread has no commit to push.")
            target = await self._proposals.target_of(thread)
            if target.branch and (base := await remote.fetch(mirror.git, f"refs/heads/{target.branch}", _BASE_THERE)):
                target = replace(target, base=base)
            async with self._proposals.of(thread, tip, target, for_forge=True) as (_, proposal):
                commit = await self._own_work(
                    thread, mirror, proposal, bool(false_alarm and tip.startswith(false_alarm))
                )
            yield Outgoing(replace(found, tip=commit), pointers, proposal)

    async def _own_work(self, thread: Thread, mirror: Mirror, proposal: Proposal, is_waived: bool) -> str:
        advice = f"Tell {thread.name} to mend that."
        if proposal.unfinished or (proposal.work.below and not proposal.is_merged):
            if not proposal.unfinished:
                advice = (
                    f"They build on commits that the remote's {proposal.target.branch} lacks. Push those, or rebase."
                )
            raise BranchDiverged(f"Nothing was pushed. {proposal.outcome} {advice}")
        try:
            commit = await self._proposals.outgoing(thread, mirror, proposal)
        except Conflict as conflict:
            raise BranchDiverged(f"Nothing was pushed. {conflict} Tell {thread.name} to do that.") from None
        pushed = await mirror.git.commit(PUSHED)
        if not is_waived and (alarms := await self._proposals.alarms(thread, mirror, proposal, commit, pushed)):
            advice += f" If it is harmless, add `--false-alarm {proposal.work.tip[:10]}`."
            raise Forbidden(f"Nothing was pushed. {' '.join(alarms)} {advice}")
        return commit
