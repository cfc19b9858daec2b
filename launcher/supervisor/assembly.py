"""Builds the supervisor's parts, runs them, and takes them down in order."""

import signal
import zlib
from collections.abc import Awaitable, Callable
from contextlib import aclosing, closing, suppress
from functools import partial

import trio

from launcher.config.settings import LiveSettings, Settings
from launcher.config.shared_folders import remember_shared
from launcher.contract import views
from launcher.contract.refusal import Refusal
from launcher.doctor.checks import Doctor
from launcher.gateway.models import Providers
from launcher.jobs.checkpointing import Checkpointing
from launcher.jobs.jobs import Jobs
from launcher.jobs.keys import Keys
from launcher.jobs.mirrors import Mirrors
from launcher.layout import DataRoot
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.report.gathering import Reports
from launcher.rpc.dispatch import Dispatcher
from launcher.runs.counts import Counts
from launcher.runs.planner import Planner
from launcher.runs.runner_copy import make_runner_copy, remove_other_copies
from launcher.runs.sequence import RunServices, supervise_run
from launcher.scheduler.creation import Creation
from launcher.scheduler.machine import Runtime
from launcher.scheduler.removal import Removal
from launcher.scheduler.scheduler import Scheduler
from launcher.scheduler.sessions import SessionChanges
from launcher.scheduler.starting import Starting
from launcher.scheduler.undoing import Undoing
from launcher.supervisor.listener import accept_clients, bound, serve_signpost
from launcher.supervisor.notifier import notify_forever
from launcher.supervisor.sweep import sweep
from launcher.tasks.polling import Trackers
from launcher.verbs.budget_notes import BudgetNotes
from launcher.verbs.connection import ConnectionVerbs
from launcher.verbs.hosts import HostVerbs
from launcher.verbs.init import InitVerbs
from launcher.verbs.messages import MessageVerbs
from launcher.verbs.model_choice import ModelChoiceVerbs
from launcher.verbs.projects import ProjectVerbs
from launcher.verbs.questions import QuestionVerbs
from launcher.verbs.report import ReportVerbs
from launcher.verbs.sandbox import SandboxVerbs
from launcher.verbs.sessions import SessionVerbs
from launcher.verbs.start import StartVerbs
from launcher.verbs.supervisor import Lifetime, SupervisorVerbs, status_view
from launcher.verbs.team import TeamVerbs
from launcher.verbs.threads import ThreadVerbs
from launcher.verbs.tool_calls import ToolCallVerbs
from launcher.verbs.undo import UndoVerbs
from launcher.verbs.views import Views
from launcher.verbs.watch import WatchVerbs
from launcher.verbs.work import WorkVerbs
from launcher.workspaces.lock import WorkspaceLocks
from launcher.workspaces.removal import remove_tree
from sandbox.limits import Enforcer


async def supervise(root: DataRoot, first_settings: Settings, greet: Callable[[views.Supervisor], None]) -> None:
    """The caller holds the instance's lock. Returns after a shutdown."""
    settings, records, lifetime = LiveSettings(first_settings), Records(root), Lifetime()
    for folder in (root.locks, root.scratch, root.threads):
        folder.mkdir(0o700, exist_ok=True)
    for thread in records.threads.all():  # An earlier release kept no record of the folders that it shared.
        if not thread.private:
            remember_shared(root.path, thread.workspace)
    enforcer = Enforcer(f"mosaic-{zlib.crc32(bytes(root.path)):08x}")
    runner_copy = make_runner_copy(root.runners)
    planner = Planner(settings, records.sessions, enforcer, runner_copy)
    locks, counts, dispatcher = WorkspaceLocks(root.locks), Counts(records, settings), Dispatcher()
    providers = Providers(lambda: settings.current.environment)
    signals = trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

    async def shut_down_on_signal() -> None:
        await anext(received)
        lifetime.ending.set()

    with closing(records.database), bound(root.path) as listener, signals as received:
        async with aclosing(providers), trio.open_nursery() as tasks:
            jobs = Jobs(tasks)
            keys = Keys(settings, jobs)
            mirrors = Mirrors(settings, planner, lambda thread: scheduler.activity(thread), jobs)
            checkpointing = Checkpointing(records, planner, mirrors, jobs, tasks)
            restore = checkpointing.restore_files
            services = RunServices(records, locks, planner, counts, providers, dispatcher, keys, settings, restore)
            scheduler: Scheduler = Scheduler(settings, records, _runtime(services, checkpointing), jobs, tasks)
            trackers = Trackers(settings, records.tasks, keys)
            doctor = partial(Doctor, planner=planner, enforcer=enforcer, keys=keys)
            dispatcher.add(_thread_verbs(root, settings, services, scheduler, jobs, lifetime, mirrors, checkpointing))
            dispatcher.add(
                [
                    ProjectVerbs(records, trackers),
                    InitVerbs(settings, planner),
                    ConnectionVerbs(settings, dispatcher),
                    SupervisorVerbs(settings, records, scheduler, lifetime, doctor),
                ]
            )
            tasks.start_soon(shut_down_on_signal)
            tasks.start_soon(_catch_up, records)
            tasks.start_soon(notify_forever, records, settings)
            for leftover in root.scratch.iterdir():
                tasks.start_soon(remove_tree, leftover)
            await tasks.start(serve_signpost, first_settings.path, first_settings.root)
            await sweep(records, locks, counts)
            enforcer.remove_leftovers()
            await checkpointing.finish_interrupted(locks)
            tasks.start_soon(remove_other_copies, runner_copy)
            scheduler.open()
            tasks.start_soon(trackers.poll_forever)
            tasks.start_soon(
                accept_clients, listener, dispatcher, partial(_look_at_config, settings, records, scheduler)
            )
            greet(status_view(settings.current))

            await lifetime.ending.wait()
            await scheduler.shut_down()
            lifetime.dismiss_waiters()
            await trio.sleep(0.05)  # This gives the last answers time to be written.
            tasks.cancel_scope.cancel()


def _look_at_config(settings: LiveSettings, records: Records, scheduler: Scheduler) -> list[str]:
    if settings.reload_if_edited():
        with suppress(Refusal):  # The database cannot be read, which the call itself will say.
            scheduler.reconsider(*records.threads.all())
        return settings.current.warnings
    return [f"{settings.problem} The last good settings stay in use."] if settings.problem else []


def _runtime(services: RunServices, checkpointing: Checkpointing) -> Runtime:
    def check_plan(thread: Thread) -> Callable[[], Awaitable[object]] | None:
        services.locks.check_free(thread.workspace)
        secret = services.planner.plan(thread, services.records.sessions.default(thread)).secret
        return partial(services.keys.read, secret) if secret and secret.command else None

    def workspace_was_replaced(thread: Thread) -> bool:
        return services.locks.was_replaced(thread.workspace, thread.name)

    def lift_pause(provider: str) -> None:
        services.providers.gates[provider].lift()

    return Runtime(partial(supervise_run, services), check_plan, workspace_was_replaced, lift_pause, checkpointing)


def _thread_verbs(
    root: DataRoot,
    settings: LiveSettings,
    services: RunServices,
    scheduler: Scheduler,
    jobs: Jobs,
    lifetime: Lifetime,
    mirrors: Mirrors,
    checkpointing: Checkpointing,
) -> list[object]:
    records, counts = services.records, services.counts
    creation = Creation(root, settings, records, services.planner, jobs)
    removal = Removal(root, records, scheduler, jobs, mirrors, counts)
    starting = Starting(settings, records, scheduler, creation, removal)
    shown = Views(settings, records, scheduler, counts)
    budget_notes = BudgetNotes(settings, records.threads, services.planner)
    return [
        StartVerbs(settings, records, starting, mirrors, budget_notes, shown),
        ThreadVerbs(records, scheduler, removal, budget_notes, shown),
        ModelChoiceVerbs(services, scheduler, budget_notes, shown),
        TeamVerbs(settings, records, scheduler, starting, mirrors, shown),
        QuestionVerbs(settings, records, shown),
        HostVerbs(settings, records, scheduler, shown),
        WorkVerbs(records, scheduler, mirrors),
        UndoVerbs(records, Undoing(root, services, scheduler, starting, mirrors, checkpointing), shown),
        ReportVerbs(Reports(settings, records, scheduler, counts)),
        ToolCallVerbs(records, lifetime),
        WatchVerbs(records, scheduler, shown, lifetime),
        SandboxVerbs(records, scheduler),
        MessageVerbs(records, scheduler, lifetime),
        SessionVerbs(records, scheduler, SessionChanges(records, scheduler, services.locks, counts), shown),
    ]


async def _catch_up(records: Records) -> None:
    """Write what a full disk held back, as soon as there is room."""
    while True:
        await trio.sleep(1)
        with suppress(Refusal):
            records.database.catch_up()
