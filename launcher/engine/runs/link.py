"""The supervisor's end of the socket to a runner. Everything that arrives here left a sandbox, so it is untrusted."""

import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    suppress,
)
from dataclasses import dataclass, field
from itertools import count
from typing import get_args, get_type_hints

import msgspec
import trio

from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import STOP_SECONDS, Configure, Execute, HarnessSpec, Kill, Open, OpenSocket, Order
from adapters.protocol.reports import CommandEnded, CommandStarted, Ready, Report
from adapters.protocol.wire import notification
from launcher.contract.refusal import SandboxFailed, UnsafeMount
from launcher.engine.runs.plan.mounts import PYTHON
from launcher.rpc import wire
from launcher.rpc.channel import Channel
from launcher.system.waiting import Signal
from sandbox.bwrap import Bwrap
from sandbox.limits import Guard
from sandbox.plan import BadMount, Plan
from sandbox.process import Sandbox, spawn

READY_SECONDS = 30
GRACE_SECONDS = STOP_SECONDS + 2
"""How long a runner has to exit after we hang up. It kills its harness sooner, so only a stuck runner runs out."""

_REPORTS = {report.__name__: report for report in get_args(Report)}
# msgspec reads a named tuple only from an array, so each report has a struct with the same fields to check them.
_REPORT_FIELDS = {name: msgspec.defstruct(name, get_type_hints(report).items()) for name, report in _REPORTS.items()}


class RunnerCrashed(SandboxFailed):
    """The runner raised an exception before it was ready."""

    def __init__(self, traceback: str) -> None:
        problem = f"The sandbox's runner crashed while it started: {traceback.splitlines()[-1][:500]}"
        super().__init__(f"{problem}. `mosaic doctor` looks for the cause.")
        self.traceback = traceback


@dataclass(frozen=True)
class SandboxSpec:
    """Everything that is needed to start a sandbox."""

    bwrap: Bwrap
    plan: Plan
    configure: Configure
    guard: Callable[[], AbstractContextManager[Guard]]


@dataclass
class Command:
    """A command that the supervisor runs in a sandbox."""

    number: int
    pipes: list[int] = field(default_factory=list)
    """The command's stdin, stdout and stderr, or its terminal."""
    started: bool = False
    status: int | None = None

    def close_pipes(self) -> None:
        while self.pipes:
            os.close(self.pipes.pop())


class Link:
    """The connection to one runner. It sends orders, receives reports and tracks the commands that it started."""

    def __init__(self, channel: Channel, sandbox: Sandbox, guard: Guard) -> None:
        self.guard = guard
        self.channel = channel
        self.sandbox = sandbox
        self.listeners: dict[int, socket.socket] = {}
        """The listening sockets on the sandbox's loopback, by port."""
        self._commands: dict[int, Command] = {}
        self._numbers = count(1)
        self._changed = Signal()
        self._runner_gone = False

    async def order(self, order: Order) -> None:
        await self.channel.send(notification(order))

    async def listen(self, hear: Callable[[Report | wire.Request], Awaitable[None]]) -> None:
        """Pass each report and request to `hear` until the runner is gone. Commands make progress only meanwhile."""
        try:
            with suppress(EOFError):
                while True:
                    match await self._receive():
                        case CommandStarted(number, descriptors):
                            self._command_started(number, Command(number, self.channel.take_descriptors(descriptors)))
                        case CommandEnded(number, status) if number in self._commands:
                            self._commands[number].status = status
                            self._changed.fire()
                        case message if message is not None:
                            await hear(message)
        finally:
            self._runner_gone = True
            self._changed.fire()

    def execute(self, argv: Sequence[str], terminal: Json | None = None) -> AbstractAsyncContextManager[Command]:
        """Start a command in the sandbox. It is killed if it outlasts the block."""
        return self._begin(lambda number: Execute(number, list(argv), terminal))

    def open_harness(self, spec: HarnessSpec, terminal: Json) -> AbstractAsyncContextManager[Command]:
        return self._begin(lambda number: Open(number, spec._replace(interactive=True), terminal))

    async def end(self, command: Command) -> None:
        """End a command, and wait until it or the sandbox has ended."""
        with suppress(SandboxFailed):
            await self.order(Kill(command.number))
            await self.status_of(command)

    async def new_socket(self, family: int) -> trio.socket.SocketType:
        """Return a socket in the sandbox's network, which the supervisor can connect to the sandbox's loopback."""
        with suppress(SandboxFailed):
            async with self._begin(lambda number: OpenSocket(number, family)) as command:
                command.status = 0
                if command.pipes:
                    return trio.socket.from_stdlib_socket(socket.socket(fileno=command.pipes.pop()))
        raise ConnectionRefusedError

    @asynccontextmanager
    async def _begin(self, order: Callable[[int], Order]) -> AsyncIterator[Command]:
        number = next(self._numbers)
        command = self._commands[number] = Command(number)
        try:
            await self.order(order(number))
            await self._until(lambda: command.started)
            yield command
        finally:
            del self._commands[number]
            command.close_pipes()
            if command.status is None:
                with trio.move_on_after(1, shield=True):
                    await self.order(Kill(number))

    async def status_of(self, command: Command) -> int:
        await self._until(lambda: command.status is not None)
        assert command.status is not None
        return command.status

    async def _until(self, condition: Callable[[], object]) -> None:
        await self._changed.until(lambda: condition() or self._runner_gone)
        if not condition():
            raise SandboxFailed("The sandbox ended before the command did.")

    def _command_started(self, number: int, started: Command) -> None:
        if number in self._commands:
            self._commands[number].pipes, self._commands[number].started = started.pipes, True
            self._changed.fire()
        else:
            started.close_pipes()

    async def _receive(self) -> Report | wire.Request | None:
        """Return the next report or request, or None if the line is not a valid one.

        Every field's type is checked, because an agent can shape a report by writing to its harness's stdout.
        """
        with suppress(wire.ProtocolError, KeyError, ValueError):
            request = wire.parse(await self.channel.receive())
            if request.id is not msgspec.UNSET:
                return request
            fields = msgspec.json.decode(request.params, type=_REPORT_FIELDS[request.method])
            report: Report = _REPORTS[request.method](**msgspec.structs.asdict(fields))
            return report
        return None

    async def _become_ready(self, configure: Configure, cleanup: ExitStack) -> bool:
        """Configure the runner and return whether it became ready. Refuse one that speaks another protocol."""
        answer = None

        async def cancel_if_bwrap_exits() -> None:
            await self.sandbox.bwrap_exited()
            nursery.cancel_scope.cancel()

        with trio.move_on_after(READY_SECONDS):
            async with trio.open_nursery() as nursery:
                nursery.start_soon(cancel_if_bwrap_exits)
                await self.order(configure)
                with suppress(EOFError):
                    answer = await self._receive()
                nursery.cancel_scope.cancel()
        if not isinstance(answer, Ready):
            return False
        if answer.protocol != configure.protocol:
            raise SandboxFailed(
                f"The supervisor speaks version {configure.protocol} of the runner protocol, but its runner speaks "
                f"version {answer.protocol}. Mosaic was probably replaced while the supervisor was starting. "
                "Run `mosaic shutdown`, then try again.",
            )
        try:
            descriptors = self.channel.take_descriptors(len(configure.ports))
        except EOFError:
            return False
        for port, descriptor in zip(configure.ports, descriptors, strict=True):
            self.listeners[port] = cleanup.enter_context(socket.socket(fileno=descriptor))
        return True


@asynccontextmanager
async def start_runner(spec: SandboxSpec, hold: Sequence[int] = ()) -> AsyncIterator[Link]:
    """Start a sandbox, and enter the block once its runner is ready. The runner keeps the `hold` descriptors open.

    After the block the sandbox is empty. If the runner crashed, `link.sandbox.complaint` then holds its traceback.
    A crash before the runner is ready raises `RunnerCrashed`.
    """
    with ExitStack() as cleanup:
        guard = cleanup.enter_context(spec.guard())
        ours, theirs = socket.socketpair()
        cleanup.enter_context(theirs)
        channel = cleanup.enter_context(closing(Channel(trio.socket.from_stdlib_socket(ours), takes_descriptors=True)))
        inherit = [theirs.fileno(), *hold]
        command = [*sandbox_paths.python_command("adapters.runner.main", PYTHON), *map(str, inherit)]
        async with AsyncExitStack() as running:
            try:
                sandbox = await running.enter_async_context(
                    spawn(spec.bwrap, spec.plan, command, inherit, GRACE_SECONDS)
                )
            except BadMount as error:
                raise UnsafeMount(f"A mount changed as the sandbox started: {error}. Try again.") from None
            theirs.close()
            link = Link(channel, sandbox, guard)
            try:
                if sandbox.pid:  # Joining a cgroup is slow, so it is done while the runner's Python starts.
                    await guard.admit(sandbox.pid)
                if await link._become_ready(spec.configure, cleanup):
                    yield link
                    return
            finally:
                channel.close()
    if "Traceback (most recent call last):" in sandbox.complaint:
        raise RunnerCrashed(sandbox.complaint)
    said = " ".join(sandbox.complaint.splitlines()[-1:]) or f"bwrap ended with status {sandbox.status}"
    raise SandboxFailed(f"The sandbox did not start: {said}. `mosaic doctor` looks for the cause.")
