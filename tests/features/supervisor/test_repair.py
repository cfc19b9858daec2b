"""Real bytes of the database are overwritten, and `mosaic repair` brings the instance back."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil

from launcher.records.storage.damage import format_of
from launcher.records.storage.snapshots import Occasion, snapshots_of, take_snapshot
from tests.support.instance import alive, commit, git, until, view_of

# Runs a repair that dies as the new database is about to take the old one's place.
DYING_REPAIR = """
import os, sys
from launcher.repair.__main__ import main
sys.addaudithook(lambda event, args: event == "os.rename" and args[0].endswith("repairing/mosaic.db") and os._exit(9))
main(sys.argv[1])
"""


def overwrite_table(database, table):
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [table]).fetchone()
    with database.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xa5" * 4096)


def test_an_overwritten_page_is_named_and_nothing_since_the_snapshot_is_undone_or_run_again(mosaic, repo):
    database = mosaic.root / "mosaic.db"
    for name in ("kept", "gone"):
        mosaic("start", name)
    mosaic("allow", "kept", "taken-back.example")
    under_way, queued = mosaic.occupy("kept"), mosaic.post("kept", "SH echo queued >> ran")
    until(lambda: snapshots_of(database))
    snapshot = take_snapshot(database, Occasion.DAILY)
    take_snapshot(database, Occasion.DAILY).write_bytes(b"\xa5" * 4096)

    mosaic("interrupt", "kept")
    mosaic("wait", queued)
    record = Path(mosaic.thread("kept")["workspace"]).with_name("thread.json")
    written = record.stat().st_mtime_ns
    with mosaic.client() as client:
        keyed = client.call("message.send", thread="kept", text="SH echo keyed >> ran", key="held")["message"]
    mosaic("wait", keyed)
    assert record.stat().st_mtime_ns == written
    mosaic("deny", "kept", "taken-back.example")
    mosaic("allow", "kept", "later.example")
    mosaic("stop", "kept")
    mosaic("rm", "gone", "--force")
    mosaic("start", "later", "--repo", repo, "--budget", "3")
    mosaic("clear", "later")
    mosaic.ask("later", "COMPACT")
    assert mosaic.ask("later", "SH find /mosaic /workspace -name thread.json; echo none") == "none\n"
    sessions, last_turn = [each["id"] for each in mosaic("sessions", "later")], mosaic("turns", "kept")[-1]["turn"]

    supervisor = psutil.Process(mosaic.supervisor())
    assert mosaic("repair")["setAside"] is None
    assert "mosaic shutdown" in mosaic.refusal("repair", "--snapshot", snapshot, code="exists")
    waiting = mosaic.spawn("send", "later", "SH touch waiting\nSLEEP 600", "--json")
    until(Path(mosaic.thread("later")["workspace"], "waiting").exists)
    overwrite_table(database, "tasks")
    (check,) = mosaic("doctor", status=1)["checks"]
    assert (check["name"], "mosaic repair" in check["detail"]) == ("database", True)
    until(lambda: not alive(supervisor))
    assert "cut-off" in waiting.communicate()[0]
    assert "mosaic repair" in mosaic.refusal("send", "kept", "Hello", code="database-damaged")

    dying = subprocess.run([sys.executable, "-c", DYING_REPAIR, mosaic.config_file], env=mosaic.environment)
    assert dying.returncode == 9
    assert "cut off" in mosaic.refusal("ls", code="database-damaged")
    report = mosaic("repair")
    assert (report["snapshot"], report["adopted"], report["dropped"]) == (str(snapshot), ["later"], ["gone"])
    assert {under_way, queued, keyed} <= set(report["notRunAgain"])
    assert b"\xa5" * 4096 in Path(report["setAside"], "mosaic.db").read_bytes()

    kept, later = mosaic("ls")
    assert (kept["state"], kept["queue"], kept["allowHosts"]) == ("stopped", 0, ["later.example"])
    assert (later["budget"], later["source"], mosaic.count("later")) == (3, str(repo), (1, None))
    assert [each["id"] for each in mosaic("sessions", "later")] == sessions
    assert mosaic("state")["launch"]["state"] == "revoked"
    assert mosaic("resume", "--interrupted") == mosaic("resume", "--failed") == []
    with mosaic.client() as client:
        assert client.call("message.send", thread="kept", text="SH echo keyed >> ran", key="held")["message"] == keyed
    assert {mosaic("wait", message, status=1)["outcome"] for message in (queued, keyed)} == {"cut-off"}
    answer = mosaic("send", "kept", "SH cat ran")
    assert (answer["text"], answer["message"] > 1000) == ("queued\nkeyed\n", True)
    assert mosaic("turns", "kept")[-1]["turn"] > last_turn
    assert "later" in mosaic.run("report").stdout


def test_with_no_snapshot_the_folders_are_enough(mosaic, expected, model, repo):
    mosaic.use("pi-0.85.1", model, default=False)
    mosaic("stop", "working")
    mosaic("start", "clone", "--repo", repo)
    tip = commit(Path(mosaic.thread("clone")["workspace"]), "work")
    mosaic("shutdown")
    before = mosaic("ls")
    mosaic("shutdown")
    shutil.rmtree(mosaic.root / "snapshots")
    (mosaic.root / "mosaic.db").write_bytes(b"")
    for name in ("clone", "sessions"):  # As the first release left them.
        Path(view_of(before, name)["workspace"]).with_name("thread.json").unlink()

    assert "is empty" in mosaic.refusal("ls", code="database-damaged")
    said = mosaic.run("repair").stdout
    assert "Of clone: its project, role" in said
    assert "pm's budget of $2.5" in said
    after = mosaic("ls")
    for name in ("pm", "coder", "helper", "working"):
        for key in ("owner", "project", "role", "model", "task", "budget", "spent", "workspace"):
            assert view_of(after, name)[key] == view_of(before, name)[key]
    assert [view_of(after, name)["state"] for name in ("pm", "working", "clone")] == ["asleep", "stopped", "stopped"]
    assert sorted(each["id"] for each in mosaic("sessions", "sessions")) == sorted(
        each["id"] for each in expected["sessions"]["sessions"]
    )
    mosaic("send", "coder", "Go on")
    assert "Worked." in model.requests[-1].text
    mosaic("pull", "clone")
    assert git(repo, "rev-parse", "mosaic/clone") == tip


def test_the_way_back_keeps_the_old_format_and_a_sound_database_only_adopts(mosaic, expected):
    database = mosaic.root / "mosaic.db"
    released = format_of(database)
    mosaic("start", "new")
    folder = Path(mosaic.thread("new")["workspace"]).parent
    mosaic("shutdown")
    (upgrade,) = (each for each in snapshots_of(database) if each.occasion is Occasion.UPGRADE)
    mosaic.refusal("repair", "--snapshot", mosaic.config_file, code="invalid-request")
    away = folder.rename(mosaic.folder / folder.name)
    report = mosaic("repair", "--snapshot", upgrade.path)
    assert {row["id"] for row in expected["log"]["working"]} <= set(report["notRunAgain"])
    assert format_of(database) == released

    away.rename(folder)
    (half_removed := folder.with_name("removed-0123abcd")).mkdir()
    (half_removed / "being-removed").touch()
    report = mosaic("repair")
    assert (report["adopted"], report["setAside"], report["revoked"]) == (["new"], None, [])
    assert mosaic.ask("new", "SH echo here") == "here\n"
    assert mosaic.thread("working")["queue"] == 0


def test_a_waiting_command_hears_of_damage_and_a_record_that_could_not_be_written_is_not_trusted(mosaic):
    database = mosaic.root / "mosaic.db"
    mosaic("start", "fix")
    mosaic("allow", "fix", "taken-back.example")
    until(lambda: snapshots_of(database))
    take_snapshot(database, Occasion.DAILY)
    Path(mosaic.thread("fix")["workspace"]).with_name(".thread.json.mosaic-new").mkdir()  # So that no write succeeds.
    mosaic("deny", "fix", "taken-back.example")
    mosaic.occupy("fix")
    waiting = mosaic.spawn("send", "fix", "Hello", "--json")
    until(lambda: mosaic.thread("fix")["queue"] == 2)
    database.unlink()
    assert "is missing" in mosaic("doctor", status=1)["checks"][0]["detail"]
    assert "database-damaged" in waiting.communicate()[0]
    assert mosaic("repair")["stopped"] == ["fix"]
    assert [(thread["state"], thread["allowHosts"]) for thread in mosaic("ls")] == [("stopped", [])]
