"""`mosaic work` against the least time that its tasks could take. The coders are the stub."""

import random
import time

from tests.soak.benchmarks.measure import Row
from tests.support.instance import git
from tests.support.suites import commit_files

AT_ONCE, TURN_SECONDS, CHECK_SECONDS = 8, 5, 1


def backlog(tasks, turn_seconds):
    """Each task follows up to two of those before it. Returns the list, and the length of its longest chain."""
    chance, items, chains = random.Random(1), [], []
    for number in range(tasks):
        earlier = chance.sample(range(number), min(number, chance.choice((0, 1, 1, 2))))
        chains.append(1 + max((chains[each] for each in earlier), default=0))
        after = f" (after {', '.join(f'T-{each}' for each in earlier)})" if earlier else ""
        needs = "".join(f"test -e {each}.txt && " for each in earlier)
        commit = f"{needs}echo {number} > {number}.txt && git add -A && git commit -qm 'Add {number}'"
        items.append(f"- T-{number}: Add {number}{after}\n  SLEEP {turn_seconds}\n  SH {commit}\n")
    return "".join(items), max(chains)


def seconds_for(mosaic, project, markdown):
    (repo := mosaic.folder / project).mkdir()
    git(repo, "init", "-qb", "main")
    commit_files(repo, {"README.md": "An app.\n"})
    mosaic.configure(projects={project: {"repo": str(repo), "check": f"sleep {CHECK_SECONDS}"}})
    mosaic("ls")
    began = time.perf_counter()
    mosaic.run("work", "-", "--budget", "none", "--parallel", AT_ONCE, "--project", project, input=markdown)
    seconds = time.perf_counter() - began
    assert len(git(repo, "log", "--oneline").splitlines()) == 1 + markdown.count("- T-")
    return seconds


def hundred_tasks(mosaic):
    markdown, chain = backlog(100, TURN_SECONDS)
    bound = max(chain, 100 / AT_ONCE) * (TURN_SECONDS + CHECK_SECONDS)
    work = f"`mosaic work` on 100 tasks with chains of up to {chain}, 8 at once, turns of 5 s and a check of 1 s"
    yield Row(work, seconds_for(mosaic, "app", markdown), "the lower bound", bound, "s")


def thousand_tasks(mosaic):
    few, many = (seconds_for(mosaic, f"app{tasks}", backlog(tasks, TURN_SECONDS)[0]) / tasks for tasks in (100, 1000))
    yield Row("the same on 1,000 tasks, for each task", many, "on 100", few, "s")
