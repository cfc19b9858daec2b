"""Verbs on the caller's own connection."""

from pathlib import Path

from adapters.protocol.lines import Json
from launcher.config.load import LiveSettings
from launcher.contract.params import AbsolutePath, Params
from launcher.records.threads import check_name
from launcher.rpc.access import Access, Who
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import Dispatcher, verb


class Configure(Params, frozen=True):
    project: str | None = None
    cwd: AbsolutePath | None = None
    read_only: bool = False


class ConnectionVerbs:
    def __init__(self, settings: LiveSettings, dispatcher: Dispatcher) -> None:
        self._settings = settings
        self._dispatcher = dispatcher

    @verb("connection.configure", Access.READ)
    async def configure(self, call: Call, params: Configure) -> dict[str, str]:
        """Picks the connection's project, by name or as the one whose `repo` holds `cwd`. With `readOnly` it gives
        up writing, for good."""
        caller = call.caller
        if params.read_only:
            caller.who = Who.READER
        if params.cwd:
            caller.cwd = Path(params.cwd)
            caller.project = self._settings.current.config.project_at(params.cwd) or caller.project
        if params.project is not None:
            check_name("project", params.project)
            caller.project = params.project
        return {"project": caller.project}

    @verb("connection.tools", Access.ANYONE)
    async def tools(self, call: Call, params: Params) -> list[Json]:
        """The tools that this caller may use, described as MCP does. Each is the verb `tool.NAME`."""
        return [tool.description for tool in self._dispatcher.tools_of(call.caller)]
