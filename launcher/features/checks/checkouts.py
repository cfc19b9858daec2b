"""Runs a line on a fresh checkout of one commit. Nothing of an agent's folder or home is in it."""

import hashlib
import shutil
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import trio

from launcher.config.hosts import HostPort
from launcher.config.load import LiveSettings
from launcher.config.settings import Project
from launcher.config.shared_folders import once_shared
from launcher.config.unknown_keys import Part
from launcher.contract.phrases import some_of
from launcher.contract.refusal import GitFailed, InvalidRequest, NotFound, StorageError
from launcher.engine.clones.prepare import Preparations
from launcher.engine.runs.egress import about_denials, record_denial
from launcher.engine.runs.job_log import JobLog
from launcher.engine.runs.one_shot import Deadline, Finished, FreshSandboxes, Line, Script
from launcher.engine.runs.plan.environment import check_environment
from launcher.git.changes import tree_of
from launcher.git.clone.create import present_source
from launcher.git.clone.extras import copy_extras, digest_of_extras
from launcher.git.clone.fresh_checkout import check_out_afresh
from launcher.git.clone.populate import Circumstances
from launcher.git.clone.source_checkout import Checkout
from launcher.git.git import Git, is_local
from launcher.git.mirror.mirror import Mirror
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.system.disk import check_free_space
from launcher.system.paths import DataRoot, ThreadFolder
from sandbox.plan import overlap

_AS_IN_CI = {"CI": "true"}
"""Without it, test runners watch for changes and never end, and some let a stray `test.only` pass."""
CHECKOUT_MINUTES = 60

Lane = Literal["check", "evidence", "mutant"]
"""Each lane has places of its own, so that no evidence holds up a check, and no mutant holds up evidence."""


@dataclass(frozen=True)
class Subject:
    """A commit to run something on, with the settings as they were when that was asked for."""

    project_name: str
    project: Project
    environment: dict[str, str]
    thread: Thread | None
    """Whose mirror has the commit, and whose hosts it may reach. None for the project's own repository."""
    mirror: Mirror
    commit: str
    tree: str
    is_the_threads: bool = False
    """Only then does a denied host become the thread's wish, and does a host that is allowed meanwhile count."""
    merge_of: str | None = None
    """The thread's own commit, if this one is its merge with the branch."""

    async def at(self, commit: str) -> "Subject":
        """Another commit of the same mirror, with the same settings."""
        return replace(self, commit=commit, tree=await tree_of(self.mirror.git, commit))

    async def fingerprint(self, line: str | None, files: Sequence[tuple[str, bytes]] = ()) -> str:
        """A hash of all that the line's result is taken to depend on."""
        project, source = self.project, self.mirror.source
        patterns = project.copy if is_local(source) else []
        copied = await trio.to_thread.run_sync(digest_of_extras, Path(source), patterns)
        given = [(path, hashlib.sha256(content).hexdigest()) for path, content in files]
        lines = (project.prepare, project.setup, line, project.copy, copied, *given)
        sandbox = (project.sandbox, sorted(self.environment.items()), sorted(self.thread.hosts if self.thread else ()))
        return hashlib.sha256(ascii((self.project_name, self.tree, lines, sandbox)).encode()).hexdigest()


class Checkouts:
    def __init__(
        self,
        root: DataRoot,
        settings: LiveSettings,
        records: Records,
        sandboxes: FreshSandboxes,
        preparations: Preparations,
    ) -> None:
        self._root = root
        self._settings = settings
        self._records = records
        self._sandboxes = sandboxes
        self._preparations = preparations
        self._places = {lane: trio.CapacityLimiter(1) for lane in ("check", "evidence", "mutant")}

    async def subject(self, thread: Thread, name: str) -> Subject:
        """Any commit in the thread's mirror. This takes no lock on the mirror, so a ref has to keep the commit."""
        thread = self._records.threads.get(thread.id)
        if thread.source is None or not thread.private:
            raise InvalidRequest(f"{thread.name} has no clone. It works in a plain folder.")
        git = Git(thread.folder.mirror, self._settings.current.environment)
        mirror = Mirror(git, present_source(thread.source, thread.folder.mirror))
        if not (commit := await mirror.git.commit(name)):
            raise NotFound(f"{thread.name} has no commit {name[:80]}.")
        return await self._subject(thread.project, thread, mirror, commit)

    async def subject_of_branch(self, name: str) -> Subject:
        """The project's branch, or else the one that its repository is on."""
        project = self._settings.current.config.project(name)
        if not project.repo or not project.repo.is_dir():
            advice = "Run `mosaic init` in the repository, or name a thread whose branch to check."
            raise NotFound(f"The project {name} has no repository on this machine. {advice}")
        checkout = await Checkout.read(Git(project.repo, self._settings.current.environment))
        if not (
            commit := await checkout.git.commit(f"refs/heads/{project.land.branch}" if project.land.branch else "HEAD")
        ):
            raise NotFound(f"{project.repo} has no commit on {project.land.branch or 'its branch'}. Commit first.")
        return await self._subject(name, None, Mirror(checkout.git.at(checkout.common_dir), str(project.repo)), commit)

    async def _subject(self, name: str, thread: Thread | None, mirror: Mirror, commit: str) -> Subject:
        self._settings.check_clear(name, Part.SANDBOX)
        settings = self._settings.current
        project = settings.config.project(name)
        variables = _AS_IN_CI | check_environment(project.sandbox, settings.environment)
        return Subject(name, project, variables, thread, mirror, commit, await tree_of(mirror.git, commit))

    @asynccontextmanager
    async def place(self, lane: Lane, log: JobLog) -> AsyncIterator[ThreadFolder]:
        """An empty folder. The place stays taken until that is gone, so `maxChecks` also bounds the room in use."""
        places = self._places[lane]
        places.total_tokens = 1 if lane == "mutant" else self._settings.current.config.max_checks
        if places.available_tokens <= 0:
            log.say("Waiting for other checks to end (maxChecks).")
        await places.acquire_on_behalf_of(holder := object())
        with self._sandboxes.scratch(lane, partial(places.release_on_behalf_of, holder)) as folder:
            check_free_space(self._root.path, self._settings.current.config.min_free_mib, "check")
            yield folder

    async def run(
        self,
        subject: Subject,
        folder: ThreadFolder,
        line: Line,
        log: JobLog,
        seconds: float | None = None,
        hand_back: Sequence[str] = (),
    ) -> Finished:
        """`seconds` is a deadline short of `checkSeconds`, for what follows `prepare`."""
        for path in (folder.home, folder.workspace, folder.history):
            path.mkdir()
        with trio.move_on_after(60 * CHECKOUT_MINUTES) as checkout:
            is_whole = await self._check_out(subject, folder, log)
        if checkout.cancelled_caught:
            raise GitFailed(f"The checkout for the {line.name} took over {CHECKOUT_MINUTES} minutes.")
        deadline = Deadline(subject.project.check_seconds, "checkSeconds")
        prepared = deadline.missed_by(line.name)
        with trio.move_on_at(deadline.at):
            prepared = await self._preparations.give(
                subject.project_name, subject.project, self._hosts(subject), folder, log
            )
        for asked, needed in prepared.denied.items():
            self._make_wish(subject, asked, needed)
        finished = prepared
        if not prepared.problem:
            if seconds and trio.current_time() + seconds < deadline.at:
                deadline = Deadline(round(seconds, 1), "far longer than is usual")
            script = replace(self._script(subject, folder, line, deadline, log), hand_back=hand_back)
            finished = await self._sandboxes.run(folder, script, log)
        if not finished.problem:
            return finished
        if denied := prepared.denied | finished.denied:  # The lines that named them may be far up in the log.
            hosts = some_of(list(dict.fromkeys(map(str, denied.values()))))
            as_a_need = f"It was denied {hosts}. `mosaic needs` lists the hosts that wait to be allowed."
            log.say(as_a_need if subject.is_the_threads else about_denials(denied))
        # A run that is red for want of a host, a submodule or an LFS file says nothing lasting about its tree.
        return replace(finished, is_final=finished.is_final and is_whole and not denied)

    def _script(self, subject: Subject, folder: ThreadFolder, line: Line, deadline: Deadline, log: JobLog) -> Script:
        def hosts() -> list[str]:
            return [*project.sandbox.allow_hosts, *self._hosts(subject)]

        def on_denial(asked: HostPort, needed: HostPort) -> None:
            if fix := self._make_wish(subject, asked, needed):
                log.say(f"The {line.name} was denied {asked}. `{fix}` lets it through.")

        project = subject.project
        lines = [Line("set-up", project.setup), line] if project.setup else [line]
        # A set-up may name a database after its thread, and must not find the agent's or another check's.
        environment = subject.environment | {"MOSAIC_THREAD": folder.path.name}
        return Script(lines, project.sandbox, environment, deadline, hosts, on_denial)

    def _make_wish(self, subject: Subject, asked: HostPort, needed: HostPort) -> str | None:
        """Returns the command that would allow the host."""
        if subject.thread and subject.is_the_threads:
            with suppress(StorageError, NotFound):
                return record_denial(self._records, subject.thread, None, asked, needed)
        return None

    async def _check_out(self, subject: Subject, folder: ThreadFolder, log: JobLog) -> bool:
        """Returns whether the checkout has all of the commit."""
        source, patterns = subject.mirror.source, subject.project.copy
        shared = any(overlap(Path(source), each) for each in once_shared(self._root.path))
        has_git_lfs = shutil.which("git-lfs", path=subject.environment["PATH"]) is not None
        name = subject.thread.name if subject.thread else "check"
        given = Circumstances(name, not shared, has_git_lfs, for_agent=False)
        lacking = [note async for note in check_out_afresh(subject.mirror, subject.commit, folder, given)]
        copies = patterns and is_local(source)
        uncopied = (
            await trio.to_thread.run_sync(copy_extras, Path(source), folder.workspace, patterns) if copies else []
        )
        for note in dict.fromkeys([*lacking, *uncopied]):
            log.say(note)
        return not lacking

    def _hosts(self, subject: Subject) -> list[str]:
        """Those that the thread is allowed now. A run that may hold other threads' code gains none meanwhile."""
        if not subject.thread:
            return []
        hosts = self._records.threads.get(subject.thread.id).hosts
        return [host for host in hosts if host in subject.thread.hosts or subject.is_the_threads]
