"""The client's methods on the tasks of the connection's project, and on the work that takes them to the branch."""

from __future__ import annotations

from collections.abc import Sequence

from launcher.client.base import BaseClient
from launcher.client.connection import Listener
from launcher.client.messages import Files, encoded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from launcher.client import views


class TaskCalls(BaseClient):
    def tasks(self, *, sync: bool = False, listener: Listener | None = None) -> list[views.Task]:
        return list(self.call("task.sync" if sync else "task.list", listener))

    def task(self, ref: str) -> views.Task:
        return self._on_task("task.get", ref)

    def add_task(
        self,
        ref: str,
        title: str,
        body: str = "",
        *,
        after: Sequence[str] = (),
        accept: Sequence[str] = (),
        accept_files: Files = (),
        listener: Listener | None = None,
    ) -> views.Task:
        """No agent can be launched for it until the tasks in `after` are done.

        Its work has to pass each line of `accept`. Only those lines get `accept_files`, each at its path.
        """
        lists = {"after": list(after) or None, "accept": list(accept) or None, "acceptFiles": encoded(accept_files)}
        return self._on_task("task.add", ref, listener, title=title, body=body, **lists)

    def add_tasks(self, markdown: str, *, update: bool = False, listener: Listener | None = None) -> list[views.Task]:
        """Add a task for each item of a Markdown list, or none if one is refused. `update` allows for known items."""
        return list(self.call("task.add_list", listener, markdown=markdown, update=update or None))

    def read_list(self, markdown: str, *, update: bool = False) -> views.Listing:
        """What `add_tasks` would make of the list."""
        listing: views.Listing = self.call("task.read_list", markdown=markdown, update=update)
        return listing

    def edit_task(
        self,
        ref: str,
        *,
        title: str | None = None,
        body: str | None = None,
        after: list[str] | None = None,
        accept: list[str] | None = None,
        accept_files: Files = (),
        listener: Listener | None = None,
    ) -> views.Task:
        """Replace what is given. An empty `accept` also takes the files away."""
        changes = {"title": title, "body": body, "after": after, "accept": accept}
        return self._on_task("task.edit", ref, listener, **changes, acceptFiles=encoded(accept_files))

    def check_task(self, ref: str, thread: str | None = None) -> list[views.AcceptanceResult]:
        """Run its acceptance lines on the branch, or on the branch's merge with the thread's commits."""
        return list(self.call("task.check", ref=ref, thread=thread))

    def close_task(self, ref: str) -> views.EndedTask:
        """The threads that are at work on it are stopped, and its landings withdrawn."""
        task: views.EndedTask = self.call("task.close", ref=ref)
        return task

    def reopen_task(self, ref: str, listener: Listener | None = None) -> views.Task:
        """Make a task that is done, or that `work` has failed at, one to do again."""
        return self._on_task("task.reopen", ref, listener)

    def release_task(self, ref: str) -> views.Task:
        """Let agents take up a task again whose work was reverted."""
        return self._on_task("task.release", ref)

    def remove_task(self, ref: str) -> views.EndedTask:
        task: views.EndedTask = self.call("task.remove", ref=ref)
        return task

    def work(
        self,
        budget: float | Literal["none"] | None = None,
        *,
        markdown: str | None = None,
        task_budget: float | Literal["none"] | None = None,
        parallel: int | None = None,
        best_of: int | None = None,
        harnesses: list[str] | None = None,
        models: list[str] | None = None,
        then: str | None = None,
        until: str | None = None,
        watch: bool | None = None,
        tasks: list[str] | None = None,
        go_on: bool = False,
        listener: Listener | None = None,
    ) -> views.Shift:
        """Begin to work through the project's tasks, and return at once. `until` is an RFC 3339 time.

        While that runs, or with `go_on`, this changes the settings that are given and keeps the rest.
        """
        money = {"budget": budget, "taskBudget": task_budget, "continue": go_on}
        coders = {"parallel": parallel, "bestOf": best_of, "harnesses": harnesses, "models": models, "then": then}
        scope = {"markdown": markdown, "until": until, "watch": watch, "tasks": tasks}
        shift: views.Shift = self.call("work.start", listener, **money, **coders, **scope)
        return shift

    def work_status(self) -> views.Shift | None:
        shift: views.Shift | None = self.call("work.get")
        return shift

    def wait_for_work(self, listener: Listener | None = None) -> views.Shift:
        """Its end, across restarts of the supervisor. `listener` hears `work` with each change on the way."""
        shift: views.Shift = self._call_until_answered("work.wait", listener, {})
        return shift

    def stop_work(self) -> views.Shift:
        shift: views.Shift = self.call("work.stop")
        return shift

    def _on_task(self, method: str, ref: str, listener: Listener | None = None, /, **params: object) -> views.Task:
        task: views.Task = self.call(method, listener, ref=ref, **params)
        return task
