"""Verbs on the supervisor itself."""

import os
from collections.abc import Callable

import trio

from launcher import __version__
from launcher.config.load import LiveSettings, Settings
from launcher.contract import views
from launcher.contract.params import Params, Word
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.onboarding.doctor import Doctor, examine_database
from launcher.records import Records
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb
from launcher.rpc.lifetime import Lifetime
from launcher.system import reinstall


class Reload(Params, frozen=True):
    environment: dict[Word, Word]


def status_view(settings: Settings) -> views.Supervisor:
    return {
        "pid": os.getpid(),
        "version": __version__,
        "config": str(settings.path),
        "dataRoot": str(settings.root),
        "warnings": settings.warnings,
        "maxRunning": settings.config.max_running,
        "tasks": _tasks_under(trio.lowlevel.current_root_task()),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "replaced": reinstall.were_replaced(),
    }


def _tasks_under(task: trio.lowlevel.Task | None) -> int:
    nurseries = task.child_nurseries if task else []
    return 1 + sum(_tasks_under(child) for nursery in nurseries for child in nursery.child_tasks)


class SupervisorVerbs:
    def __init__(
        self,
        settings: LiveSettings,
        records: Records,
        scheduler: Scheduler,
        lifetime: Lifetime,
        doctor: Callable[[Settings], Doctor],
    ) -> None:
        self._records = records
        self._scheduler = scheduler
        self._doctor = doctor
        self._settings = settings
        self._lifetime = lifetime

    @verb("supervisor.status", Access.READ)
    async def status(self, call: Call, params: Params) -> views.Supervisor:
        """Its pid, version, paths and config warnings, and how many tasks and descriptors it holds."""
        return status_view(self._settings.current)

    @verb("supervisor.reload", Access.WRITE)
    async def reload(self, call: Call, params: Reload) -> views.Supervisor:
        """Reads the config again, and lays `environment` over the one that keys and PATH come from. Runs that
        are up keep what they were started with."""
        self._settings.reload(params.environment)
        self._scheduler.reconsider(*self._records.threads.all())
        return status_view(self._settings.current)

    @verb("supervisor.doctor", Access.WRITE, waits=True)
    async def doctor(self, call: Call, params: Params) -> list[views.Check]:
        """Starts a sandbox, and checks the config, the harnesses and the keys."""
        if self._settings.problem:
            raise self._settings.problem
        database = await examine_database(self._records.root, self._records)
        return [*[check async for check in self._doctor(self._settings.current).examine()], database]

    @verb("supervisor.shutdown", Access.WRITE)
    async def shutdown(self, call: Call, params: Params) -> views.Shutdown:
        """Ends every run gracefully, and gives any answers that a full disk had no room for. Then the process exits."""
        try:
            await self._scheduler.shut_down()
        finally:
            self._lifetime.ending.set()
        return {**status_view(self._settings.current), "unwritten": self._records.database.unwritten_answers()}
