"""The order of tasks, on the real database."""

from contextlib import closing

import pytest

from launcher.contract.refusal import Refusal
from launcher.contract.tasks import Origin, Snapshot, Task, TaskState
from launcher.features.tasks.add import Draft, add_tasks
from launcher.forges.drivers import closing_line
from launcher.records import Records
from launcher.system.paths import DataRoot

OPEN, CLOSED = TaskState.OPEN, TaskState.CLOSED


@pytest.fixture
def records(tmp_path):
    with closing((records := Records(DataRoot(tmp_path))).database):
        yield records


def add(records, ref, *after):
    return add_tasks(records, "p", [Draft(ref, "title", after=after)])[0]


def shown(records):
    return {task["task_ref"]: task["after"] for task in records.tasks.open("p")["open"]}


def test_a_task_is_freed_once_by_the_last_of_those_before_it(records):
    add(records, "A"), add(records, "B"), add(records, "C", "A", "B", "A")
    assert records.tasks.finish("p", "A") == records.tasks.finish("p", "unknown") == []
    assert shown(records) == {"B": [], "C": ["B"]}
    assert [task.ref for task in records.tasks.finish("p", "B")] == ["C"]
    assert records.tasks.finish("p", "B") == []
    done = records.tasks.get("p", "B")
    assert (done.state, closing_line(done)) == (CLOSED, None)
    assert done.added <= done.done


def test_cycles_and_unknown_references_are_refused(records):
    first = add(records, "A")
    add(records, "B", "A")
    records.tasks.end("p", first, TaskState.DELETED)
    for after, problem in (("B", "A after B after A|B after A after B"), ("A", "A after A"), ("Z", "no such task")):
        with pytest.raises(Refusal, match=problem):
            add(records, "A", after)
    assert shown(records) == {"B": []}


def test_a_trackers_task_is_done_from_its_landing_until_it_is_opened_again(records):
    def poll(state):
        records.tasks.take_snapshot("p", Origin("gitea", "url", "a/b"), Snapshot([Task("#1", state, "title")]))

    poll(OPEN)
    assert add(records, "A", "1").after == ("#1",)
    assert [task.ref for task in records.tasks.finish("p", "#1")] == ["A"]
    landed = records.tasks.get("p", "#1")
    assert (landed.state, closing_line(landed)) == (OPEN, "Closes #1")
    for state in (OPEN, CLOSED):
        poll(state)
        assert (shown(records), records.tasks.get("p", "#1").done) == ({"A": []}, landed.done)
    poll(OPEN)
    assert shown(records) == {"#1": [], "A": ["#1"]}


def test_the_order_follows_renames_and_forgets_an_earlier_tracker(records):
    both = [Task("#1", OPEN, "title"), Task("#2", OPEN, "title")]
    records.tasks.take_snapshot("p", Origin("vikunja", "url", "1"), Snapshot(both))
    add(records, "A", "#1")
    records.tasks.finish("p", "#2")
    records.tasks.take_snapshot("p", Origin("vikunja", "url", "1"), Snapshot(both, {"#1": "#2", "#2": "#1"}))
    assert shown(records) == {"#2": [], "A": ["#2"]}
    assert closing_line(records.tasks.get("p", "#1")) is None
    records.tasks.take_snapshot("p", Origin("gitea", "url", "a/b"), Snapshot(both))
    assert shown(records) == {"#1": [], "#2": [], "A": []}
