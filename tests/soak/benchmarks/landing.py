"""The landing queue on a repository of 20,000 files."""

import itertools

from tests.soak.benchmarks.large_repository import large_repository
from tests.soak.benchmarks.measure import Row, in_turn, process
from tests.support.instance import MOSAIC, git

ROUNDS = 3


def ten_changes(mosaic):
    """Each thread makes a new commit before each round, so no check's result is remembered."""
    repo = large_repository(mosaic.home / "repo")
    mosaic.configure(projects={"app": {"repo": str(repo), "check": "sleep 5"}})
    names, numbers = [f"t{number}" for number in range(10)], itertools.count()
    for name in names:
        mosaic("start", name, "--repo", repo)

    def commit_in_each():
        for place, name in enumerate(names):
            file = f"{place}/{20 * place}/{1000 * place}.py"
            mosaic.run("exec", name, "--", "sh", "-c", f"echo {next(numbers)} >> {file} && git commit -qam Change")

    commit_in_each()
    land, check = process(mosaic, MOSAIC, "land", *names), process(mosaic, MOSAIC, "check", names[0])
    ours, theirs = in_turn(land, check, between=commit_in_each, rounds=ROUNDS)
    assert len(git(repo, "reflog", "--grep-reflog=mosaic land", "main").splitlines()) == ROUNDS + 1
    work = "`mosaic land` of ten threads on 20,000 files, with a check of 5 s"
    yield Row(work, ours / 1000, "`mosaic check` of one", theirs / 1000, "s")
