"""Reminds a PM that has gone quiet while tasks are ready, and tells the person if that does not help."""

import math
from contextlib import suppress

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract.outcomes import Outcome
from launcher.contract.phrases import some_of
from launcher.contract.refusal import NotFound, StorageError
from launcher.contract.tasks import Task
from launcher.engine.roles import find_role
from launcher.engine.scheduler.limits import exhausted
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.needs import needs_of
from launcher.records import Records
from launcher.records.alerts import AlertKind
from launcher.records.landings import WAITS_FOR_A_PERSON, LandingState
from launcher.records.reminders import Reminded
from launcher.records.threads import Standing, Thread

_NAMED = 10
_BURST_SECONDS = 1
_STANDS_STILL = (LandingState.RETURNED, *WAITS_FOR_A_PERSON)
"""A landing that was returned moves only while its author works."""


class TaskReminders:
    def __init__(self, settings: LiveSettings, records: Records, scheduler: Scheduler) -> None:
        self._settings = settings
        self._records = records
        self._scheduler = scheduler
        self._quiet_since: dict[tuple[int, int], float] = {}
        """When each PM went quiet. The key has its id and its last turn's number, so any turn restarts the time."""

    async def run(self) -> None:
        with self._records.feed.watch() as watcher:
            while True:
                try:
                    due = self._look()
                except StorageError:  # The database cannot be used just now.
                    due = trio.current_time() + self._settings.current.config.remind_seconds
                await watcher.next_burst(_BURST_SECONDS, due)

    def _look(self) -> float:
        """Does what is due, and returns when to look again if nothing happens."""
        config, quiet, time = self._settings.current.config, {}, trio.current_time()
        threads = self._records.threads
        for pm in (thread for role in filter(self._can_launch, threads.roles()) for thread in threads.with_role(role)):
            self._forget_if_outdated(pm)
            turn = self._records.turns.last(pm)
            # Whoever interrupts a PM wants it to pause.
            if not turn or turn.outcome is Outcome.INTERRUPTED or not self._may_be_reminded(pm):
                continue
            if not self._is_team_working(pm) and (ready := self._ready(pm)):
                since = self._quiet_since.get((pm.id, turn.number), time)
                if time >= since + config.remind_seconds:
                    self._remind(pm, ready)
                else:
                    quiet[pm.id, turn.number] = since
        self._quiet_since = quiet
        return min(quiet.values(), default=math.inf) + config.remind_seconds

    def _can_launch(self, role: str) -> bool:
        with suppress(NotFound):  # The config no longer has the role.
            return "launch" in find_role(self._settings.current.config.roles, role).tools
        return False

    def _forget_if_outdated(self, pm: Thread) -> None:
        reminders = self._records.reminders
        if (reminded := reminders.of(pm)) and (
            reminders.last_progress(pm) > reminded.progress or (reminded.gave_up and not self._ready(pm))
        ):
            reminders.forget(pm)

    def _may_be_reminded(self, pm: Thread) -> bool:
        records, reminded = self._records, self._records.reminders.of(pm)
        return (
            pm.active
            and self._settings.current.config.reminders > 0
            and not (reminded and (reminded.gave_up or reminded.count is None))
            and not records.events.launches_are_revoked(pm.project)
            and not exhausted(records, pm)
            and not records.alerts.of(pm, AlertKind.LOOP)
            and not records.questions.open(pm.id)
        )

    def _is_team_working(self, pm: Thread) -> bool:
        team = {thread.id: thread for thread in (pm, *self._records.threads.owned_by(pm))}
        return any(map(self._is_working, team.values())) or any(
            landing.thread_id in team and landing.state not in _STANDS_STILL
            for landing in self._records.landings.open()
        )

    def _is_working(self, thread: Thread) -> bool:
        """A thread that waits for a slot or for its provider is `queued`, and so counts as working."""
        return self._scheduler.status(thread).state in ("starting", "queued", "busy") or bool(
            thread.active and self._records.messages.next_for(thread)
        )

    def _ready(self, pm: Thread) -> list[Task]:
        records = self._records
        if not (tasks := {task.ref: task for task in records.tasks.unblocked(pm.project)}):
            return []
        taken = {landing.task for landing in records.landings.open() if landing.project == pm.project}
        taken |= {
            thread.task
            for thread in records.threads.all(pm.project)
            if thread.task in tasks and self._holds(pm, thread)
        }
        return [task for ref, task in tasks.items() if ref not in taken]

    def _holds(self, pm: Thread, thread: Thread) -> bool:
        """Whether the next step on the thread's task is somebody else's than the PM's."""
        if pm.id not in (thread.id, thread.owner_id):
            return not thread.stopped
        landing = self._records.landings.last_of(thread.id)
        return (
            thread.standing is Standing.STOPPED_BY_HUMAN
            or bool(landing and landing.state is LandingState.FAILED)
            or any(need["kind"] != "stalled" for need in needs_of(self._records, self._settings.current.config, thread))
        )

    def _remind(self, pm: Thread, ready: list[Task]) -> None:
        records, limit = self._records, self._settings.current.config.reminders
        reminded = records.reminders.of(pm) or Reminded(0, records.reminders.last_progress(pm))
        count = reminded.count or 0
        refs = some_of([task.ref for task in ready], _NAMED)
        with records.transaction():
            if count < limit:
                records.reminders.put(pm, Reminded(count + 1, reminded.progress))
                advice = (
                    "If you were asked to work through the tasks, go on: launch a thread for each, or follow up the "
                    "thread that has it. If you were not, or if you cannot, only say why."
                )
                problem = f"Nothing of your team is running, and these tasks are ready: {refs}."
                records.messages.inform(pm, f"Reminder {count + 1} of {limit}. {problem} {advice}")
            else:
                records.reminders.put(pm, Reminded(count, reminded.progress, now()))
                problem = f"{pm.name} is still quiet after {count} reminder(s), and these tasks are ready: {refs}."
                advice = f"`mosaic log {pm.name}` has its answers. Send it a message, or stop it."
                records.messages.remark(pm, f"{problem} {advice}", Outcome.FAILED)
