"""Puts a project's tasks into the order in which they are begun. No I/O."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from launcher.records.tasks import Pending


@dataclass(frozen=True)
class Backlog:
    to_do: frozenset[str]
    """The tasks that agents may work on, now or once those before them are done."""
    ready: Sequence[Pending]
    """Those that wait for no other. The head of the longest chain comes first, and then the oldest."""

    @staticmethod
    def of(pending: Sequence[Pending]) -> "Backlog":
        chains = _chains(pending)
        free = [task for task in pending if task.is_free]
        ready = (task for task in free if not any(ref in chains for ref in task.after))
        return Backlog(frozenset(task.ref for task in free), sorted(ready, key=lambda task: -chains[task.ref]))


def _chains(pending: Sequence[Pending]) -> dict[str, int]:
    """For each task, how many have to be done one after another from it on."""
    tasks = {task.ref: task for task in pending}
    lengths = dict.fromkeys(tasks, 1)
    unmeasured_followers = Counter(ref for task in pending for ref in task.after)
    measured = [task for task in pending if not unmeasured_followers[task.ref]]
    while measured:
        task = measured.pop()
        for ref in filter(tasks.__contains__, task.after):
            lengths[ref] = max(lengths[ref], lengths[task.ref] + 1)
            unmeasured_followers[ref] -= 1
            if not unmeasured_followers[ref]:
                measured.append(tasks[ref])
    return lengths
