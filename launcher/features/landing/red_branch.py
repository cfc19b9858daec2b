"""Finds out whether a branch is red by itself, and has the queue go on once it no longer is."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import trio

from adapters.protocol.prompt import now
from launcher.config.load import LiveSettings
from launcher.contract.checks import CheckOutcome, CheckPurpose, NamedTest
from launcher.contract.failures import logged
from launcher.contract.tasks import Task, TaskState
from launcher.engine.clones.mirrors import Mirrors
from launcher.features.checks.checkouts import Checkouts
from launcher.features.checks.logs import MOST
from launcher.features.checks.run import Checks, until_settled
from launcher.features.checks.suites import Suites
from launcher.features.landing import events, wording
from launcher.features.landing.machine import LandingMachine
from launcher.git.git import is_local
from launcher.git.land import merge
from launcher.records import Records
from launcher.records.checks import CheckRun
from launcher.records.landings import Landing, LandingState
from launcher.records.red_branches import RedBranch
from launcher.records.threads import Thread
from launcher.system.clock import backoff

LOOK_SECONDS, REMOTE_LOOK_SECONDS = 5, 60
"""How often a red branch is fetched, to see whether it has moved."""
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 10, 900
"""Between the checks of a red branch that has not moved."""


@dataclass(frozen=True)
class BranchWatch:
    settings: LiveSettings
    records: Records
    mirrors: Mirrors
    checkouts: Checkouts
    checks: Checks
    suites: Suites
    machine: LandingMachine

    def known(self, landing: Landing, commit: str | None) -> RedBranch | None:
        """What is on record, if it is of this commit and of today's settings."""
        red = self.records.red_branches.of(landing)
        return red if red and (red.commit, red.rules) == (commit, self._rules(landing)) else None

    async def check(self, landing: Landing, author: Thread, commit: str, *, again: bool) -> RedBranch | None:
        """Check the landing's branch at this commit, and put the outcome on record. None if it is green."""
        rules = self._rules(landing)
        check = partial(self.checks.of_commit, author, commit, CheckPurpose.BRANCH, again=again)
        if (run := await until_settled(self.records, landing.project, check)).ok:
            self.note_green(landing)
            return None
        failing, earlier = await self.failing_in(run, author), self.records.red_branches.of(landing)
        with self.records.transaction():
            task = self._task_to_mend(landing, run, failing, earlier.task if earlier else None)
            since = earlier.since if earlier else now()
            self.records.red_branches.put(
                red := RedBranch(*landing.destination, commit, rules, run.outcome, failing, since, task)
            )
            if author.owner_id and task != (earlier and earlier.task):
                self.records.messages.inform(self.records.threads.get(author.owner_id), wording.news_of_red_branch(red))
        return red

    async def failing_in(self, run: CheckRun, author: Thread) -> Sequence[NamedTest]:
        """If the log names no test, the project's `tests` are run to name them. Flaky ones are left out."""
        failing = run.failing
        subject = await self.checkouts.subject(author, run.commit) if run.is_final and not failing else None
        if subject and subject.project.tests:
            results = (await self.suites.run(subject)).results
            failing = [*results.failing(), *(NamedTest(place, "") for place in results.unloadable)][:MOST]
        flaky = self.records.flakes.tests(author.project)
        return [test for test in failing if not test.is_among(flaky)] or failing

    def note_green(self, landing: Landing) -> None:
        """The task to mend it is done, by whomever."""
        if red := self.records.red_branches.of(landing):
            with self.records.transaction():
                self.records.red_branches.delete(red)
                if red.task:
                    self.records.tasks.finish(red.project, red.task)
                self._let_go(landing)

    async def wait_for_a_change(self, landing: Landing, author: Thread) -> None:
        """Then all that wait for this landing's branch are queued again."""
        pauses = (backoff(number, first=FIRST_PAUSE_SECONDS, longest=LONGEST_PAUSE_SECONDS) for number in count(1))
        next_check = trio.current_time() + next(pauses)
        while self.records.threads.get(author.id).hosts == author.hosts:
            await trio.sleep(
                LOOK_SECONDS if is_local(landing.source) and not landing.via_forge else REMOTE_LOOK_SECONDS
            )
            with logged(f"look at the red branch {landing.branch}"):
                if not (red := self.known(landing, await self._tip(landing, author))):
                    break
                if trio.current_time() >= next_check:
                    next_check = trio.current_time() + (pause := next(pauses))
                    if (await self.checks.of_commit(author, red.commit, CheckPurpose.BRANCH, again=True)).ok:
                        return self.note_green(landing)
                    next_check = trio.current_time() + pause
        return self._let_go(landing)

    async def _tip(self, landing: Landing, author: Thread) -> str | None:
        await self.mirrors.fetch(author, anew=True)
        with self.mirrors.opened(author) as (mirror, _):
            target = await merge.find_target(mirror, landing.branch)
        return target.base if target else None

    def _let_go(self, landing: Landing) -> None:
        waiting = (each for each in self.records.landings.open() if each.state is LandingState.AWAITS_BRANCH)
        self.machine.handle_all(
            (each for each in waiting if each.destination == landing.destination), events.BranchChanged()
        )

    def _rules(self, landing: Landing) -> str:
        return hashlib.sha256(ascii(self.settings.current.config.project(landing.project)).encode()).hexdigest()

    def _task_to_mend(
        self, landing: Landing, run: CheckRun, failing: Sequence[NamedTest], earlier: str | None
    ) -> str | None:
        """No agent can mend a registry's outage, a limit or a host that was denied."""
        if earlier or not (run.is_final or run.outcome is CheckOutcome.TIMED_OUT):
            return earlier
        refs = (f"mend-{number}" for number in count(1))
        ref = next(ref for ref in refs if not self.records.tasks.find(landing.project, ref))
        check = self.settings.current.config.project(landing.project).check or ""
        title, body = wording.task_to_mend(
            landing.branch, run.commit, check, failing, run.end_of_log(wording.LOG_CHARACTERS)
        )
        self.records.tasks.add(landing.project, [Task(ref, TaskState.OPEN, title, body)])
        return ref
