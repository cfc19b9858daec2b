"""The client's methods on the connection's project."""

from __future__ import annotations

from collections.abc import Sequence

from launcher.client.base import BaseClient

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


class ProjectCalls(BaseClient):
    def configure(self, *, project: str | None = None, cwd: str | None = None, read_only: bool = False) -> None:
        """Pick the project, by name or by a folder in its repository. `read_only` cannot be undone."""
        self._configured.append({"project": project, "cwd": cwd, "readOnly": read_only})
        self.call("connection.configure", None, **self._configured[-1])

    def init(
        self,
        cwd: str,
        *,
        project: str | None = None,
        allow_hosts: Sequence[str] = (),
        copy: Sequence[str] = (),
        write: bool = False,
    ) -> views.Proposal:
        """Propose the config's entry for the repository around `cwd`, and with `write` put it there."""
        proposal: views.Proposal = self.call(
            "project.init", cwd=cwd, project=project, allowHosts=list(allow_hosts), copy=list(copy), write=write
        )
        return proposal

    def report(self, *, since: str | None = None) -> views.Report:
        """`since` is an RFC 3339 time. Without it the report covers the last 24 hours."""
        report: views.Report = self.call("project.report", since=since)
        return report

    def state(self) -> views.State:
        state: views.State = self.call("state")
        return state

    def set_launches(self, *, allowed: bool) -> views.State:
        state: views.State = self.call("launch.restore" if allowed else "launch.revoke")
        return state
