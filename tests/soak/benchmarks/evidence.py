"""What evidence costs, in a project whose real pytest suite takes five seconds."""

import itertools
import statistics

from tests.soak.benchmarks.measure import Row, process, timed
from tests.support.instance import MOSAIC, git
from tests.support.suites import appends, calc_project, commit_files

ROUNDS = 3
SLOW_TEST = "import time\n\n\ndef test_slow():\n    time.sleep(5)\n"


def verdicts(mosaic):
    """Each change adds a function and its test. The evidence is asked for at once, so none of it is ready by chance."""
    (repo := mosaic.home / "repo").mkdir()
    git(repo, "init", "-qb", "main")
    commit_files(repo, {"tests/test_slow.py": SLOW_TEST})
    calc_project(mosaic, repo)
    names, numbers = [f"t{number}" for number in range(10)], itertools.count()
    for name in names:
        mosaic("start", name, "--repo", repo)

    def commit_in(*threads):
        for name in threads:
            module = f"part{next(numbers)}"
            code = appends(f"{module}.py", "def is_large(a):\n    return a > 10\n")
            test = appends(
                f"tests/test_{module}.py", f"import {module}\ndef test_it():\n    assert {module}.is_large(11)\n"
            )
            mosaic.run("exec", name, "--", "sh", "-c", f"{code} && {test} && git add -A && git commit -qm Change")

    def seconds(*words):
        return timed(process(mosaic, MOSAIC, *words)) / 1000

    def finish_evidence(*threads):
        for name in threads:
            assert mosaic("evidence", name, "--mutants")["verdict"] == "tested"

    def one_round():
        figures = []
        for name in names[:2]:  # The first also runs the branch's own tests, and the second finds that done.
            commit_in(name)
            figures.append(seconds("evidence", name))
            finish_evidence(name)
        figures.append(seconds("check", names[0]))
        commit_in(*names[2:])
        finish_evidence(*names)
        figures.append(seconds("land", *names))
        commit_in(*names)
        figures.append(seconds("land", *names))
        finish_evidence(*names)
        return figures

    first, later, check, warm, cold = map(statistics.median, zip(*(one_round() for _ in range(ROUNDS)), strict=True))
    for work, figure in (
        ("a change's verdict, with a pytest suite of 5 s", later),
        ("the same for the first change on a new commit of the branch", first),
        ("`mosaic land` of ten such changes whose evidence is ready", warm),
        ("the same with no evidence ready", cold),
    ):
        yield Row(work, figure, "`mosaic check` of one", check, "s")
