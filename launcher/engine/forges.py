"""The way to each project's forge, by its API and by git. After an outage it leaves the forge alone for a while."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import trio

from launcher.config import settings as config
from launcher.config.load import LiveSettings
from launcher.config.unknown_keys import Part
from launcher.contract.refusal import Code, GitFailed, KeyMissing, NotFound, Temporary, TrackerFailed
from launcher.engine.keys import Keys
from launcher.forges.drivers import DRIVERS, forge_of, git_site
from launcher.forges.http import Connection, ForgeFailed, Outage, RateLimited, token_of
from launcher.forges.pull_requests import PullRequests
from launcher.forges.remembered import Remembered
from launcher.gateway.egress.outbound import http_client
from launcher.git.clone.create import Beginning, began_on
from launcher.git.commits import commit_names
from launcher.git.forge_remote import Remote, forge_remote, is_an_outage
from launcher.git.git import Git, GitExited
from launcher.git.mirror.mirror import Mirror
from launcher.records import Records
from launcher.records.landings import LandingState
from launcher.records.threads import Thread
from launcher.system.clock import backoff


class ForgeDown(GitFailed, Temporary):
    """It is a `GitFailed` for those who can do with a mirror as it is."""

    code = Code.TRACKER_FAILED

    def __init__(self, problem: str, seconds: float) -> None:
        super().__init__(f"The forge {problem}. Try again later. What is queued goes on by itself.")
        self.problem = problem
        self.seconds = seconds


@dataclass
class _Standing:
    remembered: Remembered = field(default_factory=Remembered)
    outages: int = 0
    """How many tries in a row have met one."""
    problem: str = ""
    not_before: float = float("-inf")
    token_until: float = float("-inf")
    """A token's command runs once for each round of polls."""


class Forges:
    def __init__(self, settings: LiveSettings, records: Records, keys: Keys) -> None:
        self._settings = settings
        self._records = records
        self._keys = keys
        self._standings = defaultdict[str, _Standing](_Standing)
        """By the forge's settings, so that projects with one token and one repository share their allowance."""

    def site(self, project: str) -> config.Site:
        for part in (Part.TRACKER, Part.LAND):  # These say where the commits go.
            self._settings.check_clear(project, part)
        settings = self._settings.current
        if not (site := forge_of(settings.config.project(project))):
            kinds = " or ".join(kind for kind, driver in DRIVERS.items() if driver.pull_requests)
            advice = f"Run `mosaic init`, or set projects.{project}.forge in {settings.path}."
            raise NotFound(f"A pull request needs a forge or a tracker of the kind {kinds}. {advice}")
        return site

    def takes_the_work_of(self, thread: Thread) -> bool:
        """Whether it lands by a pull request. One that has gone that way keeps to it, unless that was withdrawn."""
        last = self._records.landings.last_of(thread.id)
        if last and (last.is_open or (last.via_forge and last.state is not LandingState.WITHDRAWN)):
            return last.via_forge
        return self._takes_all_work_of(thread.project)

    def may_be_polled_at(self, project: str) -> float:
        standing, driver = self._standing(project), DRIVERS[self.site(project).kind]
        if driver.has_hourly_limit:
            return max(standing.not_before, standing.remembered.allowance.allows_more_at())
        return standing.not_before

    @asynccontextmanager
    async def connect(self, project: str) -> AsyncIterator[PullRequests]:
        site, token = self.site(project), await self._token(project)
        connect = DRIVERS[site.kind].pull_requests
        assert connect
        with self._minding_outages(project, token):
            async with http_client(self._settings.current.environment, timeout=30) as client:
                yield connect(Connection(client, self._standing(project).remembered), site, token)

    @asynccontextmanager
    async def remote(self, project: str, mirror: Mirror) -> AsyncIterator[Remote]:
        site, token = self.site(project), await self._token(project)
        with self._minding_outages(project, token):
            yield await forge_remote(mirror.git, mirror.source, str(site.repo), git_site(site), token)

    async def refresh(self, thread: Thread, mirror: Mirror) -> None:
        """Bring in the source's branches, and the forge's in place of the one that a pull request would go to."""
        branch = None
        if self.takes_the_work_of(thread):
            last = self._records.landings.last_of(thread.id)
            branch = last.branch if last and last.via_forge else self._configured_branch(thread.project)
            branch = await self._fetch(thread.project, mirror, branch or await began_on(mirror.git))
        await mirror.refresh(without=branch)

    async def catch_up(self, project: str, task: str | None, source: str, beginning: Beginning, git: Git) -> None:
        """The same for a new mirror. A task also begins there if it follows one that was merged on the forge."""
        if not (self._takes_all_work_of(project) or await self._lacks_earlier_work(project, task, git)):
            return
        ref = beginning.ref if beginning.ref and await git.commit(f"refs/heads/{beginning.ref}") else None
        branch = self._configured_branch(project) or next(iter(beginning.team_branches), ref) or await began_on(git)
        await self._fetch(project, Mirror(git, source), branch if branch and branch.isprintable() else None)

    async def _lacks_earlier_work(self, project: str, ref: str | None, git: Git) -> bool:
        task = self._records.tasks.find(project, ref) if ref else None
        landings = (
            each for ref in (task.after if task else ()) for each in self._records.landings.of_task(project, ref)
        )
        for landing in (each for each in landings if each.via_forge and each.has_landed and not each.reverted):
            is_known = await commit_names(git, [landing.last_commit], [], "--no-walk")
            if not is_known or await commit_names(git, [landing.last_commit], [f"refs/heads/{landing.branch}"]):
                return True
        return False

    async def _fetch(self, project: str, mirror: Mirror, branch: str | None) -> str | None:
        """Returns the branch if the forge has it."""
        if not branch:
            return None
        async with self.remote(project, mirror) as remote:
            return branch if await remote.fetch(mirror.git, f"refs/heads/{branch}", f"refs/heads/{branch}") else None

    def _takes_all_work_of(self, project: str) -> bool:
        return self._settings.current.config.project(project).land.via == "pull-request"

    def _configured_branch(self, project: str) -> str | None:
        return self._settings.current.config.project(project).land.branch

    def _standing(self, project: str) -> _Standing:
        return self._standings[repr(self.site(project))]

    async def _token(self, project: str) -> str:
        site, standing = self.site(project), self._standing(project)
        secret = token_of(project, site)
        if secret.command and trio.current_time() < standing.token_until and (token := self._keys.latest(secret)):
            return token
        if token := await self._keys.read(secret):
            standing.token_until = trio.current_time() + site.poll_seconds
            return token
        key = f"projects.{project}.{'tracker' if isinstance(site, config.Tracker) else 'forge'}.tokenEnv"
        raise KeyMissing(f"A pull request needs a token. Set {key} in {self._settings.current.path}.")

    @contextmanager
    def _minding_outages(self, project: str, token: str) -> Iterator[None]:
        standing = self._standing(project)
        if (seconds := standing.not_before - trio.current_time()) > 0:
            raise ForgeDown(standing.problem, seconds)
        try:
            yield
        except (ForgeFailed, GitExited) as failure:
            problem = failure.problem if isinstance(failure, ForgeFailed) else f"could not be reached: {failure}"
            problem = problem.replace(token, "[token]")
            if isinstance(failure, GitExited) and not is_an_outage(failure):
                raise
            if not isinstance(failure, Outage | GitExited):
                raise TrackerFailed(f"The forge {problem}.") from None
            standing.outages += 1
            standing.remembered.times_limited += isinstance(failure, RateLimited)
            seconds = failure.seconds if isinstance(failure, RateLimited) else backoff(standing.outages)
            standing.problem, standing.not_before = problem, trio.current_time() + seconds
            raise ForgeDown(problem, seconds) from None
        standing.outages = standing.remembered.times_limited = 0
