"""Checks a part of a batch, as often as `blame.py` asks for, and has the evidence for each of its changes gathered."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from launcher.config.settings import Project
from launcher.contract import views
from launcher.contract.checks import CheckOutcome, CheckPurpose
from launcher.features.checks.acceptance import Acceptance
from launcher.features.checks.run import Checks
from launcher.features.evidence.gathering import Candidate, Gathering, holds_for
from launcher.features.landing import events, wording
from launcher.features.landing.blame import Case, Step, next_step, short_deadline
from launcher.features.landing.red_branch import BranchWatch
from launcher.features.landing.stack import Layer
from launcher.records import Records
from launcher.records.evidence import EvidenceRecord, Stage
from launcher.records.threads import HUMAN
from launcher.system.waiting import side_by_side

_HELD: dict[str, tuple[views.Verdict, ...]] = {
    "on": ("weakened",),
    "require-tests": ("weakened", "untested", "unknown"),
}
"""The verdicts that hold a change back, by `land.evidence`."""


@dataclass(frozen=True)
class Checking:
    records: Records
    checks: Checks
    branches: BranchWatch
    gathering: Gathering
    acceptance: Acceptance

    async def check(self, part: Sequence[Layer], project: Project, *, is_halving: bool) -> tuple[Step, Case]:
        """Returns the first step that is not a further check."""
        if not project.check:
            return Step.GO_ON, Case(is_shared=len(part) > 1)
        first, top, base = part[0].landing, part[-1], part[0].combined.base
        usual = None if first.is_slow else self.records.checks.usual_seconds(first.project)
        seconds, red = short_deadline(usual, project.check_seconds), self.branches.known(first, base)
        earlier = self.records.red_branches.of(first)
        case = Case(
            is_shared=len(part) > 1,
            is_halving=is_halving,
            has_short_deadline=seconds is not None,
            was_slow=first.is_slow,
            is_to_mend_the_branch=any(earlier and earlier.task and each.landing.task == earlier.task for each in part),
            branch_is_checked=bool(red) or not base,
            red=red,
        )
        while True:
            case = replace(case, flaky=self.records.flakes.tests(first.project))
            match next_step(case):
                case Step.CHECK:
                    purpose = CheckPurpose.BATCH if case.is_shared else CheckPurpose.LANDING
                    run = await self.checks.of_commit(
                        top.author, top.combined.commit, purpose, seconds=seconds, merge_of=top.landing.tip
                    )
                    case = replace(case, runs=[*case.runs, run])
                case Step.CHECK_THE_BRANCH:
                    assert base
                    # An earlier green result is good enough to halve a batch by, but not to blame a change by.
                    again = not case.is_shared or case.runs[-1].outcome is not CheckOutcome.FAILED
                    red = await self.branches.check(first, top.author, base, again=again)
                    case = replace(case, branch_is_checked=True, red=red)
                case step:
                    return step, case

    async def failure(self, layer: Layer, case: Case, project: Project) -> events.CheckFailed:
        run = case.runs[-1]
        failing = [str(test) for test in await self.branches.failing_in(run, layer.author)]
        return events.CheckFailed(project.check or "", run.end_of_log(wording.LOG_CHARACTERS), failing)

    async def not_accepted(self, layer: Layer) -> events.NotAccepted | None:
        if layer.landing.reverts:
            return None
        miss = await self.acceptance.first_miss(layer.author, layer.combined.commit)
        return events.NotAccepted(miss.line, miss.failing, miss.log) if miss else None

    async def own_flakes(self, part: Sequence[Layer], case: Case) -> tuple[Layer, events.Flaked] | None:
        """For a part that has passed at last: the first change that has written a test which failed before that."""
        flaked = list(dict.fromkeys(test for run in case.runs for test in run.failing))
        for layer in part if flaked else ():
            if not layer.landing.reverts and (own := await self.gathering.written_by(_candidate(layer), flaked)):
                return layer, events.Flaked([str(test) for test in own])
        return None

    async def begin_evidence(self, part: Sequence[Layer], project: Project) -> None:
        """For those that have none yet. Each is merged onto the branch by itself, since one below it may be faulty."""

        async def begin(layer: Layer) -> None:
            last = self.records.evidence.last_of(layer.author.id)
            if layer is part[0]:
                await self.gathering.begin(_candidate(layer))
            elif not (last and last.tip == layer.landing.tip):
                candidate = await self.gathering.candidate(layer.author, layer.landing.tip)
                if candidate and not candidate.conflict:
                    await self.gathering.begin(candidate)

        await side_by_side(partial(begin, layer) for layer in part if _wants_evidence(layer, project))

    async def evidence(self, layer: Layer, project: Project) -> EvidenceRecord | None:
        """For a change whose check has passed. It waits only for the runs that could hold the change back."""
        if not _wants_evidence(layer, project):
            return None
        record = await self.gathering.begin(candidate := _candidate(layer))
        if self.records.landings.get(layer.landing.id).approved_by == HUMAN:
            return record
        stage = Stage.JUDGED if project.land.evidence == "require-tests" else Stage.CLEARED
        record = await self.gathering.wait(record, stage)
        if _has_a_red_run(record.gathered) or not holds_for(record, candidate):
            record = await self.gathering.wait(await self.gathering.begin(candidate, again=True), stage)
        return record

    def doubt(self, layer: Layer, record: EvidenceRecord | None, project: Project) -> events.Doubted | None:
        if not record or record.stage < Stage.JUDGED or record.gathered["verdict"] not in _HELD[project.land.evidence]:
            return None
        return events.Doubted(self.records.evidence.view(record), self.records.messages.last_answer(layer.author))


def _wants_evidence(layer: Layer, project: Project) -> bool:
    return project.land.evidence != "off" and not layer.landing.reverts


def _has_a_red_run(gathered: views.Gathered) -> bool:
    """Once the check has passed, such a run may have been chance or an outage."""
    return bool(gathered["log"]) or any(test["finding"] == "broken" for test in gathered["tests"])


def _candidate(layer: Layer) -> Candidate:
    return Candidate(layer.author, layer.landing.tip, layer.combined.base, layer.combined.commit)
