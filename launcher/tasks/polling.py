"""Keeps each project's snapshot of its tracker. A poll counts whole or not at all."""

import logging
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import httpx
import trio

from launcher.config import settings as config
from launcher.config.secrets import Secret
from launcher.config.settings import LiveSettings
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import Code, Refusal
from launcher.gateway.outbound import http_client
from launcher.jobs.keys import Keys
from launcher.records.tasks import Tasks
from launcher.tasks.api import Connection, RateLimited, Tracker, TrackerFailed
from launcher.tasks.gitea import Gitea
from launcher.tasks.github import GitHub
from launcher.tasks.vikunja import Vikunja
from launcher.waiting import next_multiple

log = logging.getLogger(__name__)

POLL_SECONDS = 300
"""The longest that one poll may take."""

KINDS: dict[str, Callable[[Connection, str, str, str | None], Tracker]] = {
    "gitea": Gitea,
    "github": GitHub,
    "vikunja": Vikunja,
}


@dataclass
class _Standing:
    polling: trio.Lock = field(default_factory=trio.Lock)
    due: float = float("-inf")
    not_before: float = float("-inf")
    """What the tracker's rate limit asked for."""
    failure: Refusal | None = None
    times_limited: int = 0
    pages: dict[httpx.URL, httpx.Response] = field(default_factory=dict)


class Trackers:
    def __init__(self, settings: LiveSettings, tasks: Tasks, keys: Keys) -> None:
        self._keys = keys
        self._settings = settings
        self._tasks = tasks
        self._standings: defaultdict[str, _Standing] = defaultdict(_Standing)

    def of(self, project: str) -> config.Tracker | None:
        return self._settings.current.config.project(project).tracker

    def failure(self, project: str) -> str | None:
        """Why the snapshot may be out of date."""
        failure = self._standings[project].failure
        return failure.message if failure and self.of(project) else None

    async def poll_forever(self) -> None:
        async def poll(project: str) -> None:
            with suppress(Refusal):
                await self.sync(project)

        async with trio.open_nursery() as nursery:
            while True:
                for project in filter(self.of, self._settings.current.config.projects):
                    standing = self._standings[project]
                    if standing.due <= trio.current_time() and not standing.polling.locked():
                        nursery.start_soon(poll, project)
                await trio.sleep_until(next_multiple(1))

    async def sync(self, project: str) -> None:
        if (tracker := self.of(project)) is None:
            advice = f"Set projects.{project}.tracker in {self._settings.current.path}."
            raise Refusal(Code.NOT_FOUND, f"The project {project} has no tracker. {advice}")
        standing = self._standings[project]
        async with standing.polling:
            if standing.failure and trio.current_time() < standing.not_before:
                raise standing.failure.with_traceback(None)
            try:
                await self._poll(project, tracker, standing)
                standing.failure, standing.times_limited = None, 0
            except Exception as error:
                failure = as_refusal(error)
                if not standing.failure or standing.failure.message != failure.message:
                    log.warning("Project %s: %s", project, failure)
                standing.failure = failure
                if isinstance(failure, RateLimited):
                    standing.not_before = trio.current_time() + failure.seconds
                    standing.times_limited += 1
                raise failure from None
            finally:
                standing.due = max(standing.not_before, trio.current_time() + tracker.poll_seconds)

    async def _poll(self, project: str, configured: config.Tracker, standing: _Standing) -> None:
        environment, url = self._settings.current.environment, configured.address
        origin = f"{configured.kind} {url} {configured.repo}"
        token = await self._keys.read(
            Secret(f"The tracker of {project}", configured.token_env, configured.token_command)
        )
        known = [task for task in self._tasks.all(project) if task.origin == origin]
        with trio.move_on_after(POLL_SECONDS):
            async with http_client(environment, timeout=30) as client:
                connection = Connection(client, standing.pages, standing.times_limited)
                snapshot = await KINDS[configured.kind](connection, url, str(configured.repo), token).snapshot(known)
            return self._tasks.take_snapshot(project, origin, snapshot)
        raise TrackerFailed(f"took over {POLL_SECONDS} s")
