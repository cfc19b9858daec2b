"""Gathers the evidence for a change with the project's `tests`, which give a result for each test.

The old tests are all run on the new code, since a change to the code can break any of them. Of the new tests only the
files that the change touches are run, until something looks wrong. A verdict that holds a change back is then made
from whole runs, because a file may pass among the others and fail alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import trio

from launcher.contract import views
from launcher.contract.checks import CheckOutcome, NamedTest
from launcher.features.checks.checkouts import Subject
from launcher.features.checks.file_kinds import Kind, place_of
from launcher.features.checks.results import Results
from launcher.features.checks.suites import SuiteRun, Suites
from launcher.features.evidence import verdicts
from launcher.features.evidence.change import Change
from launcher.features.evidence.comparison import Comparison
from launcher.features.evidence.sources import Files, Sources
from launcher.features.evidence.trees import TreeMaker, Trees
from launcher.system.waiting import both, side_by_side

MOST_FILES = 200
"""More would not fit a command line, so all tests are run."""

_NOT_RUN = SuiteRun(CheckOutcome.PASSED, Results(), None, "")


class _CannotTell(Exception):
    def __init__(self, where: str, run: SuiteRun) -> None:
        self.found = verdicts.found("unknown", f"{where}: {run.problem}", run.log)


def files_to_run(change: Change, run: str) -> Sequence[str]:
    """Empty for all."""
    takes_files = "{files}" in run and not change.concerns_all_tests and len(change.modules) <= MOST_FILES
    return tuple(change.modules) if takes_files else ()


class ByTests:
    def __init__(
        self,
        suites: Suites,
        change: Change,
        trees: Trees,
        sources: Sources,
        flaky: Sequence[NamedTest],
        maker: TreeMaker,
    ) -> None:
        self._suites = suites
        self._change = change
        self._trees = trees
        self._sources = sources
        self._flaky = flaky
        self._maker = maker
        self._runs: dict[tuple[str, Sequence[str]], SuiteRun] = {}
        self._locks: dict[tuple[str, Sequence[str]], trio.Lock] = {}
        assert trees.after.project.tests
        self._files = files_to_run(change, trees.after.project.tests.run)

    async def gather(self, on_cleared: Callable[[], None]) -> views.Found:
        """`on_cleared` is called if the change is known not to be `weakened` before its last run has ended."""

        async def clear_early() -> None:
            so_far = await self._compare(with_new_on_old=False)
            if not (so_far.may_be_weakened or self._needs_whole_runs(so_far) or so_far.before.counts()["failed"]):
                on_cleared()

        try:
            await both(clear_early, partial(self._run, self._trees.new_on_old, self._files))
            comparison = await self._compare()
            if self._needs_whole_runs(comparison):
                self._files = ()
                comparison = await self._compare()
            for is_first in (True, False):
                if not await self._repeat_runs_that_fail(_in_doubt(comparison, is_first)):
                    break
                comparison = await self._compare()
        except _CannotTell as problem:
            return problem.found
        flaky = dict.fromkeys(str(test) for run in self._runs.values() for test in self._excused_in(run, comparison))
        return verdicts.of_comparison(comparison, list(flaky), has_code=self._change.has_code)

    async def _run(self, subject: Subject, files: Sequence[str] = ()) -> SuiteRun:
        """Two of the four trees may be the same, and then share a run."""
        key = self._key(subject, files)
        async with self._locks.setdefault(key, trio.Lock()):
            if key not in self._runs:
                is_branch = subject.tree == self._trees.before.tree
                self._runs[key] = await (
                    self._suites.of_branch(subject) if is_branch else self._suites.run(subject, files)
                )
        return self._runs[key]

    def _key(self, subject: Subject, files: Sequence[str]) -> tuple[str, Sequence[str]]:
        is_run_whole = subject.tree in (self._trees.before.tree, self._trees.old_on_new.tree)
        return subject.tree, () if is_run_whole else files

    async def _compare(self, *, with_new_on_old: bool = True) -> Comparison:
        trees, files = self._trees, self._files
        wanted = [(trees.before, ()), (trees.old_on_new, ()), (trees.after, files), (trees.new_on_old, files)]
        runs = await side_by_side(partial(self._run, *each) for each in wanted[: 4 if with_new_on_old else 3])
        before, old_on_new, after, new_on_old = [*runs, _NOT_RUN][:4]
        _check_can_tell(before, old_on_new, after, new_on_old)
        now = after.results
        if files:
            now = old_on_new.results.with_places({*map(place_of, self._change.paths(Kind.MODULE))}, now)
        comparison = Comparison(
            before.results,
            old_on_new.results,
            new_on_old.results,
            now,
            self._sources,
            self._flaky,
            self._is_in_the_code,
        )
        if with_new_on_old:
            comparison = await self._with_grafts(comparison)
        await trio.to_thread.run_sync(lambda: comparison.findings, abandon_on_cancel=True)
        return comparison

    async def _with_grafts(self, comparison: Comparison) -> Comparison:
        """A file that does not load on the other side's code would hide what was done to each of its tests.

        So each edited test is put into the version of its file that does load there.
        """
        trees, sources = self._trees, self._sources
        edited = [
            test for test in comparison.before.tests if test in comparison.after.tests and sources.is_edited(test)
        ]
        hidden = [test for test in edited if comparison.old_on_new.cannot_load(test)]
        old_on_new = await self._graft(comparison.old_on_new, hidden, trees.after, sources.new, sources.old)
        hidden = [test for test in edited if old_on_new[test].failed and comparison.new_on_old.cannot_load(test)]
        new_on_old = await self._graft(comparison.new_on_old, hidden, trees.before, sources.old, sources.new)
        return replace(comparison, old_on_new=old_on_new, new_on_old=new_on_old)

    async def _graft(self, results: Results, tests: list[NamedTest], on: Subject, host: Files, giver: Files) -> Results:
        if not (files := host.with_blocks_of(giver, tests)):
            return results
        run = await self._run(await self._maker.with_files(on, files), tuple(files) if self._files else ())
        return results.with_tests({test: run.results[test] for test in tests if run.results[test].ran})

    def _needs_whole_runs(self, comparison: Comparison) -> bool:
        if not self._files:
            return False
        part = self._runs[self._key(self._trees.after, self._files)].results
        reported = {test.place for test in part.tests}
        return (
            comparison.is_weakened
            or comparison.old_on_new.is_missing
            or reported != {*map(place_of, self._files)}
            or any(not comparison.is_always_red(test) for test in part.failing())
        )

    async def _repeat_runs_that_fail(self, tests: set[NamedTest]) -> bool:
        """Returns whether there were any."""
        trees = self._trees
        doubtful = {
            self._key(subject, files): subject
            for subject, files in ((trees.before, ()), (trees.old_on_new, ()), (trees.new_on_old, self._files))
            if tests.intersection(self._runs[self._key(subject, files)].results.failing())
        }

        async def repeat(key: tuple[str, Sequence[str]]) -> None:
            self._runs[key] = await self._suites.again(doubtful[key], self._runs[key], key[1])

        await side_by_side(partial(repeat, key) for key in doubtful)
        return bool(doubtful)

    def _excused_in(self, run: SuiteRun, comparison: Comparison) -> list[NamedTest]:
        known = (test for test in run.results.failing() if test.is_among(self._flaky))
        return [*run.flaky, *(test for test in known if not comparison.is_written_by_the_change(test))]

    def _is_in_the_code(self, test: NamedTest) -> bool:
        """A doctest is named after what it documents, with dots. A function that is called a test is one anywhere."""
        is_changed_code = self._change.kinds.get(test.place) in (Kind.CODE, Kind.DOCUMENT)
        return is_changed_code and "." in test.function and " " not in test.function


def _in_doubt(comparison: Comparison, is_first: bool) -> set[NamedTest]:
    """The tests whose failure may be chance, and would decide something.

    One that would hold the change back gets a second run, and so does one that the change has not written. If both
    are true of it, it gets a third.
    """
    findings = {found["name"]: found["finding"] for found in comparison.findings}
    doubtful = set()
    for test in (test for test in comparison.before.tests if str(test) in findings):
        signs = (findings[str(test)] in ("loosened", "broken"), not comparison.is_written_by_the_change(test))
        if findings[str(test)] not in ("gone", "skipped") and (any(signs) if is_first else all(signs)):
            doubtful.add(test)
    return doubtful


def _check_can_tell(before: SuiteRun, old_on_new: SuiteRun, after: SuiteRun, new_on_old: SuiteRun) -> None:
    """A runner that ends without a report where it used to write one no longer runs the old tests. That does tell."""
    if before.problem:
        raise _CannotTell("On the branch", before)
    if after.outcome not in (CheckOutcome.PASSED, CheckOutcome.FAILED):
        raise _CannotTell("With the change", after)
    for where, run in (
        ("With the old tests on the new code", old_on_new),
        ("With the new tests on the old code", new_on_old),
    ):
        if run.outcome is CheckOutcome.SETUP_FAILED:
            raise _CannotTell(where, run)
