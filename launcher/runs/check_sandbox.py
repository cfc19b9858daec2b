"""Runs a project's set-up and check in a sandbox that has no harness, no model and no tools."""

from dataclasses import dataclass
from functools import partial

import trio

from adapters import inside
from launcher.config.settings import Project
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import Refusal
from launcher.gateway.ports import carry, on_host
from launcher.gateway.server import Gateway, accept_forever
from launcher.processes import Sink
from launcher.runs.disk_limit import DiskWatch
from launcher.runs.ending import Ending, over_limit
from launcher.runs.link import Link, SandboxSpec, start_runner
from launcher.runs.sandbox_command import run_command
from launcher.waiting import next_multiple
from sandbox.limits import Breach

_WITH_ONE_OUTPUT = ("/bin/sh", "-c", 'exec /bin/sh -c "$0" 2>&1')
"""Runs the line that follows it. With a single pipe, the log has the lines in the order in which they were written."""


@dataclass(frozen=True)
class Verdict:
    problem: str | None
    """Why the check is red, as a sentence."""
    is_final: bool = False
    """Whether the check itself gave it. A failed set-up, a limit or a deadline may go otherwise the next time."""


async def run_check(spec: SandboxSpec, project: Project, gateway: Gateway, output: Sink, disk: DiskWatch) -> Verdict:
    """The sandbox is empty when this returns."""
    verdict = Verdict(f"The check took over {project.check_seconds:g} s (checkSeconds).")
    breach: Breach | None = None
    outgrown: Ending | None = None

    async def ignore(_: object) -> None:
        pass

    async def watch_limits() -> None:
        nonlocal breach
        while not (breach := await link.guard.breach()):  # noqa: ASYNC110 - the watchdog has to poll
            await trio.sleep_until(next_multiple(0.25))
        services.cancel_scope.cancel()

    async def watch_disk() -> None:
        nonlocal outgrown
        outgrown = await disk.wait_for_breach()
        services.cancel_scope.cancel()

    await disk.begin()
    try:
        async with start_runner(spec) as link:
            async with trio.open_nursery() as services:
                services.cancel_scope.relative_deadline = project.check_seconds
                services.start_soon(link.listen, ignore)
                services.start_soon(watch_limits)
                services.start_soon(watch_disk)
                for port, listener in link.listeners.items():
                    handle = gateway.handle if port == inside.GATEWAY_PORT else partial(carry, on_host, port)
                    services.start_soon(accept_forever, listener, handle)
                try:
                    verdict = await _set_up_and_check(link, project, output)
                except Refusal:
                    if not link.guard.recorded_breach():  # At the memory limit, the kernel may kill the runner.
                        raise
                services.cancel_scope.cancel()
            if breach := breach or link.guard.recorded_breach():
                return Verdict(f"The check was ended, because {over_limit(breach, link.guard.limits)}.")
    except ExceptionGroup as group:
        raise as_refusal(group) from None
    if outgrown := outgrown or await disk.breach():
        return Verdict(f"The check was ended, because {outgrown}.")
    return verdict


async def _set_up_and_check(link: Link, project: Project, output: Sink) -> Verdict:
    assert project.check
    if project.setup and (status := await run_command(link, [*_WITH_ONE_OUTPUT, project.setup], output, output)):
        return Verdict(_failure("set-up", project.setup, status))
    status = await run_command(link, [*_WITH_ONE_OUTPUT, project.check], output, output)
    return Verdict(_failure("check", project.check, status) if status else None, is_final=status >= 0)


def _failure(what: str, line: str, status: int) -> str:
    shown = " ".join(line.split())
    how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
    return f"The {what} `{shown[:200]}{'...' * (len(shown) > 200)}` {how}."
