"""Starts the supervisor's parts, and takes them down in order."""

import logging
import os
import signal
from collections.abc import Awaitable, Callable
from contextlib import aclosing, closing, suppress
from functools import partial

import trio

from launcher.config.load import LiveSettings, Settings
from launcher.config.shared_folders import remember_shared
from launcher.contract import views
from launcher.contract.refusal import StorageError
from launcher.engine.runs.runner_copy import remove_other_copies
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.features.overview.notify import notify_forever
from launcher.features.tasks.reminders import TaskReminders
from launcher.gateway.models.forward import Providers
from launcher.records import Records
from launcher.records.storage.integrity import check_before_serving
from launcher.records.storage.reserve import Reserve
from launcher.rpc.lifetime import Successor
from launcher.supervisor.backups import prune_daily, shut_down_at_damage, snapshot_daily
from launcher.supervisor.listener import accept_clients, bound, serve_signpost
from launcher.supervisor.preload import preload_soon
from launcher.supervisor.recovery import finish_leftovers, resume_interrupted, sweep
from launcher.supervisor.verbs import status_view
from launcher.supervisor.wiring import Parts
from launcher.system.paths import DataRoot
from launcher.system.remove_tree import remove_tree
from launcher.system.waiting import keep_at, next_multiple

log = logging.getLogger(__name__)


async def supervise(
    root: DataRoot, first_settings: Settings, greet: Callable[[views.Supervisor], None], inherited: int | None = None
) -> tuple[Successor, int] | None:
    """The caller holds the instance's lock. Returns after a shutdown.

    After a restart it returns the successor and the listening socket's descriptor, which that one gets as `inherited`.
    """
    handover: tuple[Successor, int] | None = None
    verified = check_before_serving(root)
    settings, records = LiveSettings(first_settings), Records(root)
    for folder in (root.locks, root.scratch, root.threads):
        folder.mkdir(0o700, exist_ok=True)
    for thread in records.threads.all():  # An earlier release kept no record of the folders that it shared.
        if not thread.private:
            remember_shared(root.path, thread.workspace)
    records.thread_files.write_all()
    providers = Providers(lambda: settings.current.environment)
    signals = trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

    def begin(what: str, chore: Callable[[], Awaitable[object]]) -> None:
        tasks.start_soon(keep_at, what, chore)

    async def shut_down_on_signal() -> None:
        await anext(received)
        lifetime.successor = None
        lifetime.ending.set()

    with (
        closing(records.database),
        bound(root.path, inherited, lambda: bool(handover)) as listener,
        signals as received,
    ):
        async with aclosing(providers), trio.open_nursery() as tasks:
            parts = Parts(root, settings, records, providers, tasks)
            lifetime, scheduler = parts.lifetime, parts.scheduler
            shut_down_at_damage(root, records.database, lifetime.ending.set)
            tasks.start_soon(shut_down_on_signal)
            records.database.keep_reserve(reserve := Reserve(root.database))
            begin("write what a full disk held back", partial(_catch_up, records, reserve))
            begin("send notifications", partial(notify_forever, records, settings))
            for leftover in root.scratch.iterdir():
                begin(f"delete {leftover}", partial(remove_tree, leftover))
            await tasks.start(serve_signpost, first_settings.path, first_settings.root)
            await sweep(records, parts.locks, parts.counts)
            parts.enforcer.remove_leftovers()
            await finish_leftovers(root, records, parts.removal)
            await parts.checkpointer.finish_interrupted(parts.locks)
            begin("delete old copies of the runner", partial(remove_other_copies, parts.runner_copy))
            scheduler.open()
            begin("take the daily snapshot", partial(snapshot_daily, root, records.database, verified=verified))
            begin("prune old charges and checks", partial(prune_daily, records))
            begin("poll the trackers", parts.trackers.poll_forever)
            begin("work through the landing queue", parts.landing_queue.work_forever)
            begin("follow the pull requests", parts.follower.follow_forever)
            begin("gather evidence as turns end", parts.turn_ends.follow_forever)
            begin("work through the tasks", parts.work.work_forever)
            begin("remind the PMs", TaskReminders(settings, records, scheduler).run)
            look_at_config = partial(_look_at_config, settings, records, scheduler)
            tasks.start_soon(accept_clients, listener, parts.dispatcher, look_at_config, parts.clients)
            preload_soon()
            if settings.current.config.resume_interrupted:
                begin("resume the turns that were cut off", partial(resume_interrupted, records, scheduler))
            greet(status_view(settings.current))

            await lifetime.ending.wait()
            if lifetime.successor:
                await parts.clients.tell_all_of_restart()
            await scheduler.shut_down()
            lifetime.dismiss_waiters()
            unwritten = records.database.unwritten_answers()
            for answer in unwritten:
                log.error("The disk had no room for this answer of %s:\n%s", answer["thread"], answer["text"])
            await trio.sleep(2 if unwritten else 0.05)  # This gives the last responses time to be sent.
            tasks.cancel_scope.cancel()
        if lifetime.successor:
            handover = lifetime.successor, os.dup(listener.fileno())
    return handover


def _look_at_config(settings: LiveSettings, records: Records, scheduler: Scheduler) -> list[str]:
    if settings.reload_if_edited():
        with suppress(StorageError):  # The database cannot be read, which the call itself will say.
            scheduler.reconsider(*records.threads.all())
        return settings.current.warnings
    return [f"{settings.problem} The last good settings stay in use."] if settings.problem else []


async def _catch_up(records: Records, reserve: Reserve) -> None:
    """Write what a full disk held back and take the reserve again, as soon as there is room."""
    while True:
        await trio.sleep_until(next_multiple(1))
        with suppress(StorageError):
            records.database.catch_up()
        records.thread_files.catch_up()
        reserve.refill()
