import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fixtures.releases import record


@pytest.fixture(params=["f7e1f2c", "0453440"])
def expected(request, mosaic):
    """Puts the saved data root in place. Returns what the release printed for it before it was killed."""
    saved = Path(record.__file__).with_name(request.param)

    def read(name):
        return (saved / name).read_text().replace(record.DATA_ROOT, str(mosaic.root))

    printed = json.loads(read("expected.json"))
    mosaic.root.mkdir(mode=0o700)
    with closing(sqlite3.connect(mosaic.root / "mosaic.db")) as database:
        database.executescript(read("mosaic.sql"))
    shutil.copytree(saved / "threads", mosaic.root / "threads")
    # git keeps neither empty folders nor this mode.
    for thread in printed["ls"]:
        for folder in ("workspace", "home"):
            Path(thread["workspace"]).with_name(folder).mkdir()
        for session in printed["sessions"][thread["name"]]:
            for folder in ("session", "claude-projects"):
                Path(session["store"], folder).mkdir(parents=True, exist_ok=True)
    for ledger in mosaic.root.rglob("compactions.jsonl"):
        ledger.chmod(0o600)
    return printed
