"""The tasks that serve a run while it is up: its reports and tool calls, its network, and the watch on its limits."""

from functools import partial

import trio

from adapters.protocol import reports, sandbox_paths
from launcher.contract.events import EventKind
from launcher.engine.runs.ending import Cause, Ending, over_limit
from launcher.engine.runs.link import Link
from launcher.engine.runs.turn.harness import AgentRun
from launcher.gateway.egress.ports import carry, on_host
from launcher.gateway.models.prices import load_price_list
from launcher.gateway.server import Gateway, accept_forever
from launcher.records import Records
from launcher.rpc.access import Action, Agent, Caller, Who
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import Dispatcher
from launcher.rpc.wire import Request
from launcher.system.waiting import next_multiple

_THROTTLED = (Request, reports.Compacted, reports.TurnEnded, reports.TurnStarted, reports.Transcript, reports.Usage)


async def serve(run: AgentRun, link: Link, records: Records, dispatcher: Dispatcher, gateway: Gateway) -> None:
    """Returns once the runner is gone."""
    harness, caller = run.harness, _caller_for(run, records)

    async def hear(message: reports.Report | Request) -> None:
        if isinstance(message, _THROTTLED) and not run.ending:
            await harness.throttle.wait()
        if isinstance(message, Request):
            services.start_soon(dispatcher.answer, Call(caller, link.channel, message))
        else:
            harness.hear(message)

    async with run.connected(link), trio.open_nursery() as services:
        services.start_soon(accept_forever, link.listeners[sandbox_paths.GATEWAY_PORT], gateway.handle)
        for port in link.listeners.keys() - {sandbox_paths.GATEWAY_PORT}:
            services.start_soon(accept_forever, link.listeners[port], partial(carry, on_host, port))
        if gateway.route:
            services.start_soon(load_price_list)  # This is done while the harness starts.
        services.start_soon(harness.count.keep_up)
        services.start_soon(_watch_bwrap, run, link)
        services.start_soon(_watch_limits, run, link)
        services.start_soon(_watch_disk, run)
        await link.listen(hear)
        run.runner_is_gone()
        services.cancel_scope.cancel()


def _caller_for(run: AgentRun, records: Records) -> Caller:
    thread = run.thread

    def audit(action: Action) -> None:
        kind = EventKind.ACTION_REFUSED if action.code else EventKind.ACTION_ALLOWED
        records.eventually(lambda: records.events.add(thread, run.id, kind, **vars(action)))

    agent = Agent(thread.id, thread.name, thread.role, run.plan.role.tools, audit, is_ending=lambda: bool(run.ending))
    return Caller(Who.ROLE, thread.project, agent=agent)


async def _watch_limits(run: AgentRun, link: Link) -> None:
    while True:
        # It looks seldom while nothing is asked of the sandbox, so that idle threads cost next to nothing.
        with trio.move_on_at(next_multiple(10)):
            await run.changed.until(lambda: run.harness.turn or run.users)
            await trio.sleep_until(next_multiple(0.25))
        run.harness.meter.settle_if_due()
        run.harness.steps.settle()
        if breach := await link.guard.breach():
            return run.end(over_limit(breach, link.guard.limits))


async def _watch_disk(run: AgentRun) -> None:
    run.end(await run.disk.wait_for_breach())


async def _watch_bwrap(run: AgentRun, link: Link) -> None:
    await link.sandbox.bwrap_exited()
    await trio.sleep(0.5)  # If the runner went first, its last reports are still to be read.
    run.end(Ending(Cause.CRASH, "bwrap was killed"))
