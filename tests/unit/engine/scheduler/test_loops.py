"""What counts toward the bound on a team that gets nowhere, and what begins the count anew."""

import pytest

from launcher.contract.events import EventKind
from launcher.contract.refusal import LimitReached
from launcher.contract.tasks import TaskState
from launcher.engine.scheduler.limits import check_may_launch, check_may_send
from launcher.engine.scheduler.loops import MORE_FOR_EACH_THREAD, MOST_STEPS, is_paused
from launcher.features.tasks.add import Draft, add_tasks

BOUND = MOST_STEPS + MORE_FOR_EACH_THREAD


def use(world, pm, tool, times):
    for _ in range(times):
        world.records.events.add(pm, None, EventKind.ACTION_ALLOWED, tool=tool, target="coder")


@pytest.mark.parametrize(
    ("tool", "words"),
    [("launch", "launch.es. of"), ("send", "message.s. to"), ("answer", "answer.s. to"), ("land", "landing.s. of")],
)
async def test_at_the_bound_a_pm_is_refused_within_its_turn_and_then_paused(world, tool, words):
    coder = world.add("coder", pm := world.add("pm"))
    use(world, pm, "stop", 10)
    use(world, pm, tool, BOUND - 1)
    assert not is_paused(world.records, pm)
    use(world, pm, tool, 1)
    for step in (lambda: check_may_launch(world.records, pm), lambda: check_may_send(world.records, pm, coder)):
        with pytest.raises(LimitReached, match=f"{BOUND} {words} coder"):
            step()
    assert (is_paused(world.records, pm), is_paused(world.records, coder)) == (True, False)


@pytest.mark.parametrize(("made_up", "worked_on"), [(False, False), (True, False), (True, True)])
async def test_a_finished_task_begins_the_count_anew_unless_the_pm_has_only_made_it_up(world, made_up, worked_on):
    pm = world.add("pm")
    (task,) = add_tasks(world.records, "stub", [Draft("T-1", "A task")], pm.id if made_up else None)
    world.add("coder", pm, task="T-1" if worked_on else None)
    use(world, pm, "send", BOUND)
    world.records.tasks.end("stub", task, TaskState.CLOSED)
    assert is_paused(world.records, pm) == (made_up and not worked_on)
