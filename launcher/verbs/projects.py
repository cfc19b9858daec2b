"""Verbs on the caller's project."""

from launcher.bus import Bus
from launcher.bus.access import Access
from launcher.bus.rpc import Call, Params, verb
from launcher.client import views


class ProjectVerbs:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus

    @verb("state", Access.ANYONE)
    async def state(self, call: Call, params: Params) -> views.State:
        """The launch switch and the open tasks. Runners read it before each turn."""
        project = call.caller.project
        return {"launch": self._bus.events.launch_switch(project), "tasks": self._bus.tasks.open(project)}
