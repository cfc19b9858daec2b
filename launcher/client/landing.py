"""The client's methods on the landing queue."""

from __future__ import annotations

from launcher.client.base import BaseClient
from launcher.client.connection import Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


class LandingCalls(BaseClient):
    def land(
        self, thread: str, listener: Listener | None = None, *, commit: str | None = None, again: bool = False
    ) -> views.Landing:
        """Queue the thread's commits, and return at once. With `commit`, it is refused unless that is the last.

        With `again` they land even if another thread's work on the same task has.
        """
        params = {"thread": thread, "commit": commit, "again": again or None}
        landing: views.Landing = self._call_until_answered("landing.add", listener, params)
        return landing

    def land_all(
        self, threads: list[str], listener: Listener | None = None, *, again: bool = False
    ) -> list[views.Queued]:
        """Queue them at once, so that they can share a check. One that is refused does not stop the others."""
        params = {"threads": threads, "again": again or None}
        return list(self._call_until_answered("landing.add_all", listener, params))

    def wait_for_landing(self, landing: int, listener: Listener | None = None) -> views.Landing:
        """Its end, across restarts of the supervisor. `listener` hears `landing` with each state on the way."""
        ended: views.Landing = self._call_until_answered("landing.wait", listener, {"landing": landing})
        return ended

    def queue(self, project: str | None = None) -> list[views.Landing]:
        """The landings that are open or have failed, oldest first."""
        return list(self.call("landing.list", project=project))

    def landed_diff(self, thread: str, *, stat: bool = False, every: bool = False) -> views.Diff:
        """What the thread put on the branch when it last landed, or with `every` each time."""
        diff: views.Diff = self.call("landing.diff", thread=thread, stat=stat, every=every)
        return diff

    def revert(
        self, thread: str | None = None, *, task: str | None = None, listener: Listener | None = None
    ) -> views.Landing:
        """Queue the revert of a thread's or a task's landed work, and return at once."""
        landing: views.Landing = self.call("landing.revert", listener, thread=thread, task=task)
        return landing

    def withdraw(self, thread: str) -> views.Landing:
        landing: views.Landing = self.call("landing.withdraw", thread=thread)
        return landing

    def approve(self, thread: str, commit: str | None = None) -> views.Landing:
        """With `commit`, it is refused if another commit is queued than the one that you have read."""
        landing: views.Landing = self.call("landing.approve", thread=thread, commit=commit)
        return landing

    def reject(self, thread: str, text: str) -> views.Landing:
        landing: views.Landing = self.call("landing.reject", thread=thread, text=text)
        return landing
