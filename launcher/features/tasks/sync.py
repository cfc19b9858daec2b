"""Keeps each project's snapshot of its tracker. A poll counts whole or not at all."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import trio

from launcher.config import settings as config
from launcher.config.load import LiveSettings
from launcher.config.unknown_keys import Part
from launcher.contract.failures import as_refusal, result_or_refusal
from launcher.contract.phrases import some_of
from launcher.contract.refusal import NotFound, Refusal
from launcher.engine.keys import Keys
from launcher.features.tasks.changes import TaskChanges
from launcher.features.threads.create import Note
from launcher.forges.drivers import DRIVERS, origin_of
from launcher.forges.http import Connection, ForgeFailed, RateLimited, token_of
from launcher.forges.remembered import Remembered
from launcher.gateway.egress.outbound import http_client
from launcher.records.tasks import Tasks
from launcher.system.waiting import next_multiple

log = logging.getLogger(__name__)

POLL_SECONDS = 300
"""The longest that one poll may take."""


@dataclass
class _PollState:
    polling: trio.Lock = field(default_factory=trio.Lock)
    due: float = float("-inf")
    not_before: float = float("-inf")
    """The time until which the tracker's rate limit forbids a poll."""
    failure: Refusal | None = None
    remembered: Remembered = field(default_factory=Remembered)
    configured: config.Tracker | None = None
    """The settings under which that was learned."""


class Trackers:
    def __init__(self, settings: LiveSettings, tasks: Tasks, keys: Keys, changes: TaskChanges) -> None:
        self._changes = changes
        self._keys = keys
        self._settings = settings
        self._tasks = tasks
        self._states: defaultdict[str, _PollState] = defaultdict(_PollState)

    def of(self, project: str) -> config.Tracker | None:
        return self._settings.current.config.project(project).tracker

    def failure(self, project: str) -> str | None:
        """Why the snapshot may be out of date."""
        failure = self._states[project].failure
        return failure.message if failure and self.of(project) else None

    def notes(self, project: str) -> Iterator[str]:
        """What a person should know when they read the project's tasks."""
        if failure := self.failure(project):
            yield failure
        untrusted = self._tasks.untrusted(project) if self.of(project) else None
        if untrusted and untrusted.left_out:
            trust = f"projects.{project}.tracker.trust"
            why = f"nobody with write access opened or labelled them. Give one a label, or name its author in {trust}"
            if untrusted.in_doubt:
                why = f"the token cannot tell whether {some_of(untrusted.in_doubt)} may write. Name people in {trust}"
            yield f"{untrusted.left_out} issue(s) were left out, because {why}."
        if untrusted and untrusted.edited:
            yield (
                f"{some_of(untrusted.edited)} changed after being labelled, and the task keeps the earlier text. "
                "To take the new text, read it and give the issue a label again."
            )

    def forget_permissions(self, project: str) -> None:
        self._states[project].remembered.forget_answers()

    async def poll_forever(self) -> None:
        """A poll that fails is logged, and is kept for whoever reads the tasks."""
        async with trio.open_nursery() as nursery:
            while True:
                for project in filter(self.of, self._settings.current.config.projects):
                    state = self._states[project]
                    if state.due <= trio.current_time() and not state.polling.locked():
                        nursery.start_soon(result_or_refusal, self.sync, project)
                await trio.sleep_until(next_multiple(1))

    async def sync_or_note(self, project: str, note: Note) -> None:
        """For whoever can go on with the tasks as the last whole poll has left them."""
        await result_or_refusal(self.sync, project)
        for text in self.notes(project):
            await note(text)

    async def sync(self, project: str) -> None:
        if (tracker := self.of(project)) is None:
            advice = f"Set projects.{project}.tracker in {self._settings.current.path}."
            raise NotFound(f"The project {project} has no tracker. {advice}")
        state = self._states[project]
        async with state.polling:
            if state.failure and trio.current_time() < state.not_before:
                raise state.failure.with_traceback(None)
            try:
                await self._poll(project, tracker, state)
                state.failure, state.remembered.times_limited = None, 0
            except Exception as error:
                failure = as_refusal(error)
                if not state.failure or state.failure.message != failure.message:
                    log.warning("Project %s: %s", project, failure)
                state.failure = failure
                if isinstance(failure, RateLimited):
                    state.not_before = trio.current_time() + failure.seconds
                    state.remembered.times_limited += 1
                raise failure from None
            finally:
                state.due = max(state.not_before, trio.current_time() + tracker.poll_seconds)

    async def _poll(self, project: str, configured: config.Tracker, state: _PollState) -> None:
        self._settings.check_clear(project, Part.TRACKER)
        if configured != state.configured:
            state.configured, state.remembered = configured, Remembered()
        environment = self._settings.current.environment
        origin = origin_of(configured)
        token = await self._keys.read(token_of(project, configured))
        known = [task for task in self._tasks.with_left_out(project) if task.origin == origin]
        with trio.move_on_after(POLL_SECONDS):
            async with http_client(environment, timeout=30) as client:
                connection = Connection(client, state.remembered)
                snapshot = await DRIVERS[configured.kind].tracker(connection, configured, token).snapshot(known)
            return await self._changes.stop_work(project, self._tasks.take_snapshot(project, origin, snapshot))
        raise ForgeFailed(f"took over {POLL_SECONDS} s")
