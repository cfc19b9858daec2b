"""Has each change examined once, in the background, and lets others wait for as much of its evidence as they need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import trio

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.checks import NamedTest
from launcher.contract.failures import result_or_refusal
from launcher.contract.refusal import Refusal, SandboxFailed
from launcher.contract.text import one_line
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.proposals import Proposals
from launcher.engine.jobs import Job, Jobs
from launcher.features.checks.run import WAIT_HOURS, waited_too_long
from launcher.features.evidence import verdicts
from launcher.features.evidence.change import key_of, read_change, read_sources, size_and_notes
from launcher.features.evidence.examination import Examinations
from launcher.git.blobs import keep_for_a_day
from launcher.records import Records
from launcher.records.evidence import EvidenceRecord, Stage
from launcher.records.threads import Thread
from launcher.system.waiting import Signal

MOST_UNCOMMITTED = 20


@dataclass(frozen=True)
class Candidate:
    """A thread's commit, and its merge with the branch."""

    thread: Thread
    tip: str
    base: str | None
    merged: str
    conflict: str | None = None
    """If it cannot be merged, the change is from the thread's start to its commit."""


def holds_for(record: EvidenceRecord, candidate: Candidate) -> bool:
    """For a record with the candidate's key. On a red branch some tests showed nothing, and they may on another."""
    before = record.gathered["before"]
    return record.base == candidate.base or not (before and before["failed"])


@dataclass
class _UnderWay:
    record: EvidenceRecord
    scope: trio.CancelScope = field(default_factory=trio.CancelScope)
    waiters: int = 0
    refusal: Refusal | None = None


class Gathering:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        mirrors: Mirrors,
        proposals: Proposals,
        examinations: Examinations,
        jobs: Jobs,
        tasks: trio.Nursery,
    ) -> None:
        self._settings = settings
        self._records = records
        self._mirrors = mirrors
        self._proposals = proposals
        self._examinations = examinations
        self._jobs = jobs
        self._tasks = tasks
        self._under_way: dict[int, _UnderWay] = {}
        self._progress = Signal()

    async def candidate(self, thread: Thread, tip: str, owner: int | None = None) -> Candidate | None:
        """None if the branch, as it is now, has all of the thread's work."""

        async def work() -> Candidate | None:
            async with self._proposals.of(thread, tip, await self._proposals.target_of(thread)) as (mirror, proposal):
                await keep_for_a_day(mirror.git, proposal.new)
            if isinstance(proposal.outcome, Refusal):
                return Candidate(thread, tip, proposal.old, proposal.new, one_line(proposal.outcome.message, 500))
            return Candidate(thread, tip, proposal.old, proposal.new) if proposal.outcome.commits else None

        await self._mirrors.fetch(thread, anew=True)
        return await self._mirrors.job("merge", thread, work, "for evidence", tip, owner=owner)

    async def present_candidate(self, thread: Thread, *, after_turn: bool = False) -> Candidate | None:
        tip = await self._mirrors.tip(thread, after_turn=after_turn)
        return await self.candidate(thread, tip) if tip else None

    async def size_of(self, candidate: Candidate) -> views.Size:
        project = self._settings.current.config.project(candidate.thread.project)
        with self._mirrors.opened(candidate.thread) as (mirror, _):
            change = await read_change(mirror.git, project, candidate.base, candidate.merged)
            return (await size_and_notes(mirror.git, change))[0]

    async def of_present_work(
        self, thread: Thread, owner: int | None = None, *, again: bool = False, after_turn: bool = False
    ) -> EvidenceRecord | None:
        """Begins with the thread's last commit. If that has landed, it is the record that it landed with."""
        tip, uncommitted = await self._mirrors.tip_and_uncommitted(thread, owner, after_turn=after_turn)
        record = self._of_last_landing(thread)
        if tip and (candidate := await self.candidate(thread, tip, owner)):
            record = await self.begin(candidate, again=again)
        if record:
            self._records.evidence.update(record.id, uncommitted=[*map(one_line, uncommitted[:MOST_UNCOMMITTED])])
        return record

    async def begin(self, candidate: Candidate, *, again: bool = False) -> EvidenceRecord:
        """Returns at once with the change's record, whose runs then go on by themselves."""
        thread, work = candidate.thread, partial(self._record_of, candidate, again)
        record = await self._mirrors.job("reading of the change", thread, work, candidate.merged, again)
        for other in self._under_way.values():
            is_outdated = other.record.thread_id == thread.id and other.record.id != record.id and not other.waiters
            if is_outdated and not self._records.evidence.is_of_a_landing(other.record):
                other.scope.cancel()
        if (record := self._records.evidence.get(record.id)).stage < Stage.COMPLETE:
            self.resume(record)
        return record

    async def wait(self, record: EvidenceRecord, stage: Stage) -> EvidenceRecord:
        """A fault of the machine is raised. The next call then tries again."""
        under_way: _UnderWay | None = None
        while (record := self._records.evidence.get(record.id)).stage < stage:
            if under_way and under_way.refusal:
                raise under_way.refusal
            under_way = self.resume(record)
            under_way.waiters += 1
            try:
                await self._progress.wait()
            finally:
                under_way.waiters -= 1
        return record

    async def written_by(self, candidate: Candidate, tests: Sequence[NamedTest]) -> list[NamedTest]:
        """Those of the tests that the change has added or edited."""
        project = self._settings.current.config.project(candidate.thread.project)
        with self._mirrors.opened(candidate.thread) as (mirror, _):
            change = await read_change(mirror.git, project, candidate.base, candidate.merged)
            return [*filter((await read_sources(mirror.git, change)).is_edited, tests)]

    def resume(self, record: EvidenceRecord) -> _UnderWay:
        if record.id not in self._under_way:
            self._under_way[record.id] = _UnderWay(record)
            self._tasks.start_soon(self._examine, self._under_way[record.id])
        return self._under_way[record.id]

    def _of_last_landing(self, thread: Thread) -> EvidenceRecord | None:
        landed = self._records.landings.last_landed(thread.id)
        return self._records.evidence.get(landed.evidence_id) if landed and landed.evidence_id else None

    async def _record_of(self, candidate: Candidate, again: bool) -> EvidenceRecord:
        """What could not be told once may be told now, so `unknown` is never taken from the record."""
        thread, evidence = candidate.thread, self._records.evidence
        project = self._settings.current.config.project(thread.project)
        async with self._mirrors.exclusive(thread) as mirror:
            change = await read_change(mirror.git, project, candidate.base, candidate.merged)
            key = "" if candidate.conflict else await key_of(mirror.git, project, change)
            known = None if again else evidence.find(thread.id, key)
            is_untold = known and known.id not in self._under_way and known.gathered["verdict"] == "unknown"
            if known and not is_untold and holds_for(known, candidate):
                return evidence.renew(known, candidate.tip)
            await keep_for_a_day(mirror.git, candidate.merged)
            size, notes = await size_and_notes(mirror.git, change)
        last = evidence.last_of(thread.id)
        gathered: views.Gathered = {
            **verdicts.found("unknown", candidate.conflict or "Its runs have not ended."),
            "size": size,
            "notes": notes,
            "uncommitted": last.gathered["uncommitted"] if last and last.tip == candidate.tip else [],
            "killed": [],
            "survivors": [],
        }
        with self._records.transaction():
            record = evidence.add(thread, key, candidate.tip, candidate.base, candidate.merged, gathered)
            evidence.update(record.id, Stage.COMPLETE if candidate.conflict else None)
        return record

    async def _examine(self, under_way: _UnderWay) -> None:
        record = under_way.record

        def reach(stage: Stage) -> None:
            self._records.evidence.update(record.id, stage)
            self._progress.fire()

        async def work() -> None:
            await self._examinations.examine(self._records.threads.get(record.thread_id), record, reach)

        too_slow = SandboxFailed(waited_too_long("evidence"))
        job = Job(("evidence", record.id), 3600 * WAIT_HOURS, too_slow, record.thread_id)
        try:
            with under_way.scope:
                under_way.refusal = await result_or_refusal(self._jobs.run, job, work)
        finally:
            del self._under_way[record.id]
            self._progress.fire()
