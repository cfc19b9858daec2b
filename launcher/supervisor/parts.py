"""Builds the supervisor's parts, each from those before it, and lists the verbs that they serve."""

import zlib
from collections.abc import Awaitable, Callable
from functools import partial

import trio

from launcher.config.loading import LiveSettings
from launcher.doctor.checks import Doctor
from launcher.gateway.models import Providers
from launcher.jobs.checkpointing import Checkpointing
from launcher.jobs.checks import Checks
from launcher.jobs.given_secrets import GivenSecrets
from launcher.jobs.jobs import Jobs
from launcher.jobs.keys import Keys
from launcher.jobs.mirrors import Mirrors
from launcher.jobs.past_states import PastStates
from launcher.jobs.preparations import Preparations
from launcher.landing.desk import Desk
from launcher.landing.integration import Integration
from launcher.landing.moving import Moving
from launcher.landing.outcomes import Outcomes
from launcher.landing.proposals import Proposals
from launcher.landing.pushes import Pushes
from launcher.landing.queue import LandingQueue
from launcher.landing.reverts import Reverts
from launcher.landing.review import Reviews
from launcher.landing.stacking import Stacking
from launcher.landing.take_backs import TakeBacks
from launcher.layout import DataRoot
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.report.gathering import Reports
from launcher.room import shortage
from launcher.rpc.clients import Clients
from launcher.rpc.dispatch import Dispatcher
from launcher.runs.counts import Counts
from launcher.runs.planner import Planner
from launcher.runs.runner_copy import make_runner_copy
from launcher.runs.sequence import RunServices, supervise_run
from launcher.scheduler.creation import Creation
from launcher.scheduler.machine import Runtime
from launcher.scheduler.removal import Removal
from launcher.scheduler.scheduler import Scheduler
from launcher.scheduler.sessions import SessionChanges
from launcher.scheduler.starting import Starting
from launcher.scheduler.undoing import Undoing
from launcher.tasks.polling import Trackers
from launcher.verbs.budget_notes import BudgetNotes
from launcher.verbs.checking import CheckVerbs
from launcher.verbs.connection import ConnectionVerbs
from launcher.verbs.conversation import ConversationVerbs
from launcher.verbs.disk import DiskVerbs
from launcher.verbs.hosts import HostVerbs
from launcher.verbs.init import InitVerbs
from launcher.verbs.landing import LandingVerbs
from launcher.verbs.lifetime import Lifetime
from launcher.verbs.messages import MessageVerbs
from launcher.verbs.model_choice import ModelChoiceVerbs
from launcher.verbs.overview import OverviewVerbs
from launcher.verbs.projects import ProjectVerbs
from launcher.verbs.pull_requests import PullRequestVerbs
from launcher.verbs.questions import QuestionVerbs
from launcher.verbs.report import ReportVerbs
from launcher.verbs.restart import RestartVerbs
from launcher.verbs.review import ReviewVerbs
from launcher.verbs.sandbox import SandboxVerbs
from launcher.verbs.sessions import SessionVerbs
from launcher.verbs.start import StartVerbs
from launcher.verbs.supervisor import SupervisorVerbs
from launcher.verbs.team import TeamVerbs
from launcher.verbs.threads import ThreadVerbs
from launcher.verbs.tool_calls import ToolCallVerbs
from launcher.verbs.undo import UndoVerbs
from launcher.verbs.views import Views
from launcher.verbs.watch import WatchVerbs
from launcher.verbs.work import WorkVerbs
from launcher.workspaces.lock import WorkspaceLocks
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
        mirrors = Mirrors(settings, planner, lambda thread: self.scheduler.activity(thread), jobs, tasks)
        preparations = Preparations(root, settings, records, planner, providers, jobs)
        checks = Checks(root, settings, records, planner, providers, jobs, preparations)
        past = PastStates(settings, records, mirrors)
        self.checkpointing = checkpointing = Checkpointing(records, planner, mirrors, past, jobs, tasks)
        self.trackers = Trackers(settings, records.tasks, keys)

        restore = checkpointing.restore_files
        services = RunServices(records, locks, planner, counts, providers, dispatcher, keys, settings, restore)
        runtime = _runtime(services, checkpointing, preparations)
        self.scheduler: Scheduler = Scheduler(settings, records, runtime, jobs, tasks)
        scheduler = self.scheduler
        creation = Creation(root, settings, records, planner, jobs)
        self.removal = removal = Removal(root, records, scheduler, jobs, mirrors, counts)
        starting = Starting(settings, records, scheduler, creation, removal)
        undoing = Undoing(root, services, scheduler, starting, mirrors, checkpointing)

        outcomes = Outcomes(settings, records, scheduler)
        take_backs = TakeBacks(settings, records, mirrors, outcomes)
        proposals = Proposals(settings, records, mirrors, take_backs, GivenSecrets(settings, keys))
        pushes = Pushes(mirrors, proposals)
        stacking, moving = Stacking(mirrors, proposals), Moving(settings, records, mirrors, outcomes, tasks)
        integration = Integration(settings, records, mirrors, checks, outcomes, stacking, moving, take_backs)
        reviews = Reviews(settings, records, scheduler, creation, removal, mirrors, outcomes)
        reverts = Reverts(settings, records, mirrors, creation, removal, take_backs)
        self.landing_queue = LandingQueue(records, integration, reviews, reverts, outcomes)
        desk = Desk(settings, records, mirrors, self.landing_queue, integration, reviews, outcomes, take_backs)

        shown = Views(settings, records, scheduler, counts)
        budget_notes = BudgetNotes(settings, records)
        doctor = partial(Doctor, planner=planner, enforcer=self.enforcer, keys=keys)
        dispatcher.add(
            [
                StartVerbs(settings, records, starting, mirrors, budget_notes, shown),
                ThreadVerbs(records, scheduler, removal, take_backs, budget_notes, shown),
                ModelChoiceVerbs(services, scheduler, shown),
                TeamVerbs(settings, records, scheduler, starting, mirrors, take_backs, shown),
                QuestionVerbs(records, shown),
                HostVerbs(settings, records, scheduler, shown),
                WorkVerbs(records, scheduler, mirrors, proposals, pushes),
                ReviewVerbs(records, scheduler, mirrors),
                CheckVerbs(records, mirrors, checks, proposals),
                LandingVerbs(settings, records, desk, reverts, lifetime),
                PullRequestVerbs(settings, records, mirrors, checks, keys, proposals, pushes),
                DiskVerbs(root, settings, records, mirrors, preparations.store),
                UndoVerbs(records, undoing, shown),
                ReportVerbs(Reports(settings, records, scheduler, self.counts), take_backs),
                ConversationVerbs(records),
                ToolCallVerbs(records, lifetime),
                OverviewVerbs(settings, records),
                WatchVerbs(records, scheduler, shown, lifetime),
                SandboxVerbs(records, scheduler),
                MessageVerbs(records, scheduler, lifetime),
                SessionVerbs(records, scheduler, SessionChanges(records, scheduler, locks, counts), shown),
                ProjectVerbs(records, self.trackers, take_backs),
                RestartVerbs(settings, records, scheduler, lifetime, self.clients),
                InitVerbs(settings, planner),
                ConnectionVerbs(settings, dispatcher),
                SupervisorVerbs(settings, records, scheduler, lifetime, doctor),
            ]
        )


def _runtime(services: RunServices, checkpointing: Checkpointing, preparations: Preparations) -> Runtime:
    def check_plan(thread: Thread) -> Callable[[], Awaitable[object]] | None:
        services.locks.check_free(thread.workspace)
        secret = services.planner.plan(thread, services.records.sessions.default(thread)).secret
        return partial(services.keys.read, secret) if secret and secret.command else None

    def workspace_was_replaced(thread: Thread) -> bool:
        return services.locks.was_replaced(thread.workspace, thread.name)

    def lack_of_room() -> str | None:
        return shortage(services.settings.current.root, services.settings.current.config.min_free_mib)

    supervise, lift_pause = partial(supervise_run, services), services.providers.lift_pause
    return Runtime(supervise, check_plan, workspace_was_replaced, lift_pause, checkpointing, lack_of_room, preparations)
