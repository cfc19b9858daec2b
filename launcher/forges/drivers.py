"""The forges by their `kind` in the config, and what each can do. A new forge is a module and a line here."""

from collections.abc import Callable
from dataclasses import dataclass

from launcher.config import settings as config
from launcher.contract.tasks import Task
from launcher.forges.gitea import Gitea
from launcher.forges.github import GitHub
from launcher.forges.http import Connection, Tracker
from launcher.forges.pull_requests import PullRequests
from launcher.forges.vikunja import Vikunja


@dataclass(frozen=True)
class Forge:
    tracker: Callable[[Connection, config.Tracker, str | None], Tracker]
    pull_requests: Callable[[Connection, config.Tracker, str], PullRequests] | None = None
    closes_by_keyword: bool = False
    """Whether `Closes #7` in a commit or a pull request closes its task."""


FORGES = {
    "github": Forge(GitHub, GitHub.pull_requests, closes_by_keyword=True),
    "gitea": Forge(Gitea, Gitea.pull_requests, closes_by_keyword=True),
    "vikunja": Forge(Vikunja),
}


def closing_line(task: Task) -> str | None:
    """What makes the task's tracker close it."""
    forge = FORGES.get(task.origin.kind)
    return f"Closes {task.ref}" if forge and forge.closes_by_keyword else None
