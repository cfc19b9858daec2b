"""The one computation of what a thread would put on a branch. Whatever shows, reviews, pushes or lands work uses it."""

from collections.abc import Sequence
from dataclasses import dataclass

from launcher.contract.refusal import GitFailed, Refusal
from launcher.git.changes import tree_of
from launcher.git.git import GitExited
from launcher.git.land.merge import (
    Combined,
    Conflict,
    Method,
    Pick,
    Target,
    Wording,
    apply_picks,
    combine,
    describe,
    readable,
)
from launcher.git.land.own_work import OwnWork, Past, find_own_work
from launcher.git.land.three_way import Merger, merger_for, too_old_to_land
from launcher.git.mirror.mirror import Mirror


@dataclass(frozen=True)
class Proposal:
    target: Target
    work: OwnWork
    unfinished: str | None
    """The operation, such as a rebase, in the middle of which the clone was at that commit."""
    old: str | None
    new: str
    """The change is from `old` to `new`. If it cannot be merged, that is from the thread's start to its tip."""
    is_merged: bool
    outcome: Combined | Refusal
    """A `Conflict` is the author's to mend, and any other refusal is a fault of the machine."""

    @property
    def left_out(self) -> dict[str, str]:
        """The subjects of the last hundred, by their hashes."""
        return {each.name: readable(each.subject[:200]) for each in self.work.left_out[-100:]}


async def propose(
    mirror: Mirror, target: Target, tip: str, method: Method, wording: Wording, past: Past, picks: Sequence[Pick] = ()
) -> Proposal:
    """The caller has the mirror to itself. No ref keeps the new commits.

    `picks` are applied if the thread has no new commit. They are a revert, or work that was reverted.
    """
    authorship, base = await mirror.authorship(tip), target.base
    unfinished = authorship.unfinished.get(tip)
    async with merger_for(mirror.git, base, target.committer) as merger:
        work = await find_own_work(merger, authorship, target.branch, base, tip, past)
        merged: str | None = None
        outcome: Combined | Refusal
        try:
            if picks and not work.commits:
                merged = await apply_picks(merger, target, picks)
            else:
                merged = await combine(merger, target, work, method, wording)
            outcome = await describe(mirror, base, merged, [commit.name for commit in work.commits])
        except Conflict as conflict:
            outcome = conflict
        except GitExited as failure:
            too_old = too_old_to_land(await mirror.git("--version"))
            advice = "Install a newer git, or use `mosaic pull` and merge by hand."
            outcome = GitFailed(f"{too_old} {advice}") if too_old else failure
        if unfinished:
            problem = f"The clone is in the middle of a {unfinished}, so its last commit is not the finished work."
            outcome = Conflict(f"{problem} Finish the {unfinished} or abort it. `git status` says how.")
        if merged:
            return Proposal(target, work, unfinished, base, merged, True, outcome)
        return Proposal(target, work, unfinished, await _start_of(merger, base, work), tip, False, outcome)


async def _start_of(merger: Merger, base: str | None, work: OwnWork) -> str | None:
    all_below = await merger.stand_in(await tree_of(merger.git, base), [base, *work.below])
    return await merger.git.maybe("merge-base", all_below, work.tip)
