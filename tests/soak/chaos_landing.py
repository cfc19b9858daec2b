"""Lands changes and kills the supervisor while a person commits, switches, amends and prunes in the same repository.

Each change adds one file of its own, so the branch's files tell what became of it.
"""

import itertools
import random
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from launcher.client import Refusal
from tests.support.instance import commit, git, kill, until

AUTHORS = 3


@dataclass
class Report:
    kills: int = 0
    person: Counter = field(default_factory=Counter)
    landings: Counter = field(default_factory=Counter)
    violations: list = field(default_factory=list)


class Person:
    """Does one thing at a time, and tries again later where git refuses."""

    def __init__(self, repo, seed, report):
        self.repo, self.random, self.report = repo, random.Random(seed), report
        self.numbers = itertools.count()
        self.on_main, self.mistakes = set(), set()

    def act(self):
        action = self.random.choice([self.commit, self.commit_all, self.switch, self.amend, self.prune])
        self.report.person[action.__name__] += bool(action())

    def git(self, *words):
        identity = ("-c", "user.name=Person", "-c", "user.email=person@example.org")
        return not subprocess.run(["git", "-C", self.repo, *identity, *words], capture_output=True).returncode

    def commit(self, *options, name=None):
        (self.repo / (name := name or f"person-{next(self.numbers)}")).write_text(f"{name}\n")
        until(lambda: self.git("add", name) and self.git("commit", "-qm", name, *options), seconds=120)
        if git(self.repo, "branch", "--show-current") == "main":
            self.on_main.add(name)
        return True

    def commit_all(self):
        return self.commit("--all")

    def switch(self):
        return self.git("switch", "-q", "side" if git(self.repo, "branch", "--show-current") == "main" else "main")

    def amend(self):
        """Commits a file by mistake, long enough for a thread to start from it."""
        self.commit(name=(name := f"mistake-{next(self.numbers)}"))
        time.sleep(self.random.random())
        removal, amendment = ("rm", "-q", "--ignore-unmatch", name), ("commit", "--amend", "--no-edit", "--allow-empty")
        until(lambda: self.git(*removal) and self.git(*amendment), seconds=120)
        self.on_main.discard(name)
        self.mistakes.add(name)
        return True

    def prune(self):
        return self.git("gc", "-q", "--prune=now")


class LandingChaos:
    def __init__(self, mosaic, seed):
        self.mosaic, self.repo = mosaic, mosaic.folder / "landings"
        self.random, self.report = random.Random(seed), Report()
        self.person = Person(self.repo, seed, self.report)
        self.numbers = itertools.count()
        self.over = threading.Event()

    def run(self, kills):
        git(self.mosaic.folder, "init", "-q", "-b", "main", self.repo)
        commit(self.repo, "README.md")
        git(self.repo, "branch", "side")
        self.mosaic.configure(projects={"app": {"repo": str(self.repo), "land": {"branch": "main", "batch": 2}}})
        self.mosaic("ls")
        workers = [threading.Thread(target=self.keep_at, args=(work,)) for work in [self.live, *[self.land] * AUTHORS]]
        for worker in workers:
            worker.start()
        try:
            while self.report.kills < kills:
                self.kill_in_a_move()
        finally:
            self.over.set()
            for worker in workers:
                worker.join()
        until(lambda: not self.mosaic("queue"), seconds=120)
        self.check()
        return self.report

    def keep_at(self, work):
        try:
            while not self.over.is_set():
                work()
        except Exception as error:
            self.report.violations.append(f"{work.__name__} failed: {error!r}")

    def live(self):
        self.person.act()
        time.sleep(self.person.random.random())

    def land(self):
        name = f"change-{next(self.numbers)}"
        with suppress(Refusal), self.mosaic.client() as client:
            client.start(name, repo=str(self.repo))
            client.ask(name, f"SH echo {name} > {name} && git add {name} && git commit -qm {name}")
            client.stop(name)
            client.land(name)
            until(lambda: self.over.is_set() or client.thread(name)["landing"]["state"] != "queued", seconds=120)
        time.sleep(0.2)

    def kill_in_a_move(self):
        """At a random point after the objects have come. The person then does as git says, and deletes the lock."""
        deadline = time.monotonic() + 10
        time.sleep(3 * self.random.random())
        while not any(self.repo.glob(".git/objects/pack/*.keep")) and time.monotonic() < deadline:
            time.sleep(0.002)
        time.sleep(0.25 * self.random.random())
        kill(self.mosaic.supervisor())
        self.report.kills += 1
        with suppress(FileNotFoundError):
            if b"Mosaic" in (self.repo / ".git/index.lock").read_bytes():
                (self.repo / ".git/index.lock").unlink()
        time.sleep(self.random.random())
        self.mosaic("ls")

    def check(self):
        self.mosaic("report", "--project", "app")  # This looks for work that the person has undone.
        on_main = {*git(self.repo, "ls-tree", "--name-only", "main").split()}
        for thread in (each for each in self.mosaic("ls") if each["landing"]):
            name, landing = thread["name"], thread["landing"]
            outcome = "reverted" if landing["reverted"] else landing["state"]
            self.report.landings[outcome] += 1
            self.expect(outcome != "failed", f"{name} has failed: {landing['why']}")
            self.expect((name in on_main) == (outcome != "reverted"), f"{name} is {outcome}, and main disagrees")
        subjects = Counter(git(self.repo, "log", "--format=%s", "main").split("\n"))
        self.expect(max(subjects.values()) == 1, f"landed twice: {subjects.most_common(1)}")
        self.expect(not (lost := self.person.on_main - on_main), f"the person's files are lost: {lost}")
        self.expect(not (back := self.person.mistakes & on_main), f"amended files are back: {back}")
        self.expect(not (status := git(self.repo, "status", "--porcelain")), f"the folder is not at HEAD: {status}")
        left = [*self.repo.glob(".git/**/*.lock"), *self.repo.glob(".git/**/*.keep"), *self.repo.glob(".git/mosaic*")]
        self.expect(not left, f"left in the repository: {left}")
        self.expect(self.person.git("fsck", "--strict", "--no-dangling"), "the repository is damaged")

    def expect(self, holds, otherwise):
        if not holds:
            self.report.violations.append(otherwise)
