"""A run, in order."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import trio

from adapters.protocol.reports import Notice
from launcher.config.load import LiveSettings
from launcher.contract.events import EventKind
from launcher.contract.refusal import StorageError
from launcher.engine.runs import adapter_change
from launcher.engine.runs.clear import current_session
from launcher.engine.runs.counts import Counts
from launcher.engine.runs.disk_limit import watch_for
from launcher.engine.runs.egress import proxy_for
from launcher.engine.runs.ending import SANDBOX_VANISHED, Cause, Ending, record_exit
from launcher.engine.runs.link import Link, start_runner
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.runs.services import serve
from launcher.engine.runs.turn.harness import AgentRun, Harness
from launcher.engine.runs.turn.live_count import LiveCount
from launcher.engine.runs.turn.provider import KeySource, ProviderUse
from launcher.engine.runs.workspace_lock import WorkspaceLocks
from launcher.gateway.models.forward import Providers
from launcher.gateway.server import Gateway, Route
from launcher.git.locks import unlock_clone
from launcher.records import Records
from launcher.records.threads import Thread
from launcher.rpc.dispatch import Dispatcher
from sandbox.identity import identify

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunServices:
    """What all runs share."""

    records: Records
    locks: WorkspaceLocks
    planner: Planner
    counts: Counts
    providers: Providers
    dispatcher: Dispatcher
    keys: KeySource
    settings: LiveSettings
    restore_files: Callable[[Thread, int], Awaitable[None]]
    """Finishes an undo or a fork of the thread, given the workspace lock's descriptor."""


async def supervise_run(services: RunServices, run: AgentRun) -> None:
    """Returns once the sandbox is empty and the lock is free, however the run ended.

    Raises `Refusal` if the run could not be planned. After that point, `run.ending` says what happened.
    """
    records, thread, link = services.records, run.thread, None
    with run.scope:
        async with services.locks.hold(thread.workspace, thread.name) as lock:
            await services.restore_files(thread, lock)
            session = run.session = await current_session(records, services.counts, thread)
            plan = services.planner.plan(thread, session)
            secret = await services.keys.read(plan.secret, thread.id) if plan.secret else None
            run.plan = plan.with_token(secret)
            lost = adapter_change.loss(thread.adapter, plan.installation.adapter)
            if thread.adapter != plan.installation.adapter:
                name = await trio.to_thread.run_sync(adapter_change.transcript_for, session, plan.installation.adapter)
                records.sessions.set_transcript(session, name)
                session = run.session = replace(session, transcript=name)
            thread = _record_start(records, run)
            collect = partial(services.counts.collect, thread, session, run.id, plan.installation.version)
            try:
                remove_stale_git_locks(thread)
                await collect()
                if await services.counts.mend(thread, session, run.id):
                    await collect()
                counted, bwrap = [thread.workspace, thread.folder.home], plan.sandbox.bwrap.path
                run.disk = watch_for(services.settings, plan.disk_mib, counted, bwrap, session.store)
                await run.disk.begin()
                async with start_runner(plan.sandbox, hold=[lock]) as link:
                    _record_spawn(records, run, link)
                    count = LiveCount(partial(collect, live=True), partial(services.counts.read, session))
                    run.harness = Harness(run, records, count)
                    if lost:
                        run.harness.hear(Notice(lost, is_loss=True))
                    await serve(run, link, records, services.dispatcher, _gateway_for(services, run, secret))
            except Exception as error:
                run.fail(error)
            finally:
                await _clear_up_after_a_writer(run)
                remove_stale_git_locks(thread)
                await collect()  # This is shielded, and never fails.
                record_exit(records, thread, run.id, _settle_ending(run, link), run.status)
            with trio.CancelScope(shield=True), suppress(StorageError):  # On a full disk, the next run does it.
                await current_session(records, services.counts, thread)  # This finishes a handoff.


def _gateway_for(services: RunServices, run: AgentRun, key: str | None) -> Gateway:
    model, route = run.plan.model, None
    if model:
        run.harness.provider = ProviderUse(run, model, key, services.records, services.keys, services.settings)
        route = Route(run.harness.provider)
    return Gateway(services.providers, route, proxy_for(services.records, run, services.settings))


def _record_start(records: Records, run: AgentRun) -> Thread:
    """Returns the thread with the adapter that is about to run, by which its compactions have to be counted."""
    with records.transaction():
        records.threads.set_adapter(run.thread, run.plan.installation.adapter)
        run.id = records.runs.open(run.thread, run.session)
    run.thread = replace(run.thread, adapter=run.plan.installation.adapter)
    return run.thread


def _record_spawn(records: Records, run: AgentRun, link: Link) -> None:
    pid, installation = link.sandbox.pid, run.plan.installation
    with records.transaction():
        records.runs.set_processes(run.id, [found] if pid and (found := identify(pid)) else [])
        records.events.add(
            run.thread,
            run.id,
            EventKind.SPAWN,
            pid=pid,
            session=run.session.id,
            harness=run.thread.harness,
            path=installation.program,
            version=installation.version,
            warning=" ".join(run.plan.cautions) or None,
        )


def remove_stale_git_locks(thread: Thread) -> None:
    """The caller holds the workspace lock and has no sandbox up, so no git is at work in the clone."""
    if thread.private and thread.source:
        unlock_clone(thread.workspace)


async def _clear_up_after_a_writer(run: AgentRun) -> None:
    """A folder that the person shares is theirs, so nothing in it is cut."""
    if run.ending and run.ending.cause is Cause.DISK_FULL and run.disk.floor:
        with trio.move_on_after(60, shield=True):
            words = await run.disk.floor.clear_up([run.thread.folder.home, run.thread.folder.workspace])
            run.ending = replace(run.ending, detail=f"{run.ending}. {words}")


def _settle_ending(run: AgentRun, link: Link | None) -> Ending:
    """Only now that the sandbox is empty can a runner that crashed be told from one that was killed."""
    ending = run.ending or Ending(Cause.SHUTDOWN)
    if link and "Traceback" in (traceback := link.sandbox.complaint):
        detail = f"the runner crashed: {traceback.splitlines()[-1]}" if ending is SANDBOX_VANISHED else ending.detail
        ending = run.ending = replace(ending, detail=detail, traceback=traceback)
    if ending.traceback:
        log.error("The runner of %s crashed in run %d.\n%s", run.thread.name, run.id, ending.traceback)
    return ending
