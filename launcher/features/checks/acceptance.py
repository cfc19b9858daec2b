"""Runs a task's acceptance lines, and decides what an agent may learn of one that has failed."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from launcher.contract.checks import NamedTest
from launcher.contract.tasks import Task
from launcher.engine.runs.one_shot import Line
from launcher.features.checks.checkouts import Checkouts, Subject
from launcher.features.checks.run import Checks
from launcher.records import Records
from launcher.records.checks import CheckRun
from launcher.records.threads import Thread

LOG_CHARACTERS = 4000

_DEFINES = r"""\b(?:def|func|fn|fun|function|void|it|test)\b[ (]+["'`]?"""
"""What stands before a test's name where the test is written."""


@dataclass(frozen=True)
class Miss:
    """An acceptance line that has failed, as an agent may be told of it."""

    line: str
    failing: list[str]
    log: str | None


@dataclass(frozen=True)
class Acceptance:
    records: Records
    checkouts: Checkouts
    checks: Checks

    async def run(self, task: Task, line: str, subject: Subject) -> CheckRun:
        files = tuple(self.records.tasks.files_of(task).items())
        return await self.checks.of_acceptance(subject, Line("acceptance line", line, files))

    async def first_miss(self, thread: Thread, commit: str) -> Miss | None:
        """The first line of the thread's task that fails twice on this commit of its mirror."""
        task = self.records.tasks.find(thread.project, thread.task) if thread.task else None
        if not (task and task.accept):
            return None
        subject = await self.checkouts.subject(thread, commit)
        for line in task.accept:
            if (await self.run(task, line, subject)).ok or (run := await self.run(task, line, subject)).ok:
                continue
            if files := self.records.tasks.files_of(task):
                return Miss(line, written_in(files, run.failing), None)
            return Miss(line, [str(test) for test in run.failing], run.end_of_log(LOG_CHARACTERS))
        return None


def written_in(files: Mapping[str, bytes], tests: Iterable[NamedTest]) -> list[str]:
    """The names of those of the tests that the files define.

    The agent's code ran beside the files and wrote into the log. It could give their text as the name of a test.
    """
    text = "\n".join(content.decode(errors="replace") for content in files.values())
    names = dict.fromkeys(test.function or test.place for test in tests)
    return [name for name in names if name in files or re.search(rf"""{_DEFINES}{re.escape(name)} ?[("'`{{]""", text)]
