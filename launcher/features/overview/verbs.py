"""Verbs for a client that shows the whole instance: what there is, and what waits for a person."""

from launcher.config.load import LiveSettings
from launcher.contract import views
from launcher.contract.params import Params
from launcher.engine.roles import role_names
from launcher.engine.views.needs import all_needs
from launcher.features.threads.verbs.threads import Listing
from launcher.records import Records
from launcher.rpc.access import DEFAULT_PROJECT, Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb


class OverviewVerbs:
    def __init__(self, settings: LiveSettings, records: Records) -> None:
        self._settings = settings
        self._records = records

    @verb("overview", Access.READ)
    async def overview(self, call: Call, params: Params) -> views.Overview:
        """The projects, harnesses and roles, how much waits for a person, and the event log's cursor."""
        config, records = self._settings.current.config, self._records
        names = dict.fromkeys([*config.projects, *records.threads.projects(), *records.tasks.projects()])
        return {
            "cursor": records.events.newest(),
            "projects": [self._project(name) for name in names or [DEFAULT_PROJECT]],
            "harnesses": list(config.harnesses),
            "roles": role_names(config.roles),
            "needs": len(all_needs(records, self._settings)),
        }

    @verb("need.list", Access.READ)
    async def needs(self, call: Call, params: Listing) -> list[views.Need]:
        """All that waits for a person, oldest first, each with the command that settles it."""
        return all_needs(self._records, self._settings, params.project)

    def _project(self, name: str) -> views.Project:
        project = self._settings.current.config.project(name)
        return {
            "name": name,
            "repo": str(project.repo) if project.repo else None,
            "check": project.check,
            "launch": self._records.events.launch_switch(name),
        }
