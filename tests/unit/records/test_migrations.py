"""Rows of the last release that its recorded data root lacks."""

import json
from contextlib import closing

import pytest

from launcher.contract.tasks import Origin
from launcher.records import Records
from launcher.records.storage.database import MIGRATIONS, Database
from launcher.system.paths import DataRoot


@pytest.fixture
def upgraded(tmp_path):
    """Takes a table and a row for it, puts that into a database of format 10, and opens it."""
    root, opened = DataRoot(tmp_path), []

    def upgrade(table, **columns):
        with closing(Database(root.database, MIGRATIONS[:10])) as old:
            old.rows("PRAGMA foreign_keys = OFF")
            old.insert(table, **columns)
        opened.append(Records(root))
        return opened[0]

    yield upgrade
    opened[0].database.close()


def test_a_tasks_origin_becomes_three_fields(upgraded):
    origin = "gitea https://example.org/my git me/app"
    records = upgraded("tasks", project="app", ref="#1", origin=origin, title="Title", body="", state="open")
    assert records.tasks.get("app", "#1").origin == Origin("gitea", "https://example.org/my git", "me/app")


def test_a_remembered_check_is_still_known(upgraded):
    run = upgraded("check_results", fingerprint="tree", ok=True, log="12 passed").checks.recall("tree")
    assert (run.ok, run.end_of_log(), run.view()["logFile"]) == (True, "12 passed", None)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"state": "blocked"}, "blocked"),
        ({"state": "blocked", "merged": "b2"}, "move-blocked"),
        ({"state": "in-review"}, "finding-reviewer"),
        ({"state": "in-review", "message": 1}, "in-review"),
    ],
)
def test_an_open_landing_gets_the_state_that_its_columns_meant(upgraded, old, new):
    plain = dict.fromkeys(("project", "thread", "source", "branch", "tip", "at", "since"), "x") | {"thread_id": 1}
    commits = json.dumps(['b1 Say "a b"', "a2 "])
    (landing,) = upgraded("landings", **plain, **old, attempts=1, commits=commits).landings.open()
    assert (landing.state, [*landing.commits.items()]) == (new, [("b1", 'Say "a b"'), ("a2", "")])


def test_a_task_loses_the_past_of_an_earlier_one_with_its_reference(tmp_path):
    landing = dict.fromkeys(("project", "thread", "source", "branch", "tip", "task"), "x") | {"state": "landed"}
    with closing(Database((root := DataRoot(tmp_path)).database, MIGRATIONS[:10])) as old:
        old.insert("tasks", project="x", ref="x", origin="local", state="open", title="Again", body="", added="2")
        for thread_id, at in ((1, "1"), (2, "3")):
            old.insert("roster", id=thread_id, project="x", name="x", role="coder", task="x")
            old.insert("landings", **landing, thread_id=thread_id, at=at, since=at, attempts=1)
    with closing((records := Records(root)).database):
        assert [each.task for each in records.landings.of_project("x")] == ["x~0", "x"]
