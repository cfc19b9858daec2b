import pytest

from tests.support.suites import commit_files


@pytest.fixture
def app(mosaic, repo):
    """A project whose check fails on any text file with the word `broken`. Commands run in its repository."""
    commit_files(repo, {"check.sh": "! grep -s broken ./*.txt\n"})
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "sh check.sh"}})
    mosaic.cwd = repo
    return repo
