import json

import pytest

from launcher.compactions.collection import Terms, collect
from launcher.compactions.ledger import Ledger


class Store:
    def __init__(self, path):
        self.path = path
        self.pi = path / "session/a.jsonl"
        self.claude = path / "claude-projects/-workspace/a.jsonl"
        self.file = path / "compactions.jsonl"
        self.ledger = Ledger(path)

    def collect(self, adapter="pi", read_bytes=64 << 20, streams=1024, **terms):
        self.more = collect(self.ledger, Terms(adapter, "1.2.3", read_bytes, streams, **terms))
        return self.count()

    def count(self):
        """Also checks that what is kept in memory agrees with a fresh reading."""
        count = self.ledger.count()
        assert count == Ledger(self.path).count()
        assert count["known"] is (count["reason"] is None)
        return count["count"], count["reason"]

    def records(self, kind):
        records = map(json.loads, self.file.read_bytes().splitlines())
        return [record for record in records if record["kind"] == kind]


@pytest.fixture(scope="session")
def new_store(tmp_path_factory):
    return lambda: Store(tmp_path_factory.mktemp("store"))


@pytest.fixture
def store(new_store):
    return new_store()


@pytest.fixture
def watched(store):
    """One that was collected while it was still empty, as Claude Code's count requires."""
    assert store.collect("claude") == (0, None)
    return store
