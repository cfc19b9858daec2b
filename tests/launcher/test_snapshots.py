import pytest

from launcher.contract.refusal import Refusal
from launcher.records.damage import format_of
from launcher.records.database import MIGRATIONS, Database, rehearse_migration
from launcher.records.snapshots import KEPT, Occasion, snapshots_of, take_snapshot


def test_an_upgrade_is_rehearsed_fails_as_a_whole_and_leaves_one_snapshot(tmp_path):
    path, bad = tmp_path / "db", tmp_path / "bad.sql"
    bad.write_text("INSERT INTO runs (id) VALUES (1);")
    in_use = Database(path, MIGRATIONS[:1])
    rehearse_migration(path)
    with pytest.raises(Refusal, match="as it was"):
        rehearse_migration(path, [*MIGRATIONS, bad])
    assert (format_of(path), snapshots_of(path), list((tmp_path / "scratch").iterdir())) == (1, [], [])
    in_use.close()
    for _ in range(2):
        with pytest.raises(Refusal, match="as it was"):
            Database(path, [*MIGRATIONS, bad])
    assert format_of(path) == 1
    Database(path).close()
    (snapshot,) = snapshots_of(path)
    assert (snapshot.format, format_of(snapshot.path), snapshot.path.stat().st_mode & 0o777) == (1, 1, 0o600)


def test_a_few_are_kept_and_a_damaged_database_pushes_none_out(tmp_path):
    path = tmp_path / "db"
    Database(path, MIGRATIONS[:1]).close()
    database = Database(path)
    database.insert("check_results", fingerprint="only in the WAL", ok=1, log="")
    taken = [take_snapshot(path, Occasion.DAILY) for _ in range(KEPT + 1)]
    database.close()
    kept = sorted((tmp_path / "snapshots").iterdir())
    assert (kept[0].name.endswith("-format1-upgrade.db"), kept[1:]) == (True, taken[1:])
    assert b"only in the WAL" in taken[-1].read_bytes()
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xa5" * 4096)
    with pytest.raises(Refusal, match=f"{path} is damaged"):
        take_snapshot(path, Occasion.DAILY)
    assert sorted((tmp_path / "snapshots").iterdir()) == kept
