"""Pushes a thread's work to a branch of its own on a remote. It passes the same gates as work that lands."""

from dataclasses import replace

from launcher.contract import views
from launcher.contract.refusal import BranchDiverged, Forbidden, InvalidRequest, NotFound
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.git.clone.create import branch_of
from launcher.git.forge_remote import Remote
from launcher.git.git import GitExited, is_local
from launcher.git.land.merge import Target
from launcher.git.mirror import pull_and_push
from launcher.git.mirror.mirror import PUSHED, Mirror
from launcher.records.threads import Thread

_BASE_THERE = "refs/mosaic/remote-base"


class Pushes:
    def __init__(self, mirrors: Mirrors, proposals: Proposals) -> None:
        self._mirrors = mirrors
        self._proposals = proposals

    async def push(self, thread: Thread, remote: Remote | None, false_alarm: str | None) -> views.Pulled:
        """Without `remote`, to the thread's source. `false_alarm` is a commit that the person has found harmless."""

        async def work() -> views.Pulled:
            if not remote and is_local(thread.source or ""):
                raise InvalidRequest(f"{thread.name} was cloned from a path. Use `mosaic pull`.")
            async with self._mirrors.for_a_push(thread) as (mirror, found, pointers):
                if found.tip is None:
                    raise NotFound("The thread has no commit to push.")
                there = remote or Remote(mirror.source, mirror.git.environment)
                is_waived = bool(false_alarm and found.tip.startswith(false_alarm))
                commit = await self._own_work(thread, found.tip, await self._target(thread, mirror, there), is_waived)
                return await pull_and_push.push(
                    mirror, replace(found, tip=commit), branch_of(thread.name), pointers, there
                )

        return await self._mirrors.job("push", thread, work, remote and remote.url, false_alarm)

    async def _target(self, thread: Thread, mirror: Mirror, remote: Remote) -> Target:
        """The branch as the remote has it. The person's own may have commits that they have not published."""
        target = await self._proposals.target_of(thread)
        if not target.branch:
            return target
        git, wanted = replace(mirror.git, environment=remote.environment), f"+refs/heads/{target.branch}:{_BASE_THERE}"
        try:
            await git.reach(remote.url, "fetch", "--quiet", "--no-tags", "--update-shallow", "--", remote.url, wanted)
        except GitExited as failure:
            if "couldn't find remote ref" not in failure.message:
                raise
            return target
        return replace(target, base=await git.commit(_BASE_THERE))

    async def _own_work(self, thread: Thread, tip: str, target: Target, is_waived: bool) -> str:
        """The thread's commits as they are, unless others lie under them. Then they are rebased onto the branch."""
        async with self._proposals.of(thread, tip, target, for_forge=True) as (mirror, proposal):
            if proposal.unfinished or (proposal.work.below and not proposal.is_merged):
                advice = f"Tell {thread.name} to mend that."
                if not proposal.unfinished:
                    advice = f"They build on commits that the remote's {target.branch} lacks. Push those, or rebase."
                raise BranchDiverged(f"Nothing was pushed. {proposal.outcome} {advice}")
            commit = proposal.new if proposal.work.below else tip
            pushed = await mirror.git.commit(PUSHED)
            if not is_waived and (alarms := await self._proposals.alarms(thread, mirror, proposal, commit, pushed)):
                advice = f"Tell {thread.name} to mend that. If it is harmless, add `--false-alarm {tip[:10]}`."
                raise Forbidden(f"Nothing was pushed. {' '.join(alarms)} {advice}")
            return commit
