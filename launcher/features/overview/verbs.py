"""Verbs that show the whole: what there is, what waits for a person, and a project's report."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.params import Params
from launcher.contract.refusal import InvalidRequest
from launcher.contract.report import Report
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.roles import role_names
from launcher.engine.views.needs import all_needs
from launcher.features.overview.report import Reports
from launcher.features.threads.verbs.threads import Listing
from launcher.records import Records
from launcher.rpc.access import DEFAULT_PROJECT, Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb
from launcher.system.clock import time_text, wall_time

DEFAULT_SECONDS = 24 * 3600


class Since(Params, frozen=True):
    since: Annotated[datetime, Meta(tz=True)] | None = None


@dataclass(frozen=True)
class OverviewVerbs:
    settings: LiveSettings
    records: Records
    reports: Reports
    take_backs: TakeBacks

    @verb("overview", Access.READ)
    async def overview(self, call: Call, params: Params) -> views.Overview:
        """The projects, harnesses and roles, how much waits for a person, and the event log's cursor."""
        config, records = self.settings.current.config, self.records
        names = dict.fromkeys([*config.projects, *records.threads.projects(), *records.tasks.projects()])
        return {
            "cursor": records.events.newest(),
            "projects": [self._project(name) for name in names or [DEFAULT_PROJECT]],
            "harnesses": list(config.harnesses),
            "roles": role_names(config.roles),
            "needs": len(all_needs(records, self.settings)),
        }

    @verb("need.list", Access.READ)
    async def needs(self, call: Call, params: Listing) -> list[views.Need]:
        """All that waits for a person, oldest first, each with the command that settles it."""
        return all_needs(self.records, self.settings, params.project)

    @verb("project.report", Access.READ)
    async def report(self, call: Call, params: Since) -> Report:
        """What needs a person, each task's outcome, and the time and money spent since an RFC 3339 time, by default
        in the last 24 hours."""
        since = params.since.timestamp() if params.since else wall_time() - DEFAULT_SECONDS
        if since > wall_time():
            raise InvalidRequest("A report cannot begin in the future. Give an earlier time.")
        await self.take_backs.look(call.caller.project)
        return await self.reports.of(call.caller.project, time_text(max(0, since)))

    def _project(self, name: str) -> views.Project:
        project = self.settings.current.config.project(name)
        return {
            "name": name,
            "repo": str(project.repo) if project.repo else None,
            "check": project.check,
            "launch": self.records.events.launch_switch(name),
        }
