"""Works out the order that a plan implies. A set of tasks is an integer here, with a bit for each."""

import heapq
from collections import defaultdict
from collections.abc import Mapping

from launcher.features.tasks.markdown.dependencies import Order
from launcher.features.tasks.markdown.entries import Entry
from launcher.features.tasks.markdown.marks import Mark

MAX_AFTER = 100


def plan_order(stated: Order, members: Mapping[Entry, list[Entry]]) -> Order:
    """Each open task comes after the open ones above it, but `[P]` tasks that stand together run side by side.

    A closed task holds nothing back, so no order leads through one.
    """
    tasks = _sorted({task: [*(stated[task] or ()), *members[task]] for task in stated if task.mark is Mark.OPEN})
    places = {task: place for place, task in enumerate(tasks)}
    order = dict(stated)
    reach: list[int] = []
    stage = 0
    for place, task in enumerate(tasks):
        if not _runs_beside(task, tasks[stage]) or place - stage == MAX_AFTER:
            stage = place
        named = [*(stated[task] or ()), *members[task]]
        # Spec Kit names only some of what a task needs. In a numbered plan, a task that names any names all.
        wanted = 0 if task.number and stated[task] is not None else (1 << stage) - 1
        wanted |= sum({1 << places[each] for each in named if isinstance(each, Entry) and each in places})
        nearest: list[Entry | str] = []
        reached = 0
        while left := wanted & ~reached:
            last = left.bit_length() - 1
            nearest.append(tasks[last])
            reached |= reach[last]
        reach.append(reached | 1 << place)
        order[task] = [*(each for each in named if isinstance(each, str)), *reversed(nearest)]
    return order


def _runs_beside(task: Entry, first: Entry) -> bool:
    return task.is_parallel and first.is_parallel and task.node.parent is first.node.parent


def _sorted(named: Mapping[Entry, list[Entry | str]]) -> list[Entry]:
    """In the order of the text, except that a task moves behind those that it names. A cycle is left out."""
    followers = defaultdict[Entry, list[Entry]](list)
    waiting = dict.fromkeys(named, 0)
    for task, earlier in named.items():
        for each in earlier:
            if isinstance(each, Entry) and each in named:
                followers[each].append(task)
                waiting[task] += 1
    ready = [(task.node.line, task) for task in named if not waiting[task]]
    tasks = []
    while ready:
        _, task = heapq.heappop(ready)
        tasks.append(task)
        for follower in followers[task]:
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, (follower.node.line, follower))
    return tasks
