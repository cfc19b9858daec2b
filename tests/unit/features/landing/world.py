"""The real landing queue, scheduler and database on a mock clock. Only git and the check are scripted.

A commit is a name such as `a.1`, and a tree is the names of its commits joined by `+`. The check fails on a tree with
a commit in `world.faulty`, unless the tree also has one that `world.mends` gives for that. Each fault fails a test of
its name.
"""

from collections import Counter
from contextlib import asynccontextmanager, contextmanager
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock, patch

import trio
from msgspec.structs import replace

from launcher.config.settings import Land, Project
from launcher.contract.checks import CheckOutcome, CheckPurpose, NamedTest
from launcher.contract.refusal import Unavailable
from launcher.features.checks.acceptance import Acceptance
from launcher.features.checks.run import put_on_record
from launcher.features.evidence.verdicts import found
from launcher.features.landing import events
from launcher.features.landing.attempt import Attempts
from launcher.features.landing.checking import Checking
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.move import BranchMover
from launcher.features.landing.queue import LandingQueue
from launcher.features.landing.red_branch import BranchWatch
from launcher.features.landing.requests import LandingRequests
from launcher.features.landing.review import Reviews
from launcher.features.landing.stack import AlarmRaised, Layer, Stacker
from launcher.git.land import merge, move_branch
from launcher.records.checks import CheckRun
from launcher.records.evidence import Stage
from tests.unit.engine.scheduler.world import open_world

CHECK_SECONDS = 4
DEADLINE = 600
GIT_SECONDS = 0.25


class ScriptedMirrors:
    def __init__(self, world):
        self._world = world
        self.forges = Mock(**{"takes_the_work_of.return_value": False})
        git = AsyncMock(**{"commit.return_value": "the start"})
        self._mirror = SimpleNamespace(git=git, source="/repo", keep_queued=AsyncMock())

    async def tip(self, thread, owner=None, after_turn=False):
        await trio.sleep(GIT_SECONDS)
        return self._world.tip_of(thread.name)

    async def tip_and_uncommitted(self, thread):
        return await self.tip(thread), []

    async def fetch(self, thread, anew=False):
        await trio.sleep(GIT_SECONDS)
        if self._world.fetch_error:
            raise self._world.fetch_error

    @contextmanager
    def opened(self, thread):
        yield self._mirror, None

    @asynccontextmanager
    async def exclusive(self, thread):
        yield self._mirror

    async def job(self, what, thread, work, *key):
        return await work()


class ScriptedStacker(Stacker):
    def __init__(self, world):
        super().__init__(world.mirrors, None)
        self._world = world

    async def _merge(self, member, target, below, project):
        await trio.sleep(GIT_SECONDS)
        tip, base = member.landing.tip, below[-1].combined.commit if below else target.base
        if tip in self._world.conflicting:
            raise merge.Conflict("it has a conflict.")
        if tip in self._world.secret and not member.landing.needs_no_alarm:
            raise AlarmRaised("it has a secret.")
        commits = {} if tip in base.split("+") else {f"{base}+{tip}": "Work"}
        combined = merge.Combined(base, next(iter(commits), base), commits, [], [tip])
        return Layer(member.landing, member.author, combined, ["ci"] if tip in self._world.protected else [], {})

    async def _up_to_an_obstacle(self, stack, target):
        return stack


class ScriptedReviews(Reviews):
    async def _request(self, landing, author):
        return "hang" if self._creation.reviewer_waits else "Review it."

    def _reviewer_for(self, landing, author):
        return landing


class LandingWorld:
    def __init__(self, threads):
        self.threads, self.records = threads, threads.records
        self.branch, self.moves, self.checks = "start", [], []
        self.commits, self.asked, self.menders = Counter(), Counter(), set()
        self.faulty, self.conflicting, self.secret, self.protected = set(), set(), set(), set()
        self.hanging, self.mends, self.verdicts, self.outage = set(), {}, {}, False
        self.flaking = lambda tree: []
        self.fetch_error = self.obstacle = None
        self.dies_in_next_move = self.reviewer_waits = False
        self.mirrors, self.pm = ScriptedMirrors(self), threads.add("pm")
        self.configure()
        self._start_supervisor()

    def configure(self, check="the check", **land):
        project = Project(check=check, check_seconds=DEADLINE, land=replace(Land(branch="main"), **land))
        self.threads.configure(projects={"stub": project}, min_free_mib=0)

    def author(self, name, **columns):
        self.commit(name)
        return self.threads.add(name, self.pm, source="/repo", **columns)

    def commit(self, name):
        self.commits[name] += 1
        return f"{name}.{self.commits[name]}"

    def tip_of(self, name):
        """An author among the `menders` has made a commit for each time that it was asked to mend its change."""
        requests = sum("did not land" in prompt for prompt in self.threads.prompts[name])
        if name in self.menders and requests > self.asked[name]:
            self.commit(name)
        self.asked[name] = requests
        return f"{name}.{self.commits[name]}"

    async def land(self, *authors):
        return await self.requests.add_for_person([author.name for author in authors])

    def landing(self, author):
        return self.records.landings.last_of(author.id)

    async def reaches(self, author, state):
        with trio.fail_after(1000):
            while self.landing(author).state != state:  # noqa: ASYNC110 - the clock is a mock
                await trio.sleep(0.125)
        return self.landing(author)

    def landed(self):
        return self.branch.split("+")[1:]

    def news(self):
        """What the authors' owner was told of their landings."""
        query = "SELECT text FROM messages WHERE recipient_id = ? AND sender = '(mosaic)' ORDER BY id"
        return [text for (text,) in self.records.database.rows(query, self.pm.id)]

    def connection(self):
        """A scope for a request, which ends with the supervisor that has taken it."""
        self._connections.append(scope := trio.CancelScope())
        if self._scope.cancel_called:
            scope.cancel()
        return scope

    async def restart(self):
        """The queue forgets all that is not on record, and the requests that are under way end."""
        over = self._over
        for scope in (self._scope, *self._connections):
            scope.cancel()
        await over.wait()
        if over is self._over:
            self._start_supervisor()

    def _start_supervisor(self):
        settings, records, mirrors, take_backs = self.threads.settings, self.records, self.mirrors, AsyncMock()
        self.machine = machine = LandingMachine(settings, records, self.threads.scheduler, Mock())
        mover = BranchMover(settings, records, mirrors, machine, self.threads.tasks)
        branches = BranchWatch(settings, records, mirrors, None, self, None, machine)
        checking = Checking(records, self, branches, self, Acceptance(records, self, self))
        attempts = Attempts(
            settings, records, mirrors, checking, machine, ScriptedStacker(self), mover, None, take_backs
        )
        reviews = ScriptedReviews(settings, records, self, self.threads.removal, mirrors, self, machine)
        queue = LandingQueue(settings, records, attempts, reviews, AsyncMock(), branches, machine)
        self.requests = LandingRequests(settings, records, mirrors, queue, attempts, reviews, machine, take_backs)
        self._scope, self._over, self._connections = trio.CancelScope(), trio.Event(), []

        async def work(scope, over):
            with scope:
                await self._serve(queue)
            over.set()

        self.threads.tasks.start_soon(work, self._scope, self._over)

    async def _serve(self, queue):
        await queue.work_forever()

    # These stand in for `Checks`, `Gathering`, `Creation` and the functions of git.

    async def of_commit(self, thread, tree, purpose, again=False, seconds=None, merge_of=None):
        known = self.records.checks.recall(tree)
        if purpose is CheckPurpose.BRANCH and known and known.ok and not again:
            return known
        commits, began = {*tree.split("+")}, trio.current_time()
        hangs = commits & self.hanging
        await trio.sleep(seconds or DEADLINE if hangs else CHECK_SECONDS)
        self.checks.append(tree)
        faults = (commits & self.faulty) - {self.mends[each] for each in commits & self.mends.keys()}
        failing = [NamedTest("tests", name) for name in (*sorted(faults), *self.flaking(tree))]
        outcome = "setup-failed" if self.outage else "timed-out" if hangs else "failed" if failing else "passed"
        facts = (CheckOutcome(outcome), outcome in ("failed", "passed"), None, trio.current_time() - began, None)
        run = CheckRun(thread.id, purpose, tree, tree, *facts, old_log="It is red.", project="stub", failing=failing)
        put_on_record(self.records, run)
        return run

    async def candidate(self, thread, tip):
        return None

    async def begin(self, candidate):
        gathered = found(self.verdicts.get(candidate.tip, "tested"), "It is scripted.")
        gathered |= {"size": {"files": 1, "added": 1, "removed": 0}}
        gathered |= {name: [] for name in ("notes", "uncommitted", "killed", "survivors")}
        return self.records.evidence.add(candidate.thread, "", candidate.tip, None, candidate.merged, gathered)

    async def wait(self, record, stage):
        self.records.evidence.update(record.id, Stage.COMPLETE)
        return self.records.evidence.get(record.id)

    async def written_by(self, candidate, tests):
        return [test for test in tests if test.name == f"test of {candidate.tip}"]

    async def create(self, landing, note):
        await trio.sleep(GIT_SECONDS)
        reviewer = self.threads.add(f"review-{self.commit('reviewers')}", self.pm)
        self.machine.handle(landing, events.ReviewerMade(reviewer.id))
        return reviewer

    async def find_target(self, mirror, branch):
        return merge.Target(branch, self.branch, "")

    def move(self, mirror, branch, base, tree, number):
        async def was_made():
            return f"{self.branch}+".startswith(f"{tree}+")

        async def make():
            await trio.sleep(GIT_SECONDS)
            if self.branch != base:
                raise move_branch.BranchMoved(branch)
            if self.obstacle:
                raise move_branch.InTheWay(self.obstacle)
            self.branch = tree
            self.moves.append(tree)
            if self.dies_in_next_move:
                self.dies_in_next_move = False
                raise Unavailable("The supervisor is gone.")

        return SimpleNamespace(was_made=was_made, make=make, switches=None)


@asynccontextmanager
async def open_landing_world(folder, kind=LandingWorld):
    async with open_world(folder) as threads:
        world = kind(threads)
        with (
            patch.object(merge, "find_target", world.find_target),
            patch.multiple(move_branch, Move=world.move, note_landed=AsyncMock()),
        ):
            yield world
            world._scope.cancel()
            await world._over.wait()
