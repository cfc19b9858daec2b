"""Runs all that goes into one record of evidence, and puts each stage on record as it is reached."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from launcher.contract import views
from launcher.contract.checks import CheckPurpose
from launcher.features.checks.checkouts import Checkouts, Subject
from launcher.features.checks.run import Checks, until_settled
from launcher.features.checks.suites import Suites, patience
from launcher.features.evidence import verdicts
from launcher.features.evidence.by_status import by_status
from launcher.features.evidence.by_tests import ByTests
from launcher.features.evidence.change import Change, read_change, read_sources
from launcher.features.evidence.mutants import Mutants
from launcher.features.evidence.trees import TreeMaker
from launcher.records import Records
from launcher.records.checks import CheckRun
from launcher.records.evidence import EvidenceRecord, Stage
from launcher.records.threads import Thread


@dataclass(frozen=True)
class Examinations:
    records: Records
    checkouts: Checkouts
    checks: Checks
    suites: Suites
    trees: TreeMaker
    mutants: Mutants

    async def examine(self, thread: Thread, record: EvidenceRecord, reach: Callable[[Stage], None]) -> None:
        """It goes on from the record's stage. `reach` is called with each further one."""
        subject = await self.checkouts.subject(thread, record.merged)
        change = await read_change(subject.mirror.git, subject.project, record.base, record.merged)
        note = partial(self.records.evidence.update, record.id)
        verdict = record.gathered["verdict"]
        if record.stage < Stage.JUDGED:
            found = await self._judge(thread, subject, change, partial(reach, Stage.CLEARED))
            verdict = found["verdict"]
            note(**found)
            reach(Stage.JUDGED)
        if subject.project.tests and verdict in ("tested", "changes-behaviour", "untested"):
            mutants = await self.mutants.of_change(subject, change)
            note(
                killed=[each for each in mutants if each["outcome"] == "killed"],
                survivors=[each for each in mutants if each["outcome"] == "survived"],
            )
        reach(Stage.COMPLETE)

    async def _judge(
        self, thread: Thread, subject: Subject, change: Change, on_cleared: Callable[[], None]
    ) -> views.Found:
        project = subject.project
        if not (change.test_files or (change.has_code and project.tests)):
            return verdicts.without_a_test(has_code=change.has_code)
        if not (project.tests or project.check):
            return verdicts.found("unknown", "The project has no check, so nothing was run.")
        if not change.base:
            return verdicts.found("unknown", "The branch has no commit to compare the change with.")
        trees = await self.trees.of_change(subject, change)
        if not project.tests:
            check = partial(
                self._check_steadily, thread, patience(self.records.checks.usual_seconds(thread.project), project)
            )
            return await by_status(change, trees.old_on_new.commit, trees.new_on_old.commit, check, on_cleared)
        sources, flaky = await read_sources(trees.after.mirror.git, change), self.records.flakes.tests(thread.project)
        return await ByTests(self.suites, change, trees, sources, flaky, self.trees).gather(on_cleared)

    async def _check_steadily(self, thread: Thread, seconds: float | None, commit: str) -> CheckRun:
        check = partial(self.checks.of_commit, thread, commit, CheckPurpose.EVIDENCE, seconds=seconds)
        return await until_settled(self.records, thread.project, check)
