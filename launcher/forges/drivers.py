"""The forges by their `kind` in the config, and what each can do. A new forge is a module and a line here."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

import msgspec

from launcher.config import settings as config
from launcher.contract.tasks import Origin, Task
from launcher.forges.gitea import GiteaIssues, GiteaPulls
from launcher.forges.github.issues import GitHubIssues
from launcher.forges.github.pulls import GitHubPulls
from launcher.forges.http import Connection, Tracker
from launcher.forges.pull_requests import PullRequests
from launcher.forges.vikunja import Vikunja


@dataclass(frozen=True)
class Driver:
    tracker: Callable[[Connection, config.Tracker, str | None], Tracker]
    pull_requests: Callable[[Connection, config.Site, str], PullRequests] | None = None
    closes_by_keyword: bool = False
    """Whether `Closes #7` in a commit or a pull request closes its task."""
    has_hourly_limit: bool = False


DRIVERS = {
    "github": Driver(GitHubIssues, GitHubPulls, closes_by_keyword=True, has_hourly_limit=True),
    "gitea": Driver(GiteaIssues, GiteaPulls, closes_by_keyword=True),
    "vikunja": Driver(Vikunja),
}


def forge_of(project: config.Project) -> config.Site | None:
    """Where its pull requests go. The names in `tracker.trust` count there only if that is the same server."""
    tracker = project.tracker if project.tracker and DRIVERS[project.tracker.kind].pull_requests else None
    if project.forge and tracker and tracker.address == project.forge.address and project.forge.trust is None:
        return msgspec.structs.replace(project.forge, trust=tracker.trust)
    return project.forge or tracker


def origin_of(site: config.Site) -> Origin:
    return Origin(site.kind, site.address, str(site.repo))


def repository_of(site: config.Site) -> str:
    return f"{site.address} {site.repo}"


def git_site(site: config.Site) -> str:
    """The scheme and the host of the git remotes that may be given the token."""
    found = "{0.scheme}://{0.netloc}".format(urlsplit(site.address))
    return "https://github.com" if found == "https://api.github.com" else found


def closing_line(task: Task, forge: config.Site | None = None) -> str | None:
    """What makes the task's tracker close it. In another repository, its number alone would close another issue."""
    driver = DRIVERS.get(task.origin.kind)
    if not (driver and driver.closes_by_keyword) or (forge and forge.address != task.origin.address):
        return None
    return f"Closes {task.origin.repo if forge and str(forge.repo) != task.origin.repo else ''}{task.ref}"
