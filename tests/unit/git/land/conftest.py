import pytest

from tests.support.instance import commit, git
from tests.unit.git.land.threads import Thread


@pytest.fixture
def source(tmp_path):
    git(tmp_path, "init", "-q", "-b", "main", "source")
    for name in ("a", "b", "ci/run"):
        commit(tmp_path / "source", name, "old\n")
    return tmp_path / "source"


@pytest.fixture
async def thread(tmp_path, source):
    return await Thread(tmp_path / "thread", source).begin()
