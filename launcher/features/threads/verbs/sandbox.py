"""Verbs by which a person reaches into a thread's sandbox. Each keeps the thread awake while it lasts."""

import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import trio
from msgspec import Meta, to_builtins

from adapters import registry
from adapters.protocol import sandbox_paths
from launcher.compactions.locate import newest_memory
from launcher.contract.outcomes import Outcome
from launcher.contract.params import Command, OnThread, Params, Word
from launcher.contract.refusal import AlreadyExists, Forbidden, InvalidRequest, SandboxFailed
from launcher.engine.runs.ending import code_and_signal
from launcher.engine.runs.turn.harness import AgentRun
from launcher.engine.runs.turn.open_turn import TurnEnd
from launcher.engine.scheduler.scheduler import Scheduler
from launcher.gateway.egress.ports import carry
from launcher.gateway.server import accept_forever
from launcher.records import Records
from launcher.records.turns import TurnKind
from launcher.rpc.access import Access
from launcher.rpc.calls import Call
from launcher.rpc.dispatch import AtRestart, verb


class Terminal(Params, frozen=True):
    rows: Annotated[int, Meta(ge=0, lt=65536)]
    columns: Annotated[int, Meta(ge=0, lt=65536)]
    term: Word


class Execute(OnThread, frozen=True):
    argv: Command
    terminal: Terminal | None = None


class Open(OnThread, frozen=True):
    terminal: Terminal


class Port(OnThread, frozen=True):
    port: Annotated[int, Meta(gt=0, lt=65536)]
    local: Annotated[int, Meta(ge=0, lt=65536)] | None = None


@dataclass(frozen=True)
class SandboxVerbs:
    records: Records
    scheduler: Scheduler

    @verb("thread.exec", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def execute(self, call: Call, params: Execute) -> dict[str, int | None]:
        """Runs a command in the thread's sandbox. The notification `started` carries its stdin, stdout and stderr
        as descriptors, or with `terminal` the master of a new one. The command is killed if the caller leaves."""
        if not params.argv[0]:
            raise InvalidRequest("The command's name is empty.")
        async with self.scheduler.visit(self.records.threads.named(params.thread)) as run:
            link = run.live_link()
            async with link.execute(params.argv, to_builtins(params.terminal)) as command:
                await call.notify("started", command.pipes)
                command.close_pipes()
                return code_and_signal(await link.status_of(command))

    @verb("thread.open", Access.WRITE, waits=True, at_restart=AtRestart.PUT_OFF)
    async def open(self, call: Call, params: Open) -> dict[str, int | None]:
        """After the turn that is under way, runs the harness's own terminal UI in its place. `started` carries the
        terminal's master. Messages wait meanwhile."""
        thread = self.records.threads.named(params.thread)
        callers_presence, status = trio.CancelScope(), None

        async def work(run: AgentRun) -> TurnEnd | None:
            nonlocal status
            began = time.time_ns()
            with suppress(SandboxFailed):  # The run has ended, and the caller is told so below.
                link = run.live_link()
                async with link.open_harness(run.harness.spec, to_builtins(params.terminal)) as command:
                    with callers_presence:
                        await call.notify("started", command.pipes)
                        command.close_pipes()
                        status = await link.status_of(command)
                    await link.end(command)  # The UI must be gone before the harness comes back.
            await self._return_to_harness(run, began)
            return None if run.ending else TurnEnd(Outcome.ANSWERED)

        async with self.scheduler.visit(thread) as run:
            if not registry.load(run.thread.adapter).has_terminal_ui:
                advice = f"Use `mosaic attach {thread.name}`."
                raise InvalidRequest(f"The harness {thread.harness} has no terminal UI. {advice}")
            if run.harness.turn:
                await call.note(f"Waiting for {thread.name} to finish its turn.")
            try:
                await self.scheduler.take_turn(run, TurnKind.TERMINAL, work)
            finally:
                callers_presence.cancel()
        if status is None:
            raise run.ended_refusal()
        return code_and_signal(status)

    async def _return_to_harness(self, run: AgentRun, began: int) -> None:
        """The person may have forked or cleared, so the session goes on with the transcript last written."""
        harness, form = run.harness, registry.load(run.thread.adapter).transcripts
        memory = await trio.to_thread.run_sync(newest_memory, run.session.store, form, began)
        if memory and memory.transcript != harness.transcript:
            with self.records.transaction():
                self.records.sessions.set_transcript(run.session, memory.transcript)
                self.records.spend.begin_new_total(run.session)
        harness.restart_on(memory.transcript if memory else harness.transcript)
        harness.count.announce()  # A terminal UI announces none of its compactions.
        await harness.count.caught_up(30)

    @verb("thread.port", Access.WRITE, waits=True, at_restart=AtRestart.REPEAT)
    async def port(self, call: Call, params: Port) -> None:
        """Serves a port of the sandbox on the host's loopback until the caller leaves. Notifies `listening` with
        the host's port, which is `local`, or any free one if that is 0."""
        if params.port == sandbox_paths.GATEWAY_PORT:
            raise Forbidden(f"Port {params.port} is the gateway, which spends your key for any caller.")
        thread = self.records.threads.named(params.thread)
        local = params.port if params.local is None else params.local
        try:
            listener = socket.create_server(("127.0.0.1", local))
        except OSError as error:
            advice = f"Choose another with {params.port}:LOCAL."
            raise AlreadyExists(f"Cannot listen on the host's port {local}: {error.strerror}. {advice}") from None
        with listener:
            async with self.scheduler.visit(thread) as run, trio.open_nursery() as nursery:
                link, address = run.live_link(), listener.getsockname()
                nursery.start_soon(accept_forever, listener, partial(carry, link.new_socket, params.port))
                await call.notify("listening", port=address[1])
                await run.changed.until(lambda: run.ending)
                nursery.cancel_scope.cancel()
        raise run.ended_refusal()
