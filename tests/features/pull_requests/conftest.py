import pytest

from tests.support.gitea_team import WORKFLOW, Team
from tests.support.trackers import running_gitea

FILES = {"check.sh": "! grep -s broken ./*.txt\n", "ci.sh": "! grep -s unlinted ./*.txt\n"}


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as api:
        yield api


@pytest.fixture
def make_team(mosaic, gitea):
    """The project `app` lands by pull request. Its check fails on the word `broken`, and its CI on `unlinted`."""

    def make(has_ci=False, **protection):
        team = Team(
            gitea, mosaic.folder, FILES | ({".gitea/workflows/ci.yml": WORKFLOW} if has_ci else {}), **protection
        )
        mosaic.environment["FORGE_TOKEN"], mosaic.cwd = team.token, team.repo
        mosaic.configure(projects={"app": team.settings(via="pull-request") | {"check": "sh check.sh"}})
        return team

    return make


@pytest.fixture
def team(make_team):
    return make_team()
