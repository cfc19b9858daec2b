"""The client's methods on the supervisor itself."""

from __future__ import annotations

import os
from collections.abc import Mapping

from launcher.client.calling import Calling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


class SupervisorCalls(Calling):
    def status(self) -> views.Supervisor:
        status: views.Supervisor = self.call("supervisor.status")
        return status

    def reload(self, environment: Mapping[str, str] = os.environ) -> views.Supervisor:
        """Have the supervisor read its config again, and take its keys and PATH from `environment`."""
        text = {name: value for name, value in environment.items() if _is_text(name + value)}
        status: views.Supervisor = self.call("supervisor.reload", environment=text)
        return status

    def doctor(self) -> list[views.Check]:
        return list(self.call("supervisor.doctor"))

    def shutdown(self) -> None:
        """Return once every run has ended and the supervisor has exited."""
        import select

        from sandbox import syscalls

        process = syscalls.pidfd_open(self.status()["pid"])
        try:
            self.call("supervisor.shutdown")
            select.select([process], [], [])
        finally:
            os.close(process)


def _is_text(value: str) -> bool:
    return value.encode(errors="replace").decode() == value
