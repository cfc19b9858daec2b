"""Verbs on the supervisor itself, and on the caller's connection to it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import trio

from adapters.protocol.lines import Json
from launcher import __version__
from launcher.config.load import LiveSettings, Settings
from launcher.contract import views
from launcher.contract.params import AbsolutePath, Params, Word
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.onboarding.doctor import Doctor, examine_database
from launcher.records import Records
from launcher.records.threads import check_name
from launcher.rpc.access import Access, Who
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import Dispatcher, verb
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


class Configure(Params, frozen=True):
    project: str | None = None
    cwd: AbsolutePath | None = None
    read_only: bool = False


@dataclass(frozen=True)
class SupervisorVerbs:
    settings: LiveSettings
    records: Records
    scheduler: Scheduler
    lifetime: Lifetime
    doctor_for: Callable[[Settings], Doctor]
    dispatcher: Dispatcher

    @verb("supervisor.status", Access.READ)
    async def status(self, call: Call, params: Params) -> views.Supervisor:
        """Its pid, version, paths and config warnings, and how many tasks and descriptors it holds."""
        return status_view(self.settings.current)

    @verb("supervisor.reload", Access.WRITE)
    async def reload(self, call: Call, params: Reload) -> views.Supervisor:
        """Reads the config again, and lays `environment` over the one that keys and PATH come from. Runs that
        are up keep what they were started with."""
        self.settings.reload(params.environment)
        self.scheduler.reconsider(*self.records.threads.all())
        return status_view(self.settings.current)

    @verb("supervisor.doctor", Access.WRITE, waits=True)
    async def doctor(self, call: Call, params: Params) -> list[views.Check]:
        """Starts a sandbox, and checks the config, the harnesses and the keys."""
        if self.settings.problem:
            raise self.settings.problem
        database = await examine_database(self.records.root, self.records)
        return [*[check async for check in self.doctor_for(self.settings.current).examine()], database]

    @verb("supervisor.shutdown", Access.WRITE)
    async def shutdown(self, call: Call, params: Params) -> views.Shutdown:
        """Ends every run gracefully, and gives any answers that a full disk had no room for. Then the process exits."""
        try:
            await self.scheduler.shut_down()
        finally:
            self.lifetime.ending.set()
        return {**status_view(self.settings.current), "unwritten": self.records.database.unwritten_answers()}

    @verb("connection.configure", Access.READ)
    async def configure(self, call: Call, params: Configure) -> dict[str, str]:
        """Picks the connection's project, by name or as the one whose `repo` holds `cwd`. With `readOnly` it gives
        up writing, for good."""
        caller = call.caller
        if params.read_only:
            caller.who = Who.READER
        if params.cwd:
            caller.cwd = Path(params.cwd)
            caller.project = self.settings.current.config.project_at(params.cwd) or caller.project
        if params.project is not None:
            check_name("project", params.project)
            caller.project = params.project
        return {"project": caller.project}

    @verb("connection.tools", Access.ANYONE)
    async def tools(self, call: Call, params: Params) -> list[Json]:
        """The tools that this caller may use, described as MCP does. Each is the verb `tool.NAME`."""
        return [tool.description for tool in self.dispatcher.tools_of(call.caller)]
