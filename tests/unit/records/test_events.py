import pytest

from launcher.contract.events import EventKind
from launcher.records import Records, events
from launcher.system.paths import DataRoot


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "KEPT", 5)
    records = Records(DataRoot(tmp_path))
    records.database.rows("PRAGMA synchronous = OFF")
    return records


def add_thread(records, name):
    plain = dict.fromkeys(("project", "role", "harness", "adapter", "folder", "allow_hosts"), "x")
    return records.threads.add(name=name, needs_setup=False, **plain)


def test_a_threads_launch_log_keeps_its_newest_events_and_leaves_others_alone(records):
    quiet, busy = add_thread(records, "quiet"), add_thread(records, "busy")
    records.events.add(quiet, 0, EventKind.SPAWN)
    records.events.add_to_project("x", EventKind.LAUNCH_REVOKED)
    for run in range(20):
        records.events.add(busy, run, EventKind.EXIT)
    assert [event["run"] for event in records.events.of(busy, 0)] == [15, 16, 17, 18, 19]
    assert (len(records.events.of(quiet, 0)), records.events.launch_switch("x")["state"]) == (1, "revoked")


def test_floods_of_refusals_and_of_news_are_bounded_and_push_nothing_else_out(records):
    thread, cursor = add_thread(records, "t"), records.events.newest()
    records.events.add(thread, 1, EventKind.SPAWN)
    records.events.add(thread, 1, EventKind.ACTION_ALLOWED)
    for number in range(1000):
        records.events.add(thread, 1, EventKind.ACTION_REFUSED)
        records.threads.set_budget(thread, number)
    kinds = [event["kind"] for event in records.events.of(thread, 0)]
    assert kinds == ["spawn", "action.allowed", *["action.refused"] * 5]
    assert (records.events.has_expired(cursor), records.events.has_expired(records.events.newest())) == (True, False)
    assert records.database.value("SELECT count(*) FROM events") < 120


def test_a_write_to_a_thread_is_logged_with_its_commit_and_not_without(records):
    thread, cursor = add_thread(records, "t"), records.events.newest()
    with records.feed.watch() as watcher:
        with pytest.raises(ZeroDivisionError), records.transaction():
            records.threads.set_hosts(thread, ["example.org"])
            records.events.add(thread, 1, EventKind.SPAWN)
            raise ZeroDivisionError
        assert (watcher.take(), records.events.newest()) == ([], cursor)
        records.threads.set_hosts(thread, ["example.org"])
        (notice,) = watcher.take()
    assert [(each.thread_id, each.kind) for each in records.events.between(cursor, notice.event_id)] == [
        (thread.id, "changed")
    ]


def test_a_threads_events_outlast_it(records):
    records.events.add(thread := add_thread(records, "t"), 1, EventKind.ACTION_ALLOWED)
    records.threads.remove(thread)
    assert len(records.events.of(thread, 0)) == 1
