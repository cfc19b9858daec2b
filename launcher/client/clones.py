"""The client's methods on the work in a thread's clone."""

from __future__ import annotations

from launcher.client.base import BaseClient
from launcher.client.connection import Listener

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


class CloneCalls(BaseClient):
    def diff(
        self, thread: str, *, stat: bool = False, turn: int | None = None, commit: str | None = None
    ) -> views.Diff:
        up_to: dict[str, object] = {"commit": commit} if commit else {}
        method, which = ("thread.diff", up_to) if turn is None else ("turn.diff", {"turn": turn})
        diff: views.Diff = self.call(method, None, thread=thread, stat=stat, **which)
        return diff

    def review(self, thread: str) -> views.Review:
        """The thread's last known commit and its latest check. No check is run."""
        review: views.Review = self.call("thread.review", thread=thread)
        return review

    def undo(
        self, thread: str, *, to: int | None = None, saved: int | None = None, before: int | None = None
    ) -> views.Undone:
        undone: views.Undone = self.call("thread.undo", thread=thread, to=to, saved=saved, before=before)
        return undone

    def fork(
        self,
        thread: str,
        name: str,
        *,
        at: int | None = None,
        model: str | None = None,
        listener: Listener | None = None,
    ) -> views.Thread:
        fork: views.Thread = self.call("thread.fork", listener, thread=thread, name=name, at=at, model=model)
        return fork

    def check(self, thread: str, *, again: bool = False, listener: Listener | None = None) -> views.Checked:
        check: views.Checked = self.call("thread.check", listener, thread=thread, again=again)
        return check

    def check_branch(
        self, thread: str | None = None, *, again: bool = False, listener: Listener | None = None
    ) -> views.CheckResult:
        """Check the project's branch by itself, or the branch that `thread` would land on."""
        check: views.CheckResult = self.call("project.check", listener, thread=thread, again=again)
        return check

    def flakes(self) -> list[views.Flake]:
        """The project's flaky tests."""
        return list(self.call("flake.list"))

    def evidence(self, thread: str, *, mutants: bool = False, again: bool = False) -> views.Evidence:
        """Waits for the verdict on the thread's last commit, and with `mutants` for those too."""
        evidence: views.Evidence = self.call("thread.evidence", thread=thread, mutants=mutants, again=again)
        return evidence

    def mutant(self, thread: str, file: str, text: str, replacement: str) -> views.Mutant:
        """Run the tests on a copy of the thread's change in which `text` is replaced."""
        mutant: views.Mutant = self.call("thread.mutant", thread=thread, file=file, text=text, replacement=replacement)
        return mutant

    def disk_usage(self, thread: str | None = None) -> views.DiskUsage:
        usage: views.DiskUsage = self.call("disk.usage", thread=thread)
        return usage

    def gc(self, thread: str | None = None, *, prepared: bool = False) -> views.Freed:
        freed: views.Freed = self.call("disk.gc", thread=thread, **({"prepared": True} if prepared else {}))
        return freed

    def sync(self, thread: str) -> views.Synced:
        synced: views.Synced = self.call("thread.sync", thread=thread)
        return synced

    def pull_request(
        self, thread: str, *, false_alarm: str | None = None, listener: Listener | None = None
    ) -> views.PullRequest:
        """Push the thread's commits, and open or update their pull request on the project's tracker."""
        made: views.PullRequest = self.call("thread.pull_request", listener, thread=thread, falseAlarm=false_alarm)
        return made

    def pull(self, thread: str, *, cwd: str | None = None) -> views.Pulled:
        pulled: views.Pulled = self.call("thread.pull", thread=thread, cwd=cwd)
        return pulled
