"""How the benchmarks take and show their figures."""

import statistics
import subprocess
import time
from dataclasses import dataclass

from fixtures import pinned
from tests.support.checkout import CHECKOUT

PEERS = CHECKOUT / ".tools/peers/node_modules"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    against: str | None = None
    theirs: float | None = None
    unit: str = "ms"

    def __str__(self):
        comparison = (
            f"{self.against}: {self._figure(self.theirs)} | {self.ours / self.theirs:.2f}x" if self.against else "|"
        )
        return f"| {self.work} | {self._figure(self.ours)} | {comparison} |"

    def _figure(self, value):
        return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 3}f} {self.unit}"


def timed(action):
    began = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - began)


def in_turn(*actions, rounds=21, between=lambda: None):
    """The median milliseconds of each. After a round to warm up they alternate, so that all meet the same machine."""
    table = []
    for _ in range(rounds + 1):
        table.append([])
        for action in actions:
            table[-1].append(timed(action))
            between()
    return [statistics.median(column) for column in zip(*table[1:], strict=True)]


def process(mosaic, *argv, **variables):
    """An action that runs a whole process in the instance's cleared environment."""
    environment = mosaic.environment | {"PATH": f"{pinned.node().parent}:/usr/bin:/bin"} | variables

    def run():
        done = subprocess.run(argv, env=environment, cwd=mosaic.cwd, stdin=subprocess.DEVNULL, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
