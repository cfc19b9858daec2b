"""A run, in order."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from launcher.contract.refusal import Code
from launcher.gateway.models import Providers
from launcher.gateway.server import Gateway
from launcher.records import Records
from launcher.rpc.dispatch import Dispatcher, as_refusal
from launcher.runs.counts import Counts
from launcher.runs.egress import proxy_for
from launcher.runs.ending import Cause, Ending, record_exit
from launcher.runs.link import Link, start_runner
from launcher.runs.planner import Planner
from launcher.runs.run import Run
from launcher.workspaces.lock import WorkspaceLocks
from sandbox.identity import identify


@dataclass(frozen=True)
class Sequence:
    records: Records
    locks: WorkspaceLocks
    planner: Planner
    counts: Counts
    providers: Providers
    dispatcher: Dispatcher

    async def perform(self, run: Run, attend: Callable[[Run], Awaitable[None]]) -> None:
        """Returns once the sandbox is empty and the lock is free, however the run ended."""
        thread, session = run.thread, run.session
        with run.scope:
            async with self.locks.hold(thread.workspace, thread.name) as lock:
                run.launch = await self.planner.launch(thread, session)
                run.id = self.records.runs.open(thread, session)
                collect = partial(self.counts.collect, thread, session, run.id, run.launch.installation.version)
                try:
                    await collect()
                    async with start_runner(run.launch.box, hold=[lock]) as link:
                        self._record_spawn(run, link)
                        gateway = Gateway(self.providers, run.launch.route, proxy_for(self.records, run))
                        await run.serve(link, gateway, self.dispatcher, partial(collect, live=True), attend)
                except Exception as error:
                    raise _blame(run, error) from None
                finally:
                    await collect()  # Shielded, and never fails.
                    record_exit(self.records, thread, run.id, run.ending or Ending(Cause.SHUTDOWN), run.status)

    def _record_spawn(self, run: Run, link: Link) -> None:
        pid, installation = link.sandbox.pid, run.launch.installation
        with self.records.transaction():
            self.records.runs.set_processes(run.id, [found] if pid and (found := identify(pid)) else [])
            self.records.events.add(
                run.thread,
                run.id,
                "spawn",
                pid=pid,
                session=run.session.id,
                harness=run.thread.harness,
                path=installation.program,
                version=installation.version,
                warning=" ".join(run.launch.cautions) or None,
            )


def _blame(run: Run, error: Exception) -> Exception:
    refusal = as_refusal(error)
    run.end(Ending(Cause.START_FAILED if refusal.code == Code.SANDBOX_FAILED else Cause.ERROR, refusal.message))
    return refusal
