import pytest
import trio

from launcher.contract.refusal import Refusal
from launcher.contract.tasks import Task, TaskState
from launcher.records import Records
from launcher.records.storage.damage import format_of
from launcher.records.storage.database import MIGRATIONS, Database, rehearse_migration
from launcher.records.storage.integrity import QUICK_BYTES, check_before_serving
from launcher.records.storage.snapshots import KEPT, Occasion, snapshots_of, take_snapshot
from launcher.supervisor.backups import shut_down_at_damage, snapshot_daily
from launcher.system.paths import DataRoot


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
    database.insert("providers_that_state_costs", name="only in the WAL")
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


def test_any_overwritten_page_is_found_and_a_large_database_is_read_at_the_start_only_after_damage(tmp_path):
    root = DataRoot(tmp_path)
    database = Database(root.database)
    database.insert("providers_that_state_costs", name="x" * 10_000)
    database.rows("VACUUM")  # A free page holds nothing that could be damaged.
    database.close()
    sound = root.database.read_bytes()
    for start in range(0, len(sound), 4096):
        root.database.write_bytes(sound[:start] + b"\xa5" * 4096 + sound[start + 4096 :])
        with pytest.raises(Refusal, match="mosaic repair"):
            check_before_serving(root)

    root.database.write_bytes(sound)
    assert check_before_serving(root)
    database = Database(root.database)
    database.insert("providers_that_state_costs", name="x" * QUICK_BYTES)
    database.close()
    root.database.write_bytes(root.database.read_bytes()[:-4000] + b"\xa5" * 4000)
    assert not check_before_serving(root)
    database = Database(root.database)
    shut_down_at_damage(root, database, lambda: scope.cancel())

    async def serve():
        with scope:
            await snapshot_daily(root, database, verified=False)

    scope = trio.CancelScope()
    trio.run(serve)
    with pytest.raises(Refusal, match="mosaic repair"):
        check_before_serving(root)


def test_a_snapshot_that_was_taken_while_the_clock_was_ahead_does_not_pass_for_the_newest(tmp_path):
    records = Records(root := DataRoot(tmp_path))
    early = take_snapshot(root.database, Occasion.DAILY)
    early = early.rename(early.with_name(f"2999{early.name[4:]}"))
    later = []
    for _ in range(KEPT):
        assert snapshots_of(root.database)[-1].path == early
        records.tasks.add("app", [Task(f"T-{len(later)}", TaskState.OPEN, "A task")])
        later.insert(0, take_snapshot(root.database, Occasion.DAILY))
    records.database.close()
    assert [snapshot.path for snapshot in snapshots_of(root.database)] == later
