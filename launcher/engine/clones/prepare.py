"""A project's `prepare`: run once for each state of its files, and copied into each new clone and each check.

It runs in a sandbox that holds the named files and nothing else of any thread's. Its key covers all that the sandbox
is given, so whoever gets a result would have made the same one.
"""

import hashlib
import os
import stat
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from weakref import WeakValueDictionary

import trio

from launcher.config.hosts import HostPort
from launcher.config.load import LiveSettings
from launcher.config.settings import Prepare, Project
from launcher.contract.checks import CheckOutcome
from launcher.contract.phrases import some_of
from launcher.contract.refusal import Refusal, StorageFailed
from launcher.engine.clones.prepared_store import PreparedStore
from launcher.engine.jobs import Job, Jobs
from launcher.engine.runs.job_log import JobLog
from launcher.engine.runs.one_shot import Deadline, Finished, FreshSandboxes, Line, Script
from launcher.engine.runs.plan.environment import check_environment
from launcher.git.clone import prepared_copy
from launcher.git.clone.named_files import NamedFile, digest_of, lay_out, read_named
from launcher.system.disk import check_free_space
from launcher.system.paths import DataRoot, ThreadFolder


@dataclass(frozen=True)
class _Inputs:
    """All that the sandbox is given."""

    prepare: Prepare
    project: Project
    files: list[NamedFile]
    hosts: list[str]
    environment: dict[str, str]

    def key(self) -> str:
        given = (self.prepare.run, digest_of(self.files), self.project.sandbox, self.hosts)
        # Upgrading a program in place replaces its file, which changes the time of its folder on PATH.
        programs = [_changed_at(folder) for folder in self.environment["PATH"].split(os.pathsep)]
        return hashlib.sha256(ascii((given, sorted(self.environment.items()), programs)).encode()).hexdigest()


class Preparations:
    def __init__(self, root: DataRoot, settings: LiveSettings, sandboxes: FreshSandboxes, jobs: Jobs) -> None:
        self.store = PreparedStore(root, jobs)
        self._root = root
        self._settings = settings
        self._sandboxes = sandboxes
        self._jobs = jobs
        self._logs: WeakValueDictionary[Hashable, JobLog] = WeakValueDictionary()

    async def give(
        self, name: str, project: Project, allowed: Iterable[str], folder: ThreadFolder, log: JobLog
    ) -> Finished:
        """Give `folder`, which is a thread's or a check's, a copy of the result for the files in its workspace.

        `allowed` are the hosts beyond those of the project, which has this `name`. A fault of the machine is raised.
        The caller sets the deadline, and records the hosts that were denied.
        """
        if not project.prepare:
            return Finished()
        with self._sandboxes.scratch("copy") as scratch:
            staging = scratch.path
            await trio.to_thread.run_sync(prepared_copy.take_back, folder, staging)
            try:
                files = await trio.to_thread.run_sync(read_named, folder.workspace, project.prepare.files)
            except Refusal as refusal:
                return Finished(CheckOutcome.SETUP_FAILED, refusal.message)
            hosts = sorted({*project.sandbox.allow_hosts, *allowed})
            environment = check_environment(project.sandbox, self._settings.current.environment)
            inputs = _Inputs(project.prepare, project, files, hosts, environment)
            with self.store.held(name, await trio.to_thread.run_sync(inputs.key)) as result:
                if result.path.exists():
                    log.say(f"Copying what {_line(inputs)} made earlier from the same files.")
                    finished = Finished()
                else:
                    finished = await self._make_or_join(inputs, result, log)
                if finished.problem:
                    return finished
                check_free_space(self._root.path, self._settings.current.config.min_free_mib, "set-up")
                await prepared_copy.copy(result, staging)
            left_out = await trio.to_thread.run_sync(prepared_copy.move_in, staging, folder)
        given = {f"{folder.workspace.name}/{file.name}" for file in files}
        if names := [repr(path.partition("/")[2]) for path in left_out if path not in given]:
            log.say(
                f"Of what it made, these stay out, because they would replace a file or git's own: {some_of(names)}."
            )
        return finished

    async def _make_or_join(self, inputs: _Inputs, result: ThreadFolder, log: JobLog) -> Finished:
        key = ("prepare", result.path)
        seconds = max(self._settings.current.config.turn_seconds, inputs.project.check_seconds)
        deadline = Deadline(seconds, "turnSeconds and checkSeconds")
        shared = self._logs.setdefault(key, JobLog())
        job = Job(key, 2 * seconds, StorageFailed("Storing what `prepare` left took too long."))
        with shared.shown_to(lambda text: log(text.encode())):
            return await self._jobs.run(job, partial(self._make, inputs, result, deadline, shared))

    async def _make(self, inputs: _Inputs, result: ThreadFolder, deadline: Deadline, log: JobLog) -> Finished:
        if result.path.exists():  # A job that was cancelled an instant ago had got that far.
            return Finished()
        check_free_space(self._root.path, self._settings.current.config.min_free_mib, "set-up")
        log.clear()
        log.say(f"Running {_line(inputs)}, once for all threads and checks that have the same files.")

        def say_denied(asked: HostPort, needed: HostPort) -> None:
            log.say(f"The preparation was denied {asked}. It needs {needed} in the project's allowHosts.")

        # The hosts are part of the key, so one that is allowed meanwhile counts only for the next try.
        sandbox, hosts = inputs.project.sandbox, lambda: inputs.hosts
        script = Script([_line(inputs)], sandbox, inputs.environment, deadline, hosts, say_denied)
        with self._sandboxes.scratch("prepare") as folder:
            for path in (folder.home, folder.workspace):
                path.mkdir()
            await trio.to_thread.run_sync(lay_out, inputs.files, folder.workspace)
            finished = await self._sandboxes.run(folder, script, log)
            if not finished.problem:
                await prepared_copy.seal(folder)
                await self.store.keep(folder, result)
        if finished.outcome is not CheckOutcome.FAILED:
            return finished
        may_lack_a_file = finished.is_final and not finished.denied
        problem = f"{finished.problem}{_about_files(inputs.files) if may_lack_a_file else ''}"
        return Finished(CheckOutcome.SETUP_FAILED, problem, denied=finished.denied)


def _line(inputs: _Inputs) -> Line:
    return Line("preparation", inputs.prepare.run)


def _about_files(files: list[NamedFile]) -> str:
    names = [f"{file.name!r} (a symlink)" if file.mode == stat.S_IFLNK else repr(file.name) for file in files]
    seen = f"only {some_of(names)}" if files else "no file of the repository"
    return f" It saw {seen}. If it needs more, name that in `prepare.files`, or move the line to `setup`."


def _changed_at(folder: str) -> int | None:
    with suppress(OSError):
        return os.stat(folder).st_mtime_ns
    return None
