"""Runs the lines of a check or a preparation in a fresh sandbox, which has no harness, no model and no tools."""

import errno
import io
import os
import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import trio

from adapters.protocol import sandbox_paths
from launcher.config.hosts import HostPort, parse_rules
from launcher.config.load import LiveSettings
from launcher.config.settings import Sandbox
from launcher.contract.checks import CheckOutcome
from launcher.contract.failures import as_refusal
from launcher.contract.refusal import SandboxFailed
from launcher.engine.jobs import Jobs
from launcher.engine.runs.disk_limit import DiskWatch, watch_for
from launcher.engine.runs.egress import MAX_DENIALS
from launcher.engine.runs.ending import Ending, over_limit
from launcher.engine.runs.job_log import JobLog
from launcher.engine.runs.link import Link, SandboxSpec, start_runner
from launcher.engine.runs.plan.planner import Planner
from launcher.engine.runs.sandbox_command import run_command
from launcher.gateway.egress.ports import carry, on_host
from launcher.gateway.egress.proxy import Proxy
from launcher.gateway.models.forward import Providers
from launcher.gateway.server import Gateway, accept_forever
from launcher.system.paths import DataRoot, ThreadFolder
from launcher.system.safe_open import open_regular
from launcher.system.waiting import next_multiple
from sandbox.limits import Breach

HANDED_BACK_MIB = 32

_WITH_ONE_OUTPUT = ("/bin/sh", "-c", 'exec /bin/sh -c "$0" 2>&1')
"""Runs the line that follows it. With a single pipe, the log has the lines in the order in which they were written."""
_PUT_FILE = ("/bin/sh", "-c", 'rm -rf "$0" && mkdir -p "${0%/*}" && cat > "$0" && chmod +x "$0"')


@dataclass(frozen=True)
class Line:
    name: str
    """What a person calls it, such as "set-up"."""
    text: str
    files: tuple[tuple[str, bytes], ...] = ()
    """Each is put at its path in the workspace just before the line runs, in place of whatever is there."""

    def __str__(self) -> str:
        shown = " ".join(self.text.split())
        return f"`{shown[:200]}...`" if len(shown) > 200 else f"`{shown}`"


@dataclass(frozen=True)
class Deadline:
    seconds: float
    setting: str
    began: float = field(default_factory=trio.current_time)

    @property
    def at(self) -> float:
        return self.began + self.seconds

    def missed_by(self, name: str) -> "Finished":
        return Finished(CheckOutcome.TIMED_OUT, f"The {name} took over {self.seconds:g} s ({self.setting}).")


@dataclass(frozen=True)
class Script:
    """What a fresh sandbox is to run, and what it is given."""

    lines: Sequence[Line]
    """They stop at the first that fails. The last one gives the whole its name, and those before it are its set-up."""
    sandbox: Sandbox
    environment: dict[str, str]
    deadline: Deadline
    hosts: Callable[[], Iterable[str]]
    """Those that it may reach now."""
    on_denial: Callable[[HostPort, HostPort], None]
    """Hears once of each host that was denied, and of the entry of `allowHosts` that would admit it."""
    hand_back: Sequence[str] = ()
    """Files to read once it has ended, by their paths in the home."""


@dataclass(frozen=True)
class Finished:
    outcome: CheckOutcome = CheckOutcome.PASSED
    problem: str | None = None
    """Why it failed, in whole sentences."""
    is_final: bool = False
    """Whether the last line itself gave the outcome. A set-up, a limit or a deadline may go otherwise the next time."""
    denied: dict[HostPort, HostPort] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """Those of `hand_back` that it left. They are untrusted."""


class FreshSandboxes:
    def __init__(
        self, root: DataRoot, settings: LiveSettings, planner: Planner, providers: Providers, jobs: Jobs
    ) -> None:
        self._root = root
        self._settings = settings
        self._planner = planner
        self._providers = providers
        self._jobs = jobs

    @contextmanager
    def scratch(self, purpose: str, when_deleted: Callable[[], None] = lambda: None) -> Iterator[ThreadFolder]:
        """A new, empty folder. Deleting dependencies can take longer than copying them, so nobody waits for that."""
        path = self._root.scratch / f"{purpose}_{secrets.token_hex(6)}"
        try:
            path.mkdir()
            yield ThreadFolder(path)
        finally:
            self._jobs.delete_soon(path, when_deleted)

    async def run(self, folder: ThreadFolder, script: Script, log: JobLog) -> Finished:
        """Run it on the folder's workspace and home. A fault of the machine is raised."""
        denied: dict[HostPort, HostPort] = {}

        def deny(asked: HostPort, needed: HostPort) -> None:
            if asked not in denied and len(denied) < MAX_DENIALS:
                denied[asked] = needed
                script.on_denial(asked, needed)

        proxy = Proxy(lambda: parse_rules(script.hosts()), deny, lambda: self._settings.current.environment)
        spec = self._planner.for_check(script.sandbox, folder, script.environment)
        writable = [folder.workspace, folder.home]
        disk = watch_for(self._settings, script.sandbox.limits.disk_mib, writable, spec.bwrap.path)
        finished = await _run_watched(spec, script, Gateway(self._providers, None, proxy), log, disk)
        files = {}
        for name in script.hand_back:
            try:
                files[name] = await trio.to_thread.run_sync(_read_left, folder, name)
            except OSError as error:
                log.say(f"Cannot read {sandbox_paths.HOME}/{name}: {error.strerror}.")
        return replace(finished, denied=denied, files=files)


async def _run_watched(spec: SandboxSpec, script: Script, gateway: Gateway, log: JobLog, disk: DiskWatch) -> Finished:
    """The sandbox is empty afterwards."""
    name = script.lines[-1].name
    finished = script.deadline.missed_by(name)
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
                services.cancel_scope.deadline = script.deadline.at
                services.start_soon(link.listen, ignore)
                services.start_soon(watch_limits)
                services.start_soon(watch_disk)
                for port, listener in link.listeners.items():
                    handle = gateway.handle if port == sandbox_paths.GATEWAY_PORT else partial(carry, on_host, port)
                    services.start_soon(accept_forever, listener, handle)
                try:
                    finished = await _run_in_order(link, script.lines, log)
                except SandboxFailed:
                    if not link.guard.recorded_breach():  # At the memory limit, the kernel may kill the runner.
                        raise
                services.cancel_scope.cancel()
            if breach := breach or link.guard.recorded_breach():
                return _ended(name, over_limit(breach, link.guard.limits))
    except ExceptionGroup as group:
        raise as_refusal(group) from None
    outgrown = outgrown or await disk.breach()
    return _ended(name, outgrown) if outgrown else finished


def _ended(name: str, cause: Ending) -> Finished:
    return Finished(CheckOutcome.OVER_LIMIT, f"The {name} was ended, because {cause}.")


async def _run_in_order(link: Link, lines: Sequence[Line], log: JobLog) -> Finished:
    for line in lines:
        if line.files and not await _put_files(link, line, log):
            return Finished(CheckOutcome.SETUP_FAILED, f"The files for the {line.name} could not be put in place.")
        if status := await run_command(link, [*_WITH_ONE_OUTPUT, line.text], log, log):
            how = f"exited with status {status}" if status > 0 else f"was killed by signal {-status}"
            outcome = CheckOutcome.FAILED if line is lines[-1] else CheckOutcome.SETUP_FAILED
            return Finished(outcome, f"The {line.name} {line} {how}.", is_final=line is lines[-1] and status > 0)
    return Finished(is_final=True)


async def _put_files(link: Link, line: Line, log: JobLog) -> bool:
    """They are written from inside, because the checkout's links could lead the host anywhere."""
    for path, content in line.files:
        if await run_command(link, [*_PUT_FILE, f"./{path}"], log, log, io.BytesIO(content)):
            return False
    return True


def _read_left(folder: ThreadFolder, name: str) -> bytes:
    with open_regular(folder.home, name) as descriptor, open(descriptor, "rb", closefd=False) as file:
        if os.fstat(descriptor).st_size > HANDED_BACK_MIB << 20:
            raise OSError(errno.EFBIG, f"It has over {HANDED_BACK_MIB} MiB")
        return file.read()
