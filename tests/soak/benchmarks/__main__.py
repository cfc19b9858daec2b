"""`make bench`. Name some benchmarks to run only those."""

import sys
import tempfile
from pathlib import Path

from tests.soak.benchmarks import (
    against_peers,
    at_scale,
    console,
    dependencies,
    evidence,
    landing,
    large_repository,
    work,
)
from tests.support.instance import Instance

BENCHMARKS = (
    against_peers.starting,
    against_peers.listing,
    against_peers.warm_turn,
    against_peers.download,
    at_scale.collecting,
    at_scale.long_ledger,
    at_scale.large_database,
    at_scale.checkpoints,
    at_scale.busy_neighbour,
    at_scale.many_tasks,
    at_scale.idle_threads,
    large_repository.one_change,
    large_repository.second_thread,
    large_repository.syncing,
    landing.ten_changes,
    evidence.verdicts,
    work.hundred_tasks,
    work.thousand_tasks,
    dependencies.prepared,
    console.pages,
)

print("| work | Mosaic | against | ratio |\n|---|---|---|---|")
for benchmark in (each for each in BENCHMARKS if each.__name__ in sys.argv[1:] or not sys.argv[1:]):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:  # On a real disk, where syncs cost what they cost.
        mosaic = Instance(Path(folder))
        try:
            for row in benchmark(mosaic):
                print(row, flush=True)
        finally:
            mosaic.close()
