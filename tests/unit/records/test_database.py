import sqlite3

import pytest

from launcher.contract.refusal import Refusal
from launcher.records.storage.database import MIGRATIONS, Database


@pytest.fixture
def later(tmp_path):
    (tmp_path / "next.sql").write_text("CREATE TABLE notes (text); INSERT INTO notes VALUES ('kept');")
    return [*MIGRATIONS, tmp_path / "next.sql"]


def test_each_migration_runs_once(tmp_path, later):
    Database(tmp_path / "db").close()
    Database(tmp_path / "db", later).close()
    assert len(Database(tmp_path / "db", later).rows("SELECT * FROM notes")) == 1


def test_a_migration_that_fails_leaves_the_older_format(tmp_path, later):
    later[-1].write_text("CREATE TABLE notes (text); SELECT nonsense;")
    with pytest.raises(Refusal):
        Database(tmp_path / "db", later)
    assert Database(tmp_path / "db").rows("SELECT * FROM sqlite_master WHERE name = 'notes'") == []


def test_a_database_from_a_newer_mosaic_is_refused_untouched(tmp_path, later):
    Database(tmp_path / "db", later).close()
    before = (tmp_path / "db").read_bytes()
    with pytest.raises(Refusal, match="newer Mosaic"):
        Database(tmp_path / "db")
    assert (tmp_path / "db").read_bytes() == before


def test_a_failed_transaction_changes_nothing_and_tells_nobody(tmp_path, later):
    database, told = Database(tmp_path / "db", later), []
    with pytest.raises(sqlite3.IntegrityError), database.transaction():
        database.change("DELETE FROM notes")
        database.once_committed(lambda: told.append("deleted"))
        database.insert("runs", thread_id=1, session="none")
    with database.transaction():
        assert (database.value("SELECT text FROM notes"), told) == ("kept", [])
    assert told == []


def test_what_a_full_disk_held_back_goes_in_before_anything_later(tmp_path, later):
    database = Database(tmp_path / "db", later)
    database.rows(f"PRAGMA max_page_count = {database.value('PRAGMA page_count')}")
    database.eventually(lambda: database.insert("notes", text="x" * 100_000))
    with pytest.raises(Refusal, match="disk is full"), database.transaction():
        database.insert("notes", text="later")
    database.rows("PRAGMA max_page_count = 100000")
    with database.transaction():
        database.insert("notes", text="later")
    assert [len(text) for (text,) in database.rows("SELECT text FROM notes")] == [4, 100_000, 5]
