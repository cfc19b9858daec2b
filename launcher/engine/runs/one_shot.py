"""Runs the lines of a check or a preparation in a sandbox that has no harness, no model and no tools."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import trio

from adapters.protocol import sandbox_paths
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import SandboxFailed
from launcher.engine.runs.disk_limit import DiskWatch
from launcher.engine.runs.ending import Ending, over_limit
from launcher.engine.runs.link import Link, SandboxSpec, start_runner
from launcher.engine.runs.sandbox_command import run_command
from launcher.gateway.egress.ports import carry, on_host
from launcher.gateway.server import Gateway, accept_forever
from launcher.system.processes import Sink
from launcher.system.waiting import next_multiple
from sandbox.limits import Breach

_WITH_ONE_OUTPUT = ("/bin/sh", "-c", 'exec /bin/sh -c "$0" 2>&1')
"""Runs the line that follows it. With a single pipe, the log has the lines in the order in which they were written."""


@dataclass(frozen=True)
class Line:
    name: str
    """What a person calls it, such as "set-up"."""
    text: str

    def __str__(self) -> str:
        shown = " ".join(self.text.split())
        return f"`{shown[:200]}{'...' * (len(shown) > 200)}`"


@dataclass(frozen=True)
class Deadline:
    seconds: float
    setting: str
    began: float = field(default_factory=trio.current_time)

    @property
    def at(self) -> float:
        return self.began + self.seconds

    def missed_by(self, name: str) -> str:
        return f"The {name} took over {self.seconds:g} s ({self.setting})."


@dataclass(frozen=True)
class Verdict:
    problem: str | None
    """Why it failed, as a sentence."""
    is_final: bool = False
    """Whether the last line itself gave it. A failed set-up, a limit or a deadline may go otherwise the next time."""


async def run_lines(
    spec: SandboxSpec, lines: Sequence[Line], deadline: Deadline, gateway: Gateway, output: Sink, disk: DiskWatch
) -> Verdict:
    """Stops at the first line that fails. The last one gives the whole its name. The sandbox is empty afterwards."""
    name = lines[-1].name
    verdict = Verdict(deadline.missed_by(name))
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
        link.sandbox.kill()
        services.cancel_scope.cancel()

    await disk.begin()
    try:
        async with start_runner(spec) as link:
            async with trio.open_nursery() as services:
                services.cancel_scope.deadline = deadline.at
                services.start_soon(link.listen, ignore)
                services.start_soon(watch_limits)
                services.start_soon(watch_disk)
                for port, listener in link.listeners.items():
                    handle = gateway.handle if port == sandbox_paths.GATEWAY_PORT else partial(carry, on_host, port)
                    services.start_soon(accept_forever, listener, handle)
                try:
                    verdict = await _run_in_order(link, lines, output)
                except SandboxFailed:
                    if not link.guard.recorded_breach():  # At the memory limit, the kernel may kill the runner.
                        raise
                services.cancel_scope.cancel()
            if breach := breach or link.guard.recorded_breach():
                return Verdict(f"The {name} was ended, because {over_limit(breach, link.guard.limits)}.")
    except ExceptionGroup as group:
        raise as_refusal(group) from None
    if outgrown := outgrown or await disk.breach():
        return Verdict(f"The {name} was ended, because {outgrown}.")
    return verdict


async def _run_in_order(link: Link, lines: Sequence[Line], output: Sink) -> Verdict:
    for line in lines:
        if status := await run_command(link, [*_WITH_ONE_OUTPUT, line.text], output, output):
            how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            return Verdict(f"The {line.name} {line} {how}.", is_final=line is lines[-1] and status > 0)
    return Verdict(None, is_final=True)
