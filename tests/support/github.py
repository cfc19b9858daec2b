"""Gives a project the stand-in for GitHub as its forge."""

from contextlib import contextmanager

import pytest

from fixtures import pinned
from fixtures.github_server import GitHubServer
from tests.support.instance import git
from tests.support.trackers import TOKEN


@contextmanager
def github_for(repo):
    """Its repository is the `origin` of this one, and is public. `writer` may write to it."""
    try:
        pinned.github_api()
    except pinned.NotInstalled as reason:
        pytest.skip(str(reason))
    git(repo.parent, "clone", "-q", "--bare", repo, bare := repo.parent / "o/r.git")
    git(repo, "remote", "add", "origin", bare)
    with GitHubServer(TOKEN, bare) as server:
        server.permissions = {"writer": "write"}
        yield server


def land_by_pull_request(mosaic, repo, server, **land):
    mosaic.environment["FORGE_TOKEN"], mosaic.cwd = TOKEN, repo
    forge = {"kind": "github", "url": server.url, "repo": "o/r", "tokenEnv": "FORGE_TOKEN", "pollSeconds": 0.2}
    project = {"repo": str(repo), "check": "true", "forge": forge, "land": {"via": "pull-request"} | land}
    mosaic.configure(projects={"app": project})
