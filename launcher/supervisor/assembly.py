"""Builds the supervisor's parts, runs them, and takes them down in order."""

import signal
import zlib
from collections.abc import Callable
from contextlib import aclosing, closing, suppress

import trio

from launcher.config.settings import Settings
from launcher.contract import views
from launcher.contract.refusal import Refusal
from launcher.doctor.checks import Doctor
from launcher.gateway.models import Providers
from launcher.jobs.mirrors import Mirrors
from launcher.layout import DataRoot
from launcher.records import Records
from launcher.rpc.dispatch import Dispatcher
from launcher.runs.counts import Counts
from launcher.runs.planner import Planner
from launcher.runs.runner_copy import make_runner_copy, remove_other_copies
from launcher.runs.sequence import Sequence
from launcher.scheduler.creation import Creation
from launcher.scheduler.scheduler import Scheduler
from launcher.supervisor.listener import accept_clients, bound
from launcher.supervisor.notifier import notify_forever
from launcher.supervisor.sweep import sweep
from launcher.tasks.polling import Trackers
from launcher.verbs.connection import ConnectionVerbs
from launcher.verbs.messages import MessageVerbs
from launcher.verbs.projects import ProjectVerbs
from launcher.verbs.sandbox import SandboxVerbs
from launcher.verbs.sessions import SessionVerbs
from launcher.verbs.start import StartVerbs
from launcher.verbs.supervisor import Lifetime, SupervisorVerbs, status_view
from launcher.verbs.team import TeamVerbs
from launcher.verbs.threads import ThreadVerbs
from launcher.verbs.views import Views
from launcher.verbs.watch import WatchVerbs
from launcher.verbs.work import WorkVerbs
from launcher.workspaces.lock import WorkspaceLocks
from launcher.workspaces.removal import remove_tree
from sandbox.limits import Enforcer


async def supervise(root: DataRoot, settings: Settings, greet: Callable[[views.Supervisor], None]) -> None:
    """Call it with the instance's lock held. Returns after a shutdown."""
    records, dispatcher, lifetime = Records(root), Dispatcher(), Lifetime()
    for folder in (root.locks, root.scratch, root.threads):
        folder.mkdir(0o700, exist_ok=True)
    enforcer = Enforcer(f"mosaic-{zlib.crc32(bytes(root.path)):08x}")
    runner_copy = make_runner_copy(root.runners)
    planner = Planner(settings, records.sessions, dispatcher, enforcer, runner_copy)
    providers = Providers(settings.environment)
    sequence = Sequence(records, WorkspaceLocks(root.locks), planner, Counts(records, settings), providers, dispatcher)
    signals = trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

    async def shut_down_on_signal() -> None:
        await anext(received)
        lifetime.ending.set()

    with closing(records.database), bound(root.path) as listener, signals as received:
        async with aclosing(providers), trio.open_nursery() as tasks:
            scheduler, trackers = Scheduler(sequence, settings, tasks), Trackers(settings, records.tasks)
            dispatcher.add(_verbs(root, settings, sequence, scheduler, trackers, lifetime))
            dispatcher.add([SupervisorVerbs(settings, lifetime, Doctor(settings, planner, enforcer))])
            tasks.start_soon(shut_down_on_signal)
            tasks.start_soon(_catch_up, records)
            tasks.start_soon(notify_forever, records, settings)
            for leftover in root.scratch.iterdir():
                tasks.start_soon(remove_tree, leftover)
            await sweep(sequence)
            enforcer.remove_leftovers()
            scheduler.open()
            tasks.start_soon(trackers.poll_forever)
            tasks.start_soon(accept_clients, listener, dispatcher)
            tasks.start_soon(remove_other_copies, runner_copy)
            greet(status_view(settings))

            await lifetime.ending.wait()
            await scheduler.shut_down()
            lifetime.dismiss_waiters()
            await trio.sleep(0.05)  # For the last answers to be written.
            tasks.cancel_scope.cancel()


def _verbs(
    root: DataRoot, settings: Settings, sequence: Sequence, scheduler: Scheduler, trackers: Trackers, lifetime: Lifetime
) -> list[object]:
    records = sequence.records
    creation = Creation(root, settings, sequence, scheduler)
    mirrors = Mirrors(settings, sequence.planner)
    shown = Views(records, scheduler, sequence.counts)
    return [
        StartVerbs(settings, records, scheduler, creation, mirrors, shown),
        ThreadVerbs(records, scheduler, creation, mirrors, shown),
        TeamVerbs(settings, records, scheduler, creation, mirrors, shown),
        WorkVerbs(settings, records, scheduler, mirrors),
        WatchVerbs(records, scheduler, shown, lifetime),
        SandboxVerbs(records, scheduler),
        MessageVerbs(records, scheduler, lifetime),
        SessionVerbs(sequence, scheduler, shown),
        ProjectVerbs(records, trackers),
        ConnectionVerbs(settings, sequence.dispatcher),
    ]


async def _catch_up(records: Records) -> None:
    """Writes what a full disk held back, as soon as there is room."""
    while True:
        await trio.sleep(1)
        with suppress(Refusal):
            records.database.catch_up()
