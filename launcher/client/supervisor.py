"""The client's methods on the supervisor itself."""

from __future__ import annotations

import os
from collections.abc import Mapping

from launcher.client.base import BaseClient
from launcher.client.connection import Listener
from launcher.contract.refusal import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


class SupervisorCalls(BaseClient):
    def status(self) -> views.Supervisor:
        status: views.Supervisor = self.call("supervisor.status")
        return status

    def overview(self) -> views.Overview:
        overview: views.Overview = self.call("overview")
        return overview

    def follow(self, listener: Listener, after: int) -> None:
        """Hear `changed` for all that happens after that cursor. Ends only by a refusal or with the connection."""
        self.call("event.follow", listener, after=after)

    def reload(self, environment: Mapping[str, str] | None = None) -> views.Supervisor:
        """Have the supervisor read its config again, and take its keys and PATH from `environment`, or from yours."""
        given = os.environ if environment is None else environment
        text = {name: value for name, value in given.items() if _is_text(name + value)}
        status: views.Supervisor = self.call("supervisor.reload", environment=text)
        return status

    def doctor(self) -> list[views.Check]:
        return list(self.call("supervisor.doctor"))

    def restart(
        self, *, now: bool = False, python: str | None = None, listener: Listener | None = None
    ) -> views.Restarted:
        """Return once the Mosaic that is installed for `python`, by default the supervisor's own, has taken over.

        No turn fails, unless `now`. `listener` hears a `note` on what is waited for. Closing the client calls it off.
        """
        left: views.Leaving = self.call("supervisor.restart", listener, now=now, python=python)
        try:
            self._reconnect(autostart=True)
            status = self.status()
        except Refusal as refusal:
            advice = f"The end of {self.data_root}/supervisor.log says more. The next command tries again."
            raise Refusal.of(refusal.code, f"The new supervisor did not start. {refusal} {advice}") from None
        return {**left, "restarted": True, "version": status["version"], "pid": status["pid"]}

    def shutdown(self) -> list[views.UnwrittenAnswer]:
        """Return once the supervisor has exited, with any answers that a full disk had no room for."""
        import select

        from sandbox import syscalls

        process = syscalls.pidfd_open(self.status()["pid"])
        try:
            unwritten = self.call("supervisor.shutdown")["unwritten"]
            select.select([process], [], [])
            return list(unwritten)
        finally:
            os.close(process)


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value
