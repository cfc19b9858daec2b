"""Builds the supervisor's parts, each from those before it, and lists the verbs that they serve."""

import zlib
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from launcher.config.load import LiveSettings
from launcher.engine.clones.checkpoints import Checkpointer
from launcher.engine.clones.given_secrets import GivenSecrets
from launcher.engine.clones.mirrors import Mirrors
from launcher.engine.clones.prepare import Preparations
from launcher.engine.clones.proposals import Proposals
from launcher.engine.clones.take_backs import TakeBacks
from launcher.engine.clones.undo_storage import UndoStorage
from launcher.engine.forges import Forges
from launcher.engine.jobs import Jobs
from launcher.engine.keys import Keys
from launcher.engine.runs.counts import Counts
from launcher.engine.runs.one_shot import FreshSandboxes
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.runs.runner_copy import make_runner_copy
from launcher.engine.runs.sequence import RunServices, supervise_run
from launcher.engine.runs.workspace_lock import WorkspaceLocks
from launcher.engine.scheduler.machine import Runtime
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.engine.views.threads import Views
from launcher.features.checks.acceptance import Acceptance
from launcher.features.checks.checkouts import Checkouts
from launcher.features.checks.run import Checks
from launcher.features.checks.suites import Suites
from launcher.features.checks.verbs import CheckVerbs
from launcher.features.evidence.examination import Examinations
from launcher.features.evidence.gathering import Gathering
from launcher.features.evidence.mutants import Mutants
from launcher.features.evidence.trees import TreeMaker
from launcher.features.evidence.turn_ends import TurnEnds
from launcher.features.evidence.verbs import EvidenceVerbs
from launcher.features.landing.attempt import Attempts
from launcher.features.landing.checking import Checking
from launcher.features.landing.clone_verbs import CloneVerbs
from launcher.features.landing.machine import LandingMachine
from launcher.features.landing.move import BranchMover
from launcher.features.landing.pushes import Pushes
from launcher.features.landing.queue import LandingQueue
from launcher.features.landing.red_branch import BranchWatch
from launcher.features.landing.requests import LandingRequests
from launcher.features.landing.reverts import Reverts
from launcher.features.landing.review import Reviews
from launcher.features.landing.stack import Stacker
from launcher.features.landing.verbs import LandingVerbs
from launcher.features.onboarding.doctor import Doctor
from launcher.features.onboarding.verbs import InitVerbs
from launcher.features.overview.disk import DiskVerbs
from launcher.features.overview.report import Reports
from launcher.features.overview.verbs import OverviewVerbs
from launcher.features.overview.watch import WatchVerbs
from launcher.features.pull_requests.actions import Actions
from launcher.features.pull_requests.branches import Branches
from launcher.features.pull_requests.endings import Endings
from launcher.features.pull_requests.follower import Follower
from launcher.features.pull_requests.publisher import Publisher
from launcher.features.pull_requests.verbs import PullRequestVerbs
from launcher.features.tasks.changes import TaskChanges
from launcher.features.tasks.sync import Trackers
from launcher.features.tasks.verbs import TaskVerbs
from launcher.features.threads.budget_notes import BudgetNotes
from launcher.features.threads.create import Creation
from launcher.features.threads.remove import Removal
from launcher.features.threads.sessions import SessionChanges
from launcher.features.threads.start import Starter
from launcher.features.threads.undo import Undoer
from launcher.features.threads.verbs.conversation import ConversationVerbs
from launcher.features.threads.verbs.hosts import HostVerbs
from launcher.features.threads.verbs.messages import MessageVerbs
from launcher.features.threads.verbs.sandbox import SandboxVerbs
from launcher.features.threads.verbs.sessions import SessionVerbs
from launcher.features.threads.verbs.start import StartVerbs
from launcher.features.threads.verbs.threads import ThreadVerbs
from launcher.features.work.coders import Coders
from launcher.features.work.loop import WorkLoop
from launcher.features.work.steps import Steps
from launcher.features.work.verbs import WorkVerbs
from launcher.gateway.models.forward import Providers
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.rpc.clients import Clients
from launcher.rpc.dispatch import Dispatcher
from launcher.rpc.lifetime import Lifetime
from launcher.supervisor.restart import RestartVerbs
from launcher.supervisor.verbs import SupervisorVerbs
from launcher.system.disk import shortage
from launcher.system.paths import DataRoot
from sandbox.limits import Enforcer


class Parts:
    """Only the supervisor's start and end see this. Each part is given just the others that it uses."""

    def __init__(
        self, root: DataRoot, settings: LiveSettings, records: Records, providers: Providers, tasks: trio.Nursery
    ) -> None:
        self.lifetime = lifetime = Lifetime()
        self.enforcer = Enforcer(f"mosaic-{zlib.crc32(bytes(root.path)):08x}")
        self.runner_copy = make_runner_copy(root.runners)
        self.locks = locks = WorkspaceLocks(root.locks)
        self.counts = counts = Counts(records, settings)
        self.dispatcher = dispatcher = Dispatcher()
        self.clients = Clients(dispatcher)
        planner = Planner(settings, records.sessions, self.enforcer, self.runner_copy)

        jobs = Jobs(tasks)
        keys = Keys(settings, jobs)
        forges = Forges(settings, records, keys)
        mirrors = Mirrors(settings, planner, forges, lambda thread: self.scheduler.activity(thread), jobs, tasks)
        sandboxes = FreshSandboxes(root, settings, planner, providers, jobs)
        preparations = Preparations(root, settings, sandboxes, jobs)
        checkouts = Checkouts(root, settings, records, sandboxes, preparations)
        checks, suites = Checks(settings, records, checkouts, jobs), Suites(records, checkouts)
        acceptance = Acceptance(records, checkouts, checks)
        past = UndoStorage(settings, records, mirrors)
        self.checkpointer = checkpointer = Checkpointer(records, planner, mirrors, past, jobs, tasks)

        restore = checkpointer.restore_files
        services = RunServices(records, locks, planner, counts, providers, dispatcher, keys, settings, restore)
        runtime = _runtime(services, checkpointer, preparations)
        self.scheduler: Scheduler = Scheduler(settings, records, runtime, jobs, tasks)
        scheduler = self.scheduler
        creation = Creation(root, settings, records, planner, forges, jobs)
        self.removal = removal = Removal(root, records, scheduler, jobs, mirrors, counts)
        starter = Starter(settings, records, scheduler, creation, removal)
        undoer = Undoer(root, services, scheduler, starter, mirrors, checkpointer)
        task_changes = TaskChanges(records, scheduler, acceptance)
        self.trackers = Trackers(settings, records.tasks, keys, task_changes)

        take_backs = TakeBacks(settings, records, mirrors)
        machine = LandingMachine(settings, records, scheduler, take_backs)
        proposals = Proposals(settings, records, mirrors, take_backs, GivenSecrets(settings, keys))
        pushes = Pushes(mirrors, proposals)

        trees = TreeMaker(mirrors)
        mutants = Mutants(records, suites, trees)
        examinations = Examinations(records, checkouts, checks, suites, trees, mutants)
        gathering = Gathering(settings, records, mirrors, proposals, examinations, jobs, tasks)
        self.turn_ends = TurnEnds(settings, records, gathering)

        branches = BranchWatch(settings, records, mirrors, checkouts, checks, suites, machine)
        checking = Checking(records, checks, branches, gathering, acceptance)
        stacker, mover = Stacker(mirrors, proposals), BranchMover(settings, records, mirrors, machine, tasks)
        on_the_forge = Branches(records, mirrors)
        publisher = Publisher(settings, records, mirrors, on_the_forge, proposals, gathering, machine)
        attempts = Attempts(
            settings, records, mirrors, checking, machine, stacker, mover, publisher.publish, take_backs
        )
        reviews = Reviews(settings, records, creation, removal, mirrors, gathering, machine)
        reverts = Reverts(settings, records, mirrors, creation, removal, take_backs)
        self.landing_queue = LandingQueue(settings, records, attempts, reviews, reverts, branches, machine)
        requests = LandingRequests(
            settings, records, mirrors, self.landing_queue, attempts, reviews, machine, take_backs
        )

        actions = Actions(settings, records, scheduler, mirrors, on_the_forge, proposals, attempts, machine)
        endings = Endings(records, scheduler, mirrors, on_the_forge, self.landing_queue, attempts, machine)
        self.follower = Follower(settings, records, forges, actions, endings, machine)
        by_hand = (pushes, on_the_forge, publisher, self.follower, self.landing_queue, attempts, machine)

        coders = Coders(records, scheduler)
        steps = Steps(
            settings, records, scheduler, coders, creation, take_backs, requests, checks, acceptance, gathering
        )
        self.work = WorkLoop(records, coders, steps)

        shown = Views(settings, records, scheduler, counts)
        budget_notes = BudgetNotes(settings, records)
        doctor = partial(Doctor, planner=planner, enforcer=self.enforcer, keys=keys, forges=forges)
        dispatcher.add(
            [
                StartVerbs(settings, records, starter, mirrors, budget_notes, shown, scheduler, take_backs),
                ThreadVerbs(records, scheduler, removal, take_backs, budget_notes, shown, planner, keys),
                MessageVerbs(records, scheduler, lifetime, shown),
                ConversationVerbs(records, lifetime),
                SessionVerbs(records, scheduler, SessionChanges(records, scheduler, locks, counts), shown, undoer),
                HostVerbs(settings, records, scheduler, shown),
                SandboxVerbs(records, scheduler),
                CloneVerbs(records, scheduler, mirrors, proposals, pushes, checks),
                CheckVerbs(records, mirrors, checks, proposals),
                EvidenceVerbs(records, mirrors, proposals, checkouts, gathering, mutants, jobs),
                LandingVerbs(settings, records, requests, reverts, lifetime),
                PullRequestVerbs(settings, records, mirrors, checks, gathering, proposals, *by_hand),
                TaskVerbs(records, self.trackers, take_backs, task_changes, gathering),
                WorkVerbs(settings, records, creation, self.trackers, task_changes, coders, steps, lifetime),
                OverviewVerbs(settings, records, Reports(settings, records, scheduler, counts, coders), take_backs),
                WatchVerbs(records, scheduler, shown, coders, lifetime),
                DiskVerbs(root, settings, records, mirrors, preparations.store),
                InitVerbs(settings, planner),
                RestartVerbs(settings, records, scheduler, lifetime, self.clients),
                SupervisorVerbs(settings, records, scheduler, lifetime, doctor, dispatcher),
            ]
        )


def _runtime(services: RunServices, checkpointer: Checkpointer, preparations: Preparations) -> Runtime:
    def check_plan(thread: Thread) -> Callable[[], Awaitable[object]] | None:
        services.locks.check_free(thread.workspace)
        secret = services.planner.plan(thread, services.records.sessions.default(thread)).secret
        return partial(services.keys.read, secret) if secret and secret.command else None

    def workspace_was_replaced(thread: Thread) -> bool:
        return services.locks.was_replaced(thread.workspace, thread.name)

    def lack_of_room() -> str | None:
        return shortage(services.settings.current.root, services.settings.current.config.min_free_mib)

    supervise, lift_pause = partial(supervise_run, services), services.providers.lift_pause
    return Runtime(supervise, check_plan, workspace_was_replaced, lift_pause, checkpointer, lack_of_room, preparations)
