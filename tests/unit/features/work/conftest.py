import pytest

from tests.unit.features.work.world import open_work_world


@pytest.fixture
async def world(tmp_path, caplog):
    async with open_work_world(tmp_path) as opened:
        yield opened
    assert "Unexpected failure" not in [record.message for record in caplog.get_records("call")]
