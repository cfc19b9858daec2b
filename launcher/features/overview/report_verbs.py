"""The verb that gives a project's report."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta

from launcher.contract.params import Params
from launcher.contract.refusal import InvalidRequest
from launcher.contract.report import Report
from launcher.engine.clones.take_backs import TakeBacks
from launcher.features.overview.report import Reports
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import verb
from launcher.system.clock import time_text, wall_time

DEFAULT_SECONDS = 24 * 3600


class Since(Params, frozen=True):
    since: Annotated[datetime, Meta(tz=True)] | None = None


class ReportVerbs:
    def __init__(self, reports: Reports, take_backs: TakeBacks) -> None:
        self._take_backs = take_backs
        self._reports = reports

    @verb("project.report", Access.READ)
    async def report(self, call: Call, params: Since) -> Report:
        """What needs a person, each task's outcome, and the time and money spent since an RFC 3339 time, by default
        in the last 24 hours."""
        since = params.since.timestamp() if params.since else wall_time() - DEFAULT_SECONDS
        if since > wall_time():
            raise InvalidRequest("A report cannot begin in the future. Give an earlier time.")
        await self._take_backs.look(call.caller.project)
        return await self._reports.of(call.caller.project, time_text(max(0, since)))
