"""One try at landing a batch: merge it onto the branch as it stands, check the result, and move the branch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from launcher.config.load import LiveSettings
from launcher.config.settings import Project
from launcher.config.unknown_keys import Part
from launcher.contract.phrases import some_of
from launcher.contract.refusal import Refusal
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.take_backs import TakeBacks
from launcher.features.checks.run import Checked, Checks
from launcher.features.landing.batches import Entry, Halving, rules_of, verdict_wanted
from launcher.features.landing.move import Moving
from launcher.features.landing.outcomes import Outcomes, is_passing, queue_at, quoted
from launcher.features.landing.stack import Alarming, Layer, Stacking
from launcher.git.land import merge
from launcher.git.mirror.mirror import QUEUED
from launcher.records import Records
from launcher.records.landings import Alarm, Landing, LandingState
from launcher.records.threads import Thread
from launcher.system.disk import check_free_space
from launcher.system.waiting import side_by_side

LOG_CHARACTERS = 4000
"""This much of a red check's log goes to the author."""


@dataclass(frozen=True)
class _Findings:
    checked: Checked | None
    """None if the project has no check."""
    tips: dict[int, str | None]
    """For each landing that has a verdict, the commit at which its thread is now."""


class Integration:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        mirrors: Mirrors,
        checks: Checks,
        outcomes: Outcomes,
        stacking: Stacking,
        moving: Moving,
        take_backs: TakeBacks,
    ) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._checks = checks
        self._outcomes = outcomes
        self._stacking = stacking
        self._moving = moving
        self._take_backs = take_backs

    async def present_tip(self, thread: Thread, owner: int | None = None) -> str | None:
        """The thread's last commit, which its mirror then keeps."""
        return await self.keep(thread, await self._mirrors.tip(thread, owner))

    async def keep(self, thread: Thread, tip: str | None) -> str | None:
        """Have the mirror keep the commit, whatever the agent does to its branch afterwards."""
        if tip:
            async with self._mirrors.exclusive(thread) as mirror:
                await mirror.git("update-ref", f"{QUEUED}/{tip}", tip)
        return tip

    async def attempt(self, batch: Sequence[Entry], keep_only: Callable[[Sequence[Entry]], None]) -> None:
        """Lands what it can, and sends back at most one. The caller sees to it that a branch has one attempt at a time.

        `keep_only` is told which changes it still works on. The others are free for the next batch.
        """
        if batch[0].landing.merged:
            await self._moving.move(batch)
            return
        project = self._project_of(batch[0].landing)
        halving = Halving(await self._stack(batch[: project.land.batch], project))
        while (part := halving.part) and self._may_go_on(part, project):
            keep_only(halving.left)
            self._begin_check(part, halving.left[len(part) :])
            found = await self._examine(part, project)
            if found and (not found.checked or found.checked.ok):
                if not (self._clear(part, found, project) and await self._moving.move(part)):
                    return
                halving = halving.after_landing()
            elif found and found.checked and len(part) == 1:
                self._send_back(part[0].landing, found.checked, project)
                return
            else:
                halving = halving.after_failure()

    def _project_of(self, landing: Landing) -> Project:
        return self._settings.current.config.project(landing.project)

    def _may_go_on(self, part: Sequence[Entry], project: Project) -> bool:
        """Halving takes long. Meanwhile a person may change the config, revoke launches, or allow one thread a host."""
        landings = [self._records.landings.get(entry.landing.id) for entry in part]
        authors = [self._records.threads.by_id(landing.thread_id) for landing in landings]
        return (
            rules_of(project) == rules_of(self._project_of(landings[0]))
            and not any(self._records.landings.why_held(landing) for landing in landings)
            and len({frozenset(author.hosts) for author in authors if author}) == 1
        )

    async def _stack(self, batch: Sequence[Entry], project: Project) -> list[Layer]:
        """Empty if the first change has met its outcome already."""
        first, author = batch[0].landing, batch[0].author
        if doubt := self._settings.doubt_about(first.project, Part.LAND):
            self._records.landings.move(first, LandingState.BLOCKED, doubt)
            return []
        if first.asker_id and not project.check:
            self._outcomes.give_up(first, "the project no longer has a check, so only a person may land it.")
            return []
        # The queue asks again each second, so this comes before the fetch and the merge, which also take room.
        check_free_space(self._records.root.path, self._settings.current.config.min_free_mib, "landing")
        self._begin_check(batch[:1], [])
        await self._mirrors.fetch(author, anew=True)
        with self._mirrors.opened(author) as (mirror, _):
            await self._take_backs.look_in(mirror.git, first)
            target = await merge.find_target(mirror, first.branch)
        if not target:
            advice = f"Create it, or set projects.{first.project}.land.branch to another. Then land it again."
            self._outcomes.give_up(first, f"the source has no such branch. {advice}")
            return []
        try:
            stack = await self._stacking.stack(batch, target, project)
        except Alarming as alarm:
            self._outcomes.send_back(first, str(alarm), alarm=Alarm.RAISED)
            return []
        except merge.Conflict as conflict:
            self._outcomes.send_back(first, str(conflict))
            return []
        if not stack[0].combined.commits:
            self._outcomes.nothing_to_land(first)
            return []
        return stack

    def _begin_check(self, part: Sequence[Entry], behind: Sequence[Entry]) -> None:
        landings = self._records.landings
        names = [entry.landing.thread for entry in part] if len(part) > 1 else []
        with self._records.transaction():
            for landing in (landings.get(entry.landing.id) for entry in part):
                others = [name for name in names if name != landing.thread]
                why = f"together with {some_of(others)}" if others else None
                # A person is not told anew at each try of one that stays blocked.
                state = (
                    (landing.state, landing.why)
                    if landing.state is LandingState.BLOCKED
                    else (LandingState.CHECKING, why)
                )
                landings.move(landing, *state, batch=names, checked=None)
            for entry in behind:
                landings.move(entry.landing, LandingState.QUEUED)

    async def _examine(self, part: Sequence[Layer], project: Project) -> _Findings | None:
        """None if several have met an error. It may be due to one of them, so halving has to find out whose it is."""
        top, is_shared = part[-1], len(part) > 1
        try:
            checked = None
            if project.check:
                checked = await self._checks.of_commit(top.author, top.combined.commit, is_shared=is_shared)
                if not checked.ok:
                    return _Findings(checked, {})
            # A person may have approved one meanwhile. That verdict, too, is void if the thread has moved on since.
            approved = [each for each in part if self._records.landings.get(each.landing.id).approved_by]
            tips = await side_by_side(partial(self.present_tip, each.author) for each in approved)
        except Refusal as refusal:
            if is_shared and not is_passing(refusal):
                return None
            raise
        return _Findings(checked, {each.landing.id: tip for each, tip in zip(approved, tips, strict=True)})

    def _clear(self, part: Sequence[Layer], found: _Findings, project: Project) -> bool:
        """Returns whether nothing is left but to move the branch. That holds for all of them or for none."""
        landings = self._records.landings
        with self._records.transaction():
            for layer in part:
                landing, combined = landings.get(layer.landing.id), layer.combined
                passed = {"checked": found.checked and True, "base": combined.base, "commits": combined.commits}
                landings.move(landing, landing.state, landing.why, left_out=layer.left_out, **passed)
            stopped = [layer for layer in part if self._stop(layer, found.tips.get(layer.landing.id), project)]
            for layer in () if stopped else part:
                cleared = {"merged": layer.combined.commit, "originals": layer.combined.originals}
                landings.move(layer.landing, LandingState.MOVING, rules=rules_of(project), **cleared)
        return not stopped

    def _stop(self, layer: Layer, tip: str | None, project: Project) -> bool:
        """If it may not land although its check has passed, put it where it has to wait, and return True."""
        landings = self._records.landings
        landing = landings.get(layer.landing.id)
        if tip and tip != landing.tip:
            queue_at(self._records, landing, tip)
        elif wanted := verdict_wanted(project.land, layer.protected, landing.approved_by):
            landings.move(landing, *wanted)
        elif self._records.landings.why_held(landing) or not self._records.threads.by_id(landing.thread_id):
            landings.move(landing, LandingState.QUEUED)
        else:
            return False
        return True

    def _send_back(self, landing: Landing, checked: Checked, project: Project) -> None:
        why = f"the check failed on its merge with {landing.branch}.\nThe check is `{project.check}`. Its log ends:"
        self._outcomes.send_back(landing, f"{why}\n{quoted(checked.log[-LOG_CHARACTERS:])}", checked=False)
