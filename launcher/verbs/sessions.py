"""Verbs on a thread's sessions."""

from launcher.bus import Bus
from launcher.bus.access import Access
from launcher.bus.rpc import Call, verb
from launcher.client import views
from launcher.verbs.params import OnThread
from launcher.verbs.views import Views


class SessionVerbs:
    def __init__(self, bus: Bus, shown: Views) -> None:
        self._bus = bus
        self._views = shown

    @verb("session.list", Access.READ)
    async def list_sessions(self, call: Call, params: OnThread) -> list[views.Session]:
        """The thread's sessions with their compaction counts, oldest first."""
        thread = self._bus.threads.named(params.thread)
        return [await self._views.session(session) for session in self._bus.sessions.of(thread)]
