"""One try at landing a batch: merge it onto the branch as it stands, check the result, and move the branch."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from launcher.config.load import LiveSettings
from launcher.config.settings import Project
from launcher.config.unknown_keys import Part
from launcher.contract.refusal import Refusal, Temporary
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.take_backs import TakeBacks
from launcher.features.landing import events
from launcher.features.landing.batches import Bisection, Member, rules_of, verdict_wanted
from launcher.features.landing.blame import Case, Step
from launcher.features.landing.checking import Checking
from launcher.features.landing.events import Cause, Event
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.move import BranchMover
from launcher.features.landing.stack import AlarmRaised, Layer, Stacker
from launcher.features.landing.states import CLEARED
from launcher.git.land import merge
from launcher.records import Records
from launcher.records.evidence import EvidenceRecord
from launcher.records.landings import Landing, LandingState
from launcher.records.threads import HUMAN, Thread
from launcher.system.disk import check_free_space
from launcher.system.waiting import both, side_by_side


@dataclass(frozen=True)
class _Findings:
    step: Step
    case: Case
    evidence: Sequence[EvidenceRecord | None] = ()
    """For each change, if the check has passed."""
    tips: Mapping[int, str | None] = field(default_factory=dict)
    """For each landing that has a verdict, the commit at which its thread is now."""
    not_accepted: events.NotAccepted | None = None


class Attempts:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        mirrors: Mirrors,
        checking: Checking,
        machine: LandingMachine,
        stacker: Stacker,
        mover: BranchMover,
        publish: Callable[[Member], Awaitable[None]],
        take_backs: TakeBacks,
    ) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._checking = checking
        self._machine = machine
        self._stacker = stacker
        self._mover = mover
        self._publish = publish
        self._take_backs = take_backs

    async def present_tip(self, thread: Thread, owner: int | None = None) -> str | None:
        """The thread's last commit, which its mirror then keeps."""
        return await self.keep(thread, await self._mirrors.tip(thread, owner))

    async def keep(self, thread: Thread, tip: str | None) -> str | None:
        """Have the mirror keep the commit, whatever the agent does to its branch afterwards."""
        if tip:
            async with self._mirrors.exclusive(thread) as mirror:
                landings = self._records.landings.of_thread(thread.id)
                # A commit that has landed is needed to know its copies, which a rebase or an amend may make later.
                await mirror.keep_queued(tip, [each.tip for each in landings if each.is_open or each.has_landed])
        return tip

    async def attempt(self, batch: Sequence[Member], keep_only: Callable[[Sequence[Member]], None]) -> None:
        """Lands what it can, and sends back at most one. The caller sees to it that a branch has one attempt at a time.

        `keep_only` is told which changes it still works on. The others are free for the next batch.
        """
        if batch[0].landing.state in CLEARED:
            await self._deliver(batch)
            return
        project = self._project_of(batch[0].landing)
        bisection = Bisection(await self._stack(batch[: project.land.batch], project))
        while (part := bisection.part) and self._may_go_on(part, project):
            keep_only(bisection.left)
            self._begin_check(part, bisection.left[len(part) :])
            found = await self._examine(part, project, is_halving=bisection.has_failed)
            if found.step is Step.HALVE:
                bisection = bisection.after_failure()
            elif found.step is not Step.GO_ON:
                await self._hold_back(part, found, project)
                return
            elif culprit := await self._checking.own_flakes(part, found.case):
                self._machine.handle(culprit[0].landing, culprit[1])
                return
            elif self._clear(part, found, project) and await self._deliver(part):
                self._checking.branches.note_green(part[-1].landing)
                bisection = bisection.after_landing()
            else:
                return

    async def _deliver(self, batch: Sequence[Member]) -> bool:
        """Returns whether they have landed."""
        if batch[0].landing.via_forge:
            await self._publish(batch[0])
            return False
        return await self._mover.move(batch)

    async def _hold_back(self, part: Sequence[Layer], found: _Findings, project: Project) -> None:
        event: Event = events.TookLong()
        if found.step is Step.WAIT:
            event = events.BranchIsRed(str(found.case.red))
        elif found.step is Step.SEND_BACK:
            event = found.not_accepted or await self._checking.failure(part[0], found.case, project)
        self._machine.handle_all((layer.landing for layer in part), event)

    def _project_of(self, landing: Landing) -> Project:
        return self._settings.current.config.project(landing.project)

    def _may_go_on(self, part: Sequence[Member], project: Project) -> bool:
        """Halving takes long. Meanwhile a person may change the config, revoke launches, or allow one thread a host."""
        landings = [self._records.landings.get(member.landing.id) for member in part]
        authors = [self._records.threads.by_id(landing.thread_id) for landing in landings]
        return (
            rules_of(project) == rules_of(self._project_of(landings[0]))
            and not any(self._records.landings.why_held(landing) for landing in landings)
            and len({frozenset(author.hosts) for author in authors if author}) == 1
        )

    async def _stack(self, batch: Sequence[Member], project: Project) -> list[Layer]:
        """Empty if the first change has met its outcome already."""
        first, author = batch[0].landing, batch[0].author
        if doubt := self._settings.doubt_about(first.project, Part.LAND):
            self._machine.handle(first, events.Obstructed(doubt))
            return []
        if first.asker_id and not project.check:
            self._machine.handle(first, events.Impossible(Cause.NO_CHECK))
            return []
        # The queue asks again each second, so this comes before the fetch and the merge, which also take room.
        check_free_space(self._records.root.path, self._settings.current.config.min_free_mib, "landing")
        self._begin_check(batch[:1], [])
        await self._mirrors.fetch(author, anew=True)
        with self._mirrors.opened(author) as (mirror, _):
            await self._take_backs.look_in(mirror.git, first)
            target = await merge.find_target(mirror, first.branch)
        if not target:
            self._machine.handle(first, events.Impossible(Cause.NO_BRANCH))
            return []
        try:
            stack = await self._stacker.stack(batch, target, project)
        except AlarmRaised as alarm:
            self._machine.handle(first, events.Alarmed(str(alarm)))
            return []
        except merge.Conflict as conflict:
            self._machine.handle(first, events.Conflicted(str(conflict)))
            return []
        if not stack[0].combined.commits:
            self._machine.handle(first, events.NothingToLand(self._carrier_of(first)))
            return []
        return stack

    def _carrier_of(self, landing: Landing) -> str | None:
        """The thread that builds on this one, and has landed its commits."""
        found = self._records.landings.carrier_of(landing)
        return found.thread if found and found.thread_id != landing.thread_id and not landing.reverts else None

    def _begin_check(self, part: Sequence[Member], behind: Sequence[Member]) -> None:
        names = [member.landing.thread for member in part] if len(part) > 1 else []
        with self._records.transaction():
            self._machine.handle_all((member.landing for member in part), events.CheckBegan(names))
            self._machine.handle_all((member.landing for member in behind), events.SetAside())

    async def _examine(self, part: Sequence[Layer], project: Project, *, is_halving: bool) -> _Findings:
        check = partial(self._checking.check, part, project, is_halving=is_halving)
        try:
            checked, _ = await both(check, partial(self._checking.begin_evidence, part, project))
            step, case = checked
            if step is not Step.GO_ON:
                return _Findings(step, case)
            misses = await side_by_side(partial(self._checking.not_accepted, each) for each in part)
            if any(misses):  # A change is blamed only for what fails on the branch as it really is.
                return _Findings(Step.HALVE if part[1:] else Step.SEND_BACK, case, not_accepted=misses[0])
            evidence = await side_by_side(partial(self._checking.evidence, each, project) for each in part)
            # A person may have approved one meanwhile. That verdict, too, is void if the thread has moved on since.
            approved = [each for each in part if self._records.landings.get(each.landing.id).approved_by]
            tips = await side_by_side(partial(self.present_tip, each.author) for each in approved)
        except Refusal as refusal:
            if len(part) > 1 and not isinstance(refusal, Temporary):  # Halving finds out which of them it is due to.
                return _Findings(Step.HALVE, Case(is_shared=True))
            raise
        return _Findings(step, case, evidence, {each.landing.id: tip for each, tip in zip(approved, tips, strict=True)})

    def _clear(self, part: Sequence[Layer], found: _Findings, project: Project) -> bool:
        """Returns whether nothing is left but to move the branch. That holds for all of them or for none."""
        is_clear, rules = True, rules_of(project)
        with self._records.transaction():
            for layer, evidence in zip(part, found.evidence, strict=True):
                merged = (layer.combined.base, layer.combined.commits, layer.left_out)
                passed = events.Passed(bool(found.case.runs), *merged, evidence.id if evidence else None)
                landing = self._machine.handle(layer.landing, passed)
                if hindrance := self._hindrance(landing, layer, evidence, found.tips.get(landing.id), project):
                    self._machine.handle(landing, hindrance)
                    is_clear = False
            for layer in part if is_clear else ():
                cleared = events.Cleared(
                    layer.outgoing or layer.combined.commit, layer.combined.originals, rules, bool(layer.protected)
                )
                is_clear &= self._machine.handle(layer.landing, cleared).state is LandingState.MOVING
        return is_clear

    def _hindrance(
        self, landing: Landing, layer: Layer, evidence: EvidenceRecord | None, tip: str | None, project: Project
    ) -> Event | None:
        """Why it may not land although its check has passed."""
        if tip and tip != landing.tip:
            return events.MovedOn(tip)
        if landing.approved_by != HUMAN and (doubt := self._checking.doubt(layer, evidence, project)):
            return doubt
        if wanted := verdict_wanted(project.land, layer.protected, landing.approved_by):
            return wanted
        if self._records.landings.why_held(landing) or not self._records.threads.by_id(landing.thread_id):
            return events.SetAside()
        return None
