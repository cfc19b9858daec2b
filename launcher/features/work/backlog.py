"""Puts a project's tasks into the order in which they are begun. No I/O."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from launcher.records.tasks import Pending

SLOWER_IN_A_CHAIN = 1.5
"""The next task of a chain has to wait for a landing too, while a place is free as soon as a turn has ended."""


@dataclass(frozen=True)
class Backlog:
    to_do: Mapping[str, Pending]
    """The tasks that agents may work on, each with those that it still waits for.

    The head of the longest chain comes first, and then the oldest.
    """
    chains: Mapping[str, int]

    @staticmethod
    def of(pending: Sequence[Pending]) -> "Backlog":
        chains = _chains(pending)
        free = sorted((task for task in pending if task.is_free), key=lambda task: -chains[task.ref])
        return Backlog({task.ref: replace(task, after=[*filter(chains.get, task.after)]) for task in free}, chains)

    def next_up(self, landing: Collection[str], places: int) -> Iterator[Pending]:
        """The tasks that are ready, and those for which a place is to be kept while the tasks before them land.

        That pays only in a chain which would outlast all other work.
        """
        for task in self.to_do.values():
            is_urgent = SLOWER_IN_A_CHAIN * self.chains[task.ref] >= len(self.to_do) / places
            if not task.after or (is_urgent and all(ref in landing for ref in task.after)):
                yield task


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
