"""A project's `check`, run on a fresh checkout of one commit. Nothing of the agent's folder or home is in it."""

import hashlib
import shutil
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from weakref import WeakValueDictionary

import trio

from adapters.protocol.prompt import now
from launcher.config.hosts import HostPort
from launcher.config.load import LiveSettings
from launcher.config.settings import Project
from launcher.config.shared_folders import once_shared
from launcher.config.unknown_keys import Part
from launcher.contract.checks import CheckOutcome, CheckPurpose
from launcher.contract.failures import result_or_refusal
from launcher.contract.phrases import some_of
from launcher.contract.refusal import GitFailed, InvalidRequest, NotFound, Refusal, SandboxFailed, StorageError
from launcher.engine.clones.prepare import Preparations
from launcher.engine.jobs import Job, Jobs
from launcher.engine.runs.egress import record_denial
from launcher.engine.runs.job_log import JobLog
from launcher.engine.runs.one_shot import Deadline, Finished, FreshSandboxes, Line, Script
from launcher.engine.runs.plan.environment import check_environment
from launcher.git.clone.create import present_source
from launcher.git.clone.extras import copy_extras, digest_of_extras
from launcher.git.clone.fresh_checkout import check_out_afresh
from launcher.git.clone.populate import Circumstances
from launcher.git.git import Git, is_local
from launcher.git.mirror.mirror import Mirror
from launcher.records import Records
from launcher.records.checks import CheckRun
from launcher.records.feed import Output, Watcher
from launcher.records.threads import Thread
from launcher.system.disk import check_free_space
from launcher.system.paths import DataRoot, ThreadFolder
from sandbox.plan import overlap

_AS_IN_CI = {"CI": "true"}
"""Without it, test runners watch for changes and never end, and some let a stray `test.only` pass."""
LOG_FILE_BYTES = 256 << 10
CHECKOUT_MINUTES = 60
WAIT_HOURS = 24
"""How long a check may wait behind others. Its own `checkSeconds` begin only when its checkout is made."""


@dataclass(frozen=True)
class _Subject:
    """What is checked, with the settings as they were when it was asked for."""

    thread: Thread
    mirror: Mirror
    commit: str
    tree: str
    project: Project
    environment: dict[str, str]
    purpose: CheckPurpose

    @property
    def is_shared(self) -> bool:
        return self.purpose is CheckPurpose.BATCH

    async def fingerprint(self) -> str:
        """A hash of all that the result is taken to depend on."""
        project, source = self.project, self.mirror.source
        patterns = project.copy if is_local(source) else []
        copied = await trio.to_thread.run_sync(digest_of_extras, Path(source), patterns)
        lines = (project.prepare, project.setup, project.check, project.copy, copied)
        sandbox = (project.sandbox, sorted(self.environment.items()), sorted(self.thread.hosts))
        return hashlib.sha256(ascii((self.thread.project, self.tree, lines, sandbox)).encode()).hexdigest()


class Checks:
    def __init__(
        self,
        root: DataRoot,
        settings: LiveSettings,
        records: Records,
        sandboxes: FreshSandboxes,
        jobs: Jobs,
        preparations: Preparations,
    ) -> None:
        self._root = root
        self._settings = settings
        self._records = records
        self._sandboxes = sandboxes
        self._jobs = jobs
        self._preparations = preparations
        self._places = trio.CapacityLimiter(settings.current.config.max_checks)
        self._logs: WeakValueDictionary[Hashable, JobLog] = WeakValueDictionary()

    def project_of(self, thread: Thread) -> Project:
        """Refuses if the project has no check."""
        self._settings.check_clear(thread.project, Part.SANDBOX)
        settings = self._settings.current
        if not (project := settings.config.project(thread.project)).check:
            advice = f"Set projects.{thread.project}.check in {settings.path}, or run `mosaic init` in the repository."
            raise InvalidRequest(f"The project {thread.project} has no check. {advice}")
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
    ) -> CheckRun:
        """Check any commit in the thread's mirror. `again` ignores a remembered result, and `watcher` gets the output.

        For a batch, neither a failure nor a denied host goes on this thread's record.
        It takes no lock on the mirror, so the caller may hold one. A ref has to keep the commit meanwhile.
        """
        subject = await self._subject(self._records.threads.get(thread.id), commit, purpose)
        fingerprint = await subject.fingerprint()
        if not again and (known := self._records.checks.recall(fingerprint)):
            run = replace(known, thread_id=thread.id, purpose=purpose, commit=subject.commit, remembered=True)
            self._records.checks.add(run)
            return run
        key = ("check", thread.id, subject.commit, fingerprint)
        problem = f"The check of {thread.name} waited for over {WAIT_HOURS} hours. Raise maxChecks, then try again."
        job = Job(key, 3600 * WAIT_HOURS + subject.project.check_seconds, SandboxFailed(problem), thread.id)
        log = self._logs.setdefault(key, JobLog(LOG_FILE_BYTES))

        def show(text: str) -> None:
            if watcher:
                watcher.put(Output(thread.id, "progress", {"text": text}))

        with log.shown_to(show):
            return await self._jobs.run(job, partial(self._check, subject, fingerprint, log), owner)

    async def _subject(self, thread: Thread, name: str, purpose: CheckPurpose) -> _Subject:
        project, environment = self.project_of(thread), self._settings.current.environment
        if thread.source is None or not thread.private:
            raise InvalidRequest(f"{thread.name} has no clone. It works in a plain folder.")
        mirror = Mirror(Git(thread.folder.mirror, environment), present_source(thread.source, thread.folder.mirror))
        if not (commit := await mirror.git.commit(name)):
            raise NotFound(f"{thread.name} has no commit {name[:80]}.")
        tree = await mirror.git("rev-parse", f"{commit}^{{tree}}")
        variables = _AS_IN_CI | check_environment(project.sandbox, environment)
        return _Subject(thread, mirror, commit, tree, project, variables, purpose)

    async def _check(self, subject: _Subject, fingerprint: str, log: JobLog) -> CheckRun:
        log.clear()  # It may hold the output of a check that was cancelled an instant ago.
        self._places.total_tokens = self._settings.current.config.max_checks
        if self._places.available_tokens <= 0:
            log.say("Waiting for other checks to end (maxChecks).")
        await self._places.acquire_on_behalf_of(holder := object())
        # The place stays taken until the folder is gone, so `maxChecks` also bounds the room that checks take.
        with self._sandboxes.scratch("check", partial(self._places.release_on_behalf_of, holder)) as folder:
            check_free_space(self._root.path, self._settings.current.config.min_free_mib, "check")
            record = partial(self._record, subject, fingerprint, now(), trio.current_time(), log)
            finished = await result_or_refusal(self._run, subject, folder, log)
        if isinstance(finished, Refusal):
            with suppress(StorageError, OSError):  # The fault may be a full disk.
                record(Finished(CheckOutcome.MACHINE_FAULT, finished.message))
            raise finished
        # A host may have been allowed meanwhile, or a file changed before it was copied.
        present = await replace(subject, thread=self._records.threads.get(subject.thread.id)).fingerprint()
        return record(replace(finished, is_final=finished.is_final and present == fingerprint))

    def _record(
        self, subject: _Subject, fingerprint: str, began: str, clock: float, log: JobLog, finished: Finished
    ) -> CheckRun:
        if finished.problem:
            log.say(finished.problem)
        run = CheckRun(
            subject.thread.id,
            subject.purpose,
            subject.commit,
            fingerprint,
            finished.outcome,
            finished.is_final,
            began,
            seconds=round(trio.current_time() - clock, 1),
            log_file=self._records.checks.write_log(f"{log}\n"),
        )
        self._records.checks.add(run)
        return run

    async def _run(self, subject: _Subject, folder: ThreadFolder, log: JobLog) -> Finished:
        for path in (folder.home, folder.workspace, folder.history):
            path.mkdir()
        with trio.move_on_after(60 * CHECKOUT_MINUTES) as checkout:
            is_whole = await self._check_out(subject, folder, log)
        if checkout.cancelled_caught:
            raise GitFailed(f"The checkout for the check took over {CHECKOUT_MINUTES} minutes.")
        deadline = Deadline(subject.project.check_seconds, "checkSeconds")
        prepared = deadline.missed_by("check")
        with trio.move_on_at(deadline.at):
            prepared = await self._preparations.give(subject.thread, self._hosts(subject), subject.project, folder, log)
        finished = prepared
        if not prepared.problem:
            finished = await self._sandboxes.run(folder, self._script(subject, folder, deadline, log), log)
        if not finished.problem:
            return finished
        if denied := prepared.denied | finished.denied:  # The lines that named them may be far up in the log.
            hosts = some_of(list(dict.fromkeys(map(str, denied.values()))))
            log.say(f"It was denied {hosts}. `mosaic needs` lists the hosts that wait to be allowed.")
        # A check that is red for want of a host, a submodule or an LFS file says nothing lasting about its tree.
        return replace(finished, is_final=finished.is_final and is_whole and not denied)

    def _script(self, subject: _Subject, folder: ThreadFolder, deadline: Deadline, log: JobLog) -> Script:
        def hosts() -> list[str]:
            return [*project.sandbox.allow_hosts, *self._hosts(subject)]

        def on_denial(asked: HostPort, needed: HostPort) -> None:
            if not subject.is_shared:
                with suppress(StorageError, NotFound):
                    fix = record_denial(self._records, subject.thread, None, asked, needed)
                    log.say(f"The check was denied {asked}. `{fix}` lets it through.")

        project = subject.project
        lines = [Line(name, text) for name, text in (("set-up", project.setup), ("check", project.check)) if text]
        # A set-up may name a database after its thread, and must not find the agent's or another check's.
        environment = subject.environment | {"MOSAIC_THREAD": folder.path.name}
        return Script(lines, project.sandbox, environment, deadline, hosts, on_denial)

    async def _check_out(self, subject: _Subject, folder: ThreadFolder, log: JobLog) -> bool:
        """Returns whether the checkout has all of the commit."""
        source, patterns = subject.mirror.source, subject.project.copy
        shared = any(overlap(Path(source), each) for each in once_shared(self._root.path))
        has_git_lfs = shutil.which("git-lfs", path=subject.environment["PATH"]) is not None
        given = Circumstances(subject.thread.name, not shared, has_git_lfs, for_agent=False)
        lacking = [note async for note in check_out_afresh(subject.mirror, subject.commit, folder, given)]
        copies = patterns and is_local(source)
        uncopied = (
            await trio.to_thread.run_sync(copy_extras, Path(source), folder.workspace, patterns) if copies else []
        )
        for note in dict.fromkeys([*lacking, *uncopied]):
            log.say(note)
        return not lacking

    def _hosts(self, subject: _Subject) -> list[str]:
        """Those that the thread is allowed now. A check that holds other threads' code gains none while it runs."""
        hosts = self._records.threads.get(subject.thread.id).hosts
        return [host for host in hosts if host in subject.thread.hosts or not subject.is_shared]
