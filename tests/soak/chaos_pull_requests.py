"""Comments on pull requests and pushes to them while the supervisor is killed at random.

The stub answers with what it was told, so the posted answers show which comments have reached it, and how often.
"""

import random
import time
from dataclasses import dataclass, field

from tests.support.instance import kill, until
from tests.support.pull_requests import proposed

KILLS_FOR_EACH_AUTHOR = 4
"""An author has only so many rounds."""


@dataclass
class Report:
    kills: int = 0
    comments: int = 0
    pushes: int = 0
    violations: list = field(default_factory=list)


class PullRequestChaos:
    def __init__(self, mosaic, github, seed):
        self.mosaic, self.github = mosaic, github
        self.random, self.report = random.Random(seed), Report()

    def run(self, kills):
        for number in range(kills // KILLS_FOR_EACH_AUTHOR):
            self.live_through(f"t-{number}")
        return self.report

    def live_through(self, name):
        number, words, pushed = proposed(self.mosaic, name), [], []
        for _ in range(KILLS_FOR_EACH_AUTHOR):
            words.append(f"remark-{self.report.comments}.")
            self.github.comments[number].append(self.github.said("writer", words[-1]))
            self.report.comments += 1
            pushed += [self.push(f"mosaic/{name}")] if self.random.random() < 0.3 else []
            time.sleep(self.random.random())
            kill(self.mosaic.supervisor())
            self.report.kills += 1
            self.mosaic("ls")
        landing = until(lambda: self.if_at_rest(name, words[-1] in self.answers(number)), seconds=60, pause=0.1)
        counts = {word: self.answers(number).count(word) for word in words}
        history = self.github.git("rev-list", f"mosaic/{name}").split()
        # The stub merges nothing, so a push in the middle of a round may use up its tries.
        if landing["state"] == "proposed":
            self.expect({*counts.values()} == {1}, f"{name} has answered {counts}")
        else:
            self.expect("pushed to its pull request" in landing["why"], f"{name} has failed: {landing['why']}")
        self.expect({*pushed} <= {*history}, f"{name} has dropped a commit")
        self.expect(len(self.github.pulls) == number, f"{name} has two pull requests")

    def push(self, branch):
        head = self.github.git("rev-parse", branch)
        commit = self.github.git("commit-tree", "-p", head, "-m", f"Theirs {self.report.pushes}", f"{head}^{{tree}}")
        self.github.git("update-ref", f"refs/heads/{branch}", commit, head)
        self.report.pushes += 1
        return commit

    def answers(self, number):
        return "".join(each["body"] for each in self.github.comments[number] if "answers**" in each["body"])

    def if_at_rest(self, name, has_answered_all):
        landing = self.mosaic.thread(name)["landing"]
        state = landing["pullRequest"]["state"]
        return (state == "unattended" or (state == "awaits-merge" and has_answered_all)) and landing

    def expect(self, holds, otherwise):
        if not holds:
            self.report.violations.append(otherwise)
