"""Merges the changes of a batch: the first onto the branch, and each further one onto the one before it.

Each is merged in its own thread's mirror, which first gets the commits below it. So any first part of a stack can be
checked and landed from the mirror of its last change, and no mirror depends on another.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from posixpath import basename

from launcher.config.settings import Land, Project
from launcher.contract.failures import result_or_refusal
from launcher.contract.refusal import Refusal
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.features.evidence.change import versions_of
from launcher.features.landing.batches import Member, verdict_wanted
from launcher.features.landing.check_scripts import may_run_scripts, scripts_run_by
from launcher.features.landing.protected_files import self_running
from launcher.git.changes import Change, changes_between
from launcher.git.clone.hooks import hooks_among_files
from launcher.git.land import merge, move_branch
from launcher.git.land.obstacles import touching
from launcher.git.mirror.mirror import MERGED, PUSHED, Mirror
from launcher.system.waiting import side_by_side

_BELOW = "refs/mosaic/below"


class AlarmRaised(merge.Conflict):
    """The change could land, but only if a person says that what was found in it is harmless."""


@dataclass(frozen=True)
class Layer(Member):
    combined: merge.Combined
    protected: list[str]
    """The protected files that it changes."""
    left_out: dict[str, str]
    outgoing: str | None = None
    """What is pushed for a pull request, whose merge is the forge's to make."""

    def wants_verdict(self, land: Land) -> bool:
        return verdict_wanted(land, self.protected, self.landing.approved_by) is not None


class Stacker:
    def __init__(self, mirrors: Mirrors, proposals: Proposals) -> None:
        self._mirrors = mirrors
        self._proposals = proposals

    async def stack(self, batch: Sequence[Member], target: merge.Target, project: Project) -> list[Layer]:
        """Raises `Conflict` for the first change, whose mirror has just fetched the branch.

        Any other that does not fit is only left out, since those below it may never land. It will be first in its turn.
        One that lacks a verdict cannot land with the others, so it is checked alone.
        """
        stack = [await self._merge(batch[0], target, [], project)]
        if stack[0].wants_verdict(project.land) or not stack[0].combined.commits:
            return stack
        others = [member for member in batch[1:] if project.check or not member.landing.asker_id]
        others = [member for member in others if not verdict_wanted(project.land, [], member.landing.approved_by)]
        troubles = await side_by_side(partial(result_or_refusal, self._mirrors.fetch, each.author) for each in others)
        for member in (member for member, trouble in zip(others, troubles, strict=True) if not trouble):
            layer = await result_or_refusal(self._merge, member, target, stack, project)
            if not isinstance(layer, Refusal) and layer.combined.commits and not layer.wants_verdict(project.land):
                stack.append(layer)
        return await self._up_to_an_obstacle(stack, target) if len(stack) > 1 else stack

    async def _merge(self, member: Member, target: merge.Target, below: Sequence[Layer], project: Project) -> Layer:
        landing, author = member.landing, member.author
        top = below[-1] if below else None
        onto = replace(target, base=top.combined.commit) if top else target
        stacked_on = [commit for layer in below for commit in layer.combined.originals]

        async def work() -> Layer:
            if top:
                async with self._mirrors.exclusive(author) as mirror:
                    await merge.bring_over(top.author.folder.mirror, mirror, top.combined.commit, target)
                    await mirror.git("update-ref", _BELOW, top.combined.commit)
            async with self._proposals.of(author, landing.tip, onto, stacked_on=stacked_on) as (mirror, proposal):
                if isinstance(combined := proposal.outcome, Refusal):
                    raise combined
                outgoing = await self._proposals.outgoing(author, mirror, proposal) if landing.via_forge else None
                if combined.commits and not landing.needs_no_alarm:
                    pushed = await mirror.git.commit(PUSHED) if outgoing else None
                    if alarms := await self._proposals.alarms(
                        author, mirror, proposal, outgoing or combined.commit, pushed
                    ):
                        raise AlarmRaised(" ".join(alarms))
                await mirror.git("update-ref", MERGED, combined.commit)
                protected = await _protected(mirror, combined, project)
                return Layer(landing, author, combined, protected, proposal.left_out, outgoing)

        return await self._mirrors.job("merge", author, work, landing.id)

    async def _up_to_an_obstacle(self, stack: list[Layer], target: merge.Target) -> list[Layer]:
        """A change that would overwrite a file of the person's goes alone, so that it is the only one to wait."""
        with self._mirrors.opened(stack[-1].author) as (mirror, _):
            found = await move_branch.files_in_the_way(mirror, target.branch, target.base, stack[-1].combined.commit)
        if not (files := [merge.readable(file) for file in found]):
            return stack
        blocked = (place for place, layer in enumerate(stack) if touching(layer.combined.files, files))
        return stack[: max(1, next(blocked, 0))]


async def _protected(mirror: Mirror, combined: merge.Combined, project: Project) -> list[str]:
    changes = await changes_between(mirror.git, combined.base, combined.commit)
    hooks = await hooks_among_files(mirror.git, mirror.source)
    always = [*self_running(changes, hooks, project.land.exempt), *await _altering_the_check(mirror, changes, project)]
    return sorted({*map(merge.readable, always), *await merge.matching(mirror, combined, project.land.protect)})


async def _altering_the_check(mirror: Mirror, changes: Mapping[str, Change], project: Project) -> list[str]:
    """With `tests`, a `package.json` need not be protected as a whole. `.npmrc` can name the scripts' shell."""
    lines = f"{project.check} {project.tests.run}" if project.tests else ""
    if not may_run_scripts(lines):
        return []
    manifests = await versions_of(mirror.git, changes, [path for path in changes if basename(path) == "package.json"])
    altered = (
        path
        for path, (old, new) in manifests.items()
        if old and scripts_run_by(lines, old) != scripts_run_by(lines, new)
    )
    return [*altered, *(path for path in changes if path == ".npmrc")]
