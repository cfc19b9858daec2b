"""Runs `mosaic work` over a backlog with dependencies, and kills the supervisor at random.

Each coder notes in its task's file that it was there, and that the work before it was, so the branch tells the story.
"""

import random
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.support.instance import commit, git, kill, until

TASKS_FOR_EACH_KILL = 6
BEST_OF = 2


@dataclass
class Report:
    kills: int = 0
    tasks: int = 0
    turns: Counter = field(default_factory=Counter)
    violations: list = field(default_factory=list)


class WorkChaos:
    def __init__(self, mosaic, seed):
        self.mosaic, self.repo = mosaic, mosaic.folder / "work"
        self.random, self.report = random.Random(seed), Report()
        self.order = {}

    def run(self, kills):
        git(self.mosaic.folder, "init", "-q", "-b", "main", self.repo)
        commit(self.repo, "README.md")
        self.mosaic.configure(projects={"app": {"repo": str(self.repo), "check": "! grep -qs early *.txt"}})
        self.mosaic.cwd = self.repo
        backlog = "".join(self.item(number) for number in range(TASKS_FOR_EACH_KILL * kills))
        self.mosaic("work", "-", "--budget", "none", "--parallel", 6, "--best-of", BEST_OF, "--no-wait", input=backlog)
        while self.report.kills < kills and self.is_running():
            self.kill_after_some_progress()
        until(lambda: not self.is_running(), seconds=60 + 5 * len(self.order), pause=0.5)
        self.check()
        return self.report

    def item(self, number):
        earlier = self.random.sample(sorted(self.order), min(number, self.random.choice((0, 1, 1, 2))))
        self.order[task := f"t-{number}"] = earlier
        has_all = "".join(f"test -e {each}.txt && " for each in earlier)
        write = f"{{ {has_all}git branch --show-current || echo early; }} > {task}.txt"
        commit_it = f"{write}; git add -A; git commit -qm {task}"
        once = f"git log --format=%s | grep -qx {task} || {{ {commit_it}; }}"
        after = f" (after {', '.join(earlier)})" if earlier else ""
        return f"- {task}: Write {task}{after}\n  SLEEP {self.random.random():.1f}\n  SH {once}\n"

    def status(self):
        with self.mosaic.served() as client:
            client.configure(project="app")
            return client.work_status()

    def is_running(self):
        return self.status()["state"] == "running"

    def kill_after_some_progress(self):
        """A turn that is cut off again and again is rightly given up, so a task gets done between two kills."""
        done = self.status()["done"]
        until(lambda: (now := self.status())["done"] > done or now["state"] != "running", seconds=120, pause=0.1)
        time.sleep(self.random.random())
        kill(self.mosaic.supervisor())
        self.report.kills += 1
        time.sleep(self.random.random() / 2)

    def check(self):
        report, threads = self.mosaic("report"), self.mosaic("ls")
        self.report.tasks = len(report["tasks"])
        self.report.turns.update(outcome for each in threads for outcome in self.mosaic.outcomes(each["name"]))
        self.expect(not report["needs"], f"a person is needed: {report['needs']}")
        landed = git(self.repo, "log", "--reverse", "--format=%s", "main").split("\n")[1:]
        self.expect(sorted(landed) == sorted(self.order), f"not each task has landed once: {Counter(landed)}")
        coders = Counter(each["task"] for each in threads)
        self.expect(coders == dict.fromkeys(self.order, BEST_OF), f"not each task was begun once: {coders}")
        for row in (row for row in report["tasks"] if row["task"] in landed):
            written = git(self.repo, "show", f"main:{row['task']}.txt")
            self.expect(written == f"mosaic/{row['threads'][0]}", f"{row['task']} has {written}, and not as in {row}")
        running = [each["name"] for each in threads if each["state"] != "stopped"]
        self.expect(not running, f"not stopped: {running}")
        self.expect(not (status := git(self.repo, "status", "--porcelain")), f"the folder is not at HEAD: {status}")

    def expect(self, holds, otherwise):
        if not holds:
            self.report.violations.append(otherwise)
