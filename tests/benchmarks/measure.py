"""How the benchmarks take and show their figures."""

import statistics
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from fixtures import pinned

PEERS = Path(__file__).resolve().parents[2] / ".tools/peers/node_modules"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    against: str
    theirs: float
    at_most: float
    unit: str = "ms"

    def __str__(self):
        ratio = self.ours / self.theirs
        figures = (
            f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 3}f} {self.unit}"
            for value in (self.ours, self.theirs)
        )
        target = f"{self.at_most:g}x, {'met' if ratio <= self.at_most else '**missed**'}"
        return f"| {self.work} | {next(figures)} | {self.against}: {next(figures)} | {ratio:.2f}x | {target} |"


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
