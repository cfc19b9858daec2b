from contextlib import closing

import pytest

from launcher.records import Records
from launcher.system.paths import DataRoot


@pytest.fixture
def records(tmp_path):
    opened = Records(DataRoot(tmp_path))
    with closing(opened.database):
        yield opened


@pytest.fixture
def thread(records):
    plain = dict.fromkeys(("name", "folder", "project", "role", "harness", "adapter"), "stub")
    return records.threads.add(**plain, allow_hosts="", needs_setup=0)
