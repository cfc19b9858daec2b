"""A data root that an earlier release left behind, with its supervisor killed mid-turn, is opened by this one."""

import pytest

from fixtures.releases import record
from tests.support.gates import KeyGate
from tests.support.instance import until, view_of


@pytest.fixture
def gate(mosaic, model):
    """Closed, it keeps `working` and `waiting` from running their queued messages."""
    with KeyGate(mosaic, model) as gate:
        yield gate


def old_part(new, old):
    """`new` without the keys that `old` lacks, at any depth."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: old_part(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [old_part(*pair) for pair in zip(new, old, strict=True)]
    return new


def assert_kept(new, old):
    assert old_part(new, old) == old


def settle(mosaic, *names):
    until(lambda: not any(mosaic.thread(name)["queue"] for name in names))


def test_all_that_the_release_showed_comes_through(mosaic, expected, gate):
    gate.close()
    # What a new supervisor must change: the run of `working` is gone, its turn has failed, and its store has been
    # collected. `waiting` no longer waits for a slot.
    working, waiting = view_of(expected["ls"], "working"), view_of(expected["ls"], "waiting")
    working.update(pid=None, turnStarted=None, queue=working["queue"] - 1, unread=working["unread"] + 1)
    del working["compactions"]["at"], expected["sessions"]["working"][0]["compactions"]["at"]
    for thread in (working, waiting):
        del thread["state"], thread["why"]

    threads = mosaic("ls")
    for thread in threads:  # No earlier release listed a turn that did not finish.
        thread["needs"] = [need for need in thread["needs"] if "did not finish its turn" not in need["text"]]
    assert_kept(threads, expected["ls"])
    for name, sessions in expected["sessions"].items():
        assert_kept(mosaic("sessions", name), sessions)
    for name, events in expected["events"].items():
        assert_kept(mosaic("events", name)[: len(events)], events)
    for project in record.PROJECTS:
        assert_kept(mosaic("task", "list", "--project", project), expected["task list"][project])
        assert_kept(mosaic("state", "--project", project), expected["state"][project])
    *unread, cut_off = mosaic("inbox")
    assert_kept(unread, expected["inbox"])
    for name, rows in expected["log"].items():
        assert_kept(mosaic("log", name), rows + [cut_off] * (name == "working"))


def test_queued_messages_run_once_and_both_cut_off_turns_can_be_resumed(mosaic, expected, gate):
    mosaic("ls")
    settle(mosaic, "working", "waiting")
    mosaic("shutdown")
    under_way, behind = (row["id"] for row in expected["log"]["working"])
    results = [row for row in mosaic("log", "working") if row["class"] == "RESULT"]
    assert [(row["replyTo"], row["ok"]) for row in results] == [(under_way, False), (behind, True)]
    assert "the supervisor died" in results[0]["text"]

    assert [thread["name"] for thread in mosaic("resume", "--interrupted")] == ["cut-earlier", "working"]
    assert mosaic("resume", "--interrupted") == []
    settle(mosaic, "cut-earlier", "working", "waiting")
    for name in ("cut-earlier", "working"):
        answer = mosaic("log", name)[-1]
        assert (answer["ok"], "SLEEP 600" in answer["text"]) == (True, True)
    assert mosaic.ask("waiting", "SH cat ran") == "first\nsecond\n"
    assert mosaic.ask("working", "SH ls; cat ran") == "ran\nbehind\n"


def test_a_result_waits_for_its_stopped_owner(mosaic, expected, gate):
    assert [view_of(mosaic("ls"), "stopped")[key] for key in ("state", "queue")] == ["stopped", 1]
    mosaic("resume", "stopped")
    settle(mosaic, "stopped")
    (said,) = mosaic("log", "stopped")[len(expected["log"]["stopped"]) :]
    assert "from helper" in said["text"]


def test_memory_counts_and_spend_go_on_from_where_they_were(mosaic, model, expected, gate):
    mosaic.use("pi-0.85.1", model, default=False)
    cost = mosaic("send", "coder", "Go on")["usage"]["cost"]
    assert "Worked." in model.requests[-1].text
    assert mosaic.thread("pm")["spent"] == pytest.approx(view_of(expected["ls"], "pm")["spent"] + cost)
    mosaic.ask("sessions", "COMPACT")
    assert mosaic.count("sessions") == (view_of(expected["ls"], "sessions")["compactions"]["count"] + 1, None)
