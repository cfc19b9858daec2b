"""Runs a project's `tests` on a fresh checkout, and reads the report that they leave."""

import secrets
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakValueDictionary

import trio

from adapters.protocol import sandbox_paths
from launcher.config.settings import Project
from launcher.contract.checks import CheckOutcome, NamedTest
from launcher.engine.runs.job_log import JobLog
from launcher.engine.runs.one_shot import Finished, Line
from launcher.features.checks.checkouts import Checkouts, Lane, Subject
from launcher.features.checks.file_kinds import FileKinds, place_of
from launcher.features.checks.reports import Unreadable, read_report
from launcher.features.checks.results import Results, reconciled
from launcher.records import Records

KEPT_RUNS = 8
"""The results of so many branches' tests stay in memory."""


@dataclass(frozen=True)
class SuiteRun:
    outcome: CheckOutcome
    results: Results
    problem: str | None
    """Why it has no report, in a whole sentence."""
    log: str
    seconds: float = 0
    flaky: Sequence[NamedTest] = ()


def patience(usual_seconds: float | None, project: Project) -> float | None:
    """How long to wait for tests on code that they were not written for. They may never end there."""
    return None if usual_seconds is None else 4 * usual_seconds + min(60, project.check_seconds / 10)


class Suites:
    def __init__(self, records: Records, checkouts: Checkouts) -> None:
        self._records = records
        self._checkouts = checkouts
        self._kept: dict[str, SuiteRun] = {}
        self._usual_seconds: dict[str, float] = {}
        self._locks: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()

    async def run(self, subject: Subject, files: Sequence[str] = (), lane: Lane = "evidence") -> SuiteRun:
        """All tests, if `files` is empty. Tests that hang are ended long before `checkSeconds`."""
        name = subject.project_name
        usual = max(self._usual_seconds.get(name, 0), self._records.checks.usual_seconds(name) or 0)
        return await self._run(subject, files, lane, patience(usual or None, subject.project))

    async def _run(self, subject: Subject, files: Sequence[str], lane: Lane, seconds: float | None) -> SuiteRun:
        assert subject.project.tests
        name, log = f"report-{secrets.token_hex(4)}", JobLog()
        line = _filled(subject.project.tests.run, f"{sandbox_paths.HOME}/{name}", files)
        async with self._checkouts.place(lane, log) as folder:
            began = trio.current_time()
            finished = await self._checkouts.run(subject, folder, Line("test run", line), log, seconds, [name])
        took = trio.current_time() - began
        results = await _results(subject, finished, finished.files.get(name))
        if isinstance(results, str):
            return SuiteRun(finished.outcome, Results(is_missing=True), results, str(log), took)
        return SuiteRun(finished.outcome, results, None, str(log), took)

    async def of_branch(self, subject: Subject) -> SuiteRun:
        """All tests of a commit that many changes build on. They share one run."""
        key = await _key(subject)
        async with self._locks.setdefault(key, trio.Lock()):
            if not (run := self._kept.pop(key, None)):
                run = await self._run(subject, (), "evidence", None)
            if not run.problem:
                self._usual_seconds[subject.project_name] = run.seconds
                self._kept = dict([*self._kept.items(), (key, run)][-KEPT_RUNS:])
        return run

    async def again(self, subject: Subject, first: SuiteRun, files: Sequence[str]) -> SuiteRun:
        """Both runs as one. A test that has failed in only one of them is flaky, and counts as passed."""
        second = await self.run(subject, files)
        results, flaky = reconciled(first.results, second.results)
        self._records.flakes.add(subject.project_name, Counter(flaky))
        run = replace(second if first.problem else first, results=results, flaky=[*first.flaky, *flaky])
        if not files and (key := await _key(subject)) in self._kept:
            self._kept[key] = run
        return run


async def _key(subject: Subject) -> str:
    return await subject.fingerprint(repr(subject.project.tests))


def _filled(line: str, report: str, files: Sequence[str]) -> str:
    """With `./`, no file can pass for an option, and Go takes a folder for one."""
    places = dict.fromkeys(place if place == "." else f"./{place}" for place in map(place_of, files))
    return line.replace("{report}", report).replace("{files}", shlex.join(places))


async def _results(subject: Subject, finished: Finished, report: bytes | None) -> Results | str:
    """Or why there are none."""
    if finished.problem and finished.outcome is not CheckOutcome.FAILED:
        return finished.problem
    if report is None:
        return "`tests.run` left no report that could be read."
    paths = await subject.mirror.git.names("ls-tree", "-r", "-z", "--name-only", subject.commit)
    kinds = FileKinds(subject.project.tests)

    def read() -> Results:
        return read_report(report, [path for path in paths if kinds.of(path).is_of_tests])

    try:
        return await trio.to_thread.run_sync(read, abandon_on_cancel=True)
    except Unreadable as error:
        return f"The report of `tests.run` cannot be read: {error}."
