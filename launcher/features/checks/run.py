"""Runs a project's `check`, and remembers each result.

A result is reused by all threads of the project while these stay the same: the commit's tree, `check`, `prepare`,
`setup`, the copied files, the `sandbox` settings with their variables' values, and the allowed hosts. The landing queue
never reuses a red result. A timeout, a limit, a failed set-up, and a red check that was denied a host or lacked a
submodule are not remembered.

A check can depend on more than that, such as git history, a toolchain that was upgraded in place, or a server. `mosaic
check --again` runs it anew.

A result of `prepare` is reused in the same way, by its `run`, its `files`, the sandbox's settings and hosts, and the
modification time of each folder on the sandbox's PATH. `mosaic gc --prepared` drops those results.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from weakref import WeakValueDictionary

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.config.settings import Project
from launcher.config.unknown_keys import Part
from launcher.contract import views
from launcher.contract.checks import WHOLE_CHECK, CheckOutcome, CheckPurpose
from launcher.contract.failures import result_or_refusal
from launcher.contract.refusal import InvalidRequest, Refusal, SandboxFailed, StorageError
from launcher.engine.jobs import Job, Jobs
from launcher.engine.runs.job_log import JobLog
from launcher.engine.runs.one_shot import Finished, Line
from launcher.features.checks.checkouts import Checkouts, Subject
from launcher.features.checks.logs import failing_in
from launcher.features.checks.steady import is_settled
from launcher.records import Records
from launcher.records.checks import SHOWN_LOG_BYTES, CheckRun
from launcher.records.feed import Moved, Output, Watcher
from launcher.records.threads import Thread

LOG_FILE_BYTES = 256 << 10
WAIT_HOURS = 24
"""How long a check may wait behind others. Its own `checkSeconds` begin only when its checkout is made."""

_TRUST_A_RED_RESULT = (CheckPurpose.ASKED, CheckPurpose.PULL_REQUEST)
"""Whatever blames a change runs a red check anew."""


class Checks:
    def __init__(self, settings: LiveSettings, records: Records, checkouts: Checkouts, jobs: Jobs) -> None:
        self._settings = settings
        self._records = records
        self._checkouts = checkouts
        self._jobs = jobs
        self._logs: WeakValueDictionary[Hashable, JobLog] = WeakValueDictionary()
        self._running: list[tuple[Subject, str, JobLog]] = []

    def project_of(self, name: str) -> Project:
        """Refuses if the project has no check."""
        self._settings.check_clear(name, Part.SANDBOX)
        settings = self._settings.current
        if not (project := settings.config.project(name)).check:
            advice = f"Set projects.{name}.check in {settings.path}, or run `mosaic init` in the repository."
            raise InvalidRequest(f"The project {name} has no check. {advice}")
        return project

    async def of_commit(
        self,
        thread: Thread,
        commit: str,
        purpose: CheckPurpose,
        owner: int | None = None,
        *,
        again: bool = False,
        watcher: Watcher | None = None,
        seconds: float | None = None,
        merge_of: str | None = None,
    ) -> CheckRun:
        """Check any commit in the thread's mirror, which a ref has to keep meanwhile.

        `again` ignores a remembered result, `watcher` gets the output, and `seconds` is a shorter deadline.
        `merge_of` is the thread's own commit, if this one is its merge with the branch.
        """
        subject = await self._checkouts.subject(thread, commit)
        subject = replace(subject, is_the_threads=purpose.is_the_threads, merge_of=merge_of)
        self.project_of(thread.project)
        return await self._of(subject, _check_of(subject), purpose, owner, again, watcher, seconds)

    async def of_branch(self, project: str, *, again: bool, watcher: Watcher) -> CheckRun:
        """Check the branch of the project's own repository."""
        self.project_of(project)
        subject = await self._checkouts.subject_of_branch(project)
        return await self._of(subject, _check_of(subject), CheckPurpose.BRANCH, again=again, watcher=watcher)

    async def of_acceptance(self, subject: Subject, line: Line) -> CheckRun:
        return await self._of(subject, line, CheckPurpose.ACCEPTANCE)

    async def _of(
        self,
        subject: Subject,
        line: Line,
        purpose: CheckPurpose,
        owner: int | None = None,
        again: bool = False,
        watcher: Watcher | None = None,
        seconds: float | None = None,
    ) -> CheckRun:
        thread_id = subject.thread.id if subject.thread else None
        fingerprint = await subject.fingerprint(line.text, line.files)
        known = None if again else self._records.checks.recall(fingerprint)
        if known and (known.ok or purpose in _TRUST_A_RED_RESULT):
            run = replace(known, thread_id=thread_id, purpose=purpose, commit=subject.commit, remembered=True)
            run = replace(run, merge_of=subject.merge_of)
            self._records.checks.add(run)
            return run
        key = ("check", thread_id, subject.commit, fingerprint, subject.is_the_threads, seconds)
        too_slow = SandboxFailed(waited_too_long("check"))
        job = Job(key, 3600 * WAIT_HOURS + subject.project.check_seconds, too_slow, thread_id)
        log = self._logs.setdefault(key, JobLog(LOG_FILE_BYTES))

        def show(text: str) -> None:
            if watcher:
                watcher.put(Output(thread_id or 0, "progress", {"text": text}))

        with log.shown_to(show), self._under_way(subject, purpose, log):
            check = partial(self._check, subject, line, purpose, fingerprint, log, seconds)
            return await self._jobs.run(job, check, owner)

    def running_for(self, thread: Thread) -> views.RunningCheck | None:
        for subject, began, log in reversed(self._running):
            if subject.thread and subject.thread.id == thread.id:
                log_so_far = str(log)[-SHOWN_LOG_BYTES:]
                return {"commit": subject.commit, "mergeOf": subject.merge_of, "began": began, "log": log_so_far}
        return None

    @contextmanager
    def _under_way(self, subject: Subject, purpose: CheckPurpose, log: JobLog) -> Iterator[None]:
        """Only a check of a thread's own work is shown as its."""
        if not (subject.thread and (purpose.is_the_threads or purpose is CheckPurpose.BATCH)):
            yield
            return
        self._running.append(entry := (subject, now(), log))
        self._records.feed.publish(Moved(subject.thread.id))
        try:
            yield
        finally:
            self._running.remove(entry)
            self._records.feed.publish(Moved(subject.thread.id))

    async def _check(
        self, subject: Subject, line: Line, purpose: CheckPurpose, fingerprint: str, log: JobLog, seconds: float | None
    ) -> CheckRun:
        log.clear()  # It may hold the output of a check that was cancelled an instant ago.
        async with self._checkouts.place("evidence" if purpose is CheckPurpose.EVIDENCE else "check", log) as folder:
            record = partial(self._record, subject, purpose, fingerprint, now(), trio.current_time(), log)
            finished = await result_or_refusal(self._checkouts.run, subject, folder, line, log, seconds)
        if isinstance(finished, Refusal):
            with suppress(StorageError, OSError):  # The fault may be a full disk.
                record(Finished(CheckOutcome.MACHINE_FAULT, finished.message))
            raise finished
        # A host may have been allowed meanwhile, or a file changed before it was copied.
        thread = subject.thread and self._records.threads.get(subject.thread.id)
        present = await replace(subject, thread=thread).fingerprint(line.text, line.files)
        return record(replace(finished, is_final=finished.is_final and present == fingerprint))

    def _record(
        self,
        subject: Subject,
        purpose: CheckPurpose,
        fingerprint: str,
        began: str,
        clock: float,
        log: JobLog,
        finished: Finished,
    ) -> CheckRun:
        if finished.problem:
            log.say(finished.problem)
        run = CheckRun(
            subject.thread.id if subject.thread else None,
            purpose,
            subject.commit,
            fingerprint,
            finished.outcome,
            finished.is_final,
            began,
            seconds=round(trio.current_time() - clock, 1),
            log_file=self._records.checks.write_log(f"{log}\n"),
            project=subject.project_name,
            failing=failing_in(str(log)) if finished.outcome is CheckOutcome.FAILED else (),
            merge_of=subject.merge_of,
        )
        if purpose is CheckPurpose.ACCEPTANCE:  # Agents can read the list of flaky tests.
            self._records.checks.add(run)
        else:
            put_on_record(self._records, run)
        return run


def _check_of(subject: Subject) -> Line:
    return Line("check", subject.project.check or "")


async def until_settled(records: Records, project: str, check: Callable[[], Awaitable[CheckRun]]) -> CheckRun:
    """Run the check as often as it takes to tell a failure from a flaky test. Returns the last run."""
    runs: list[CheckRun] = []
    while not is_settled(runs, records.flakes.tests(project)):
        runs.append(await check())
    return runs[-1]


def waited_too_long(what: str) -> str:
    return f"The {what} waited for over {WAIT_HOURS} hours. Raise maxChecks, then try again."


def put_on_record(records: Records, run: CheckRun) -> None:
    """If it has passed, the tests that failed on the same tree just before are flaky."""
    assert run.project and run.fingerprint
    with records.transaction():
        failures = records.checks.failures_since_a_pass(run.fingerprint) if run.ok else []
        records.flakes.add(run.project, Counter(test for each in failures for test in each.failing or [WHOLE_CHECK]))
        records.checks.add(run)
