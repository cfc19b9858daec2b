"""Verbs by which a person reaches into a thread's sandbox. Each keeps the thread awake while it lasts."""

import socket
import time
from functools import partial
from typing import Annotated

import trio
from msgspec import Meta, to_builtins

from adapters import inside, registry
from launcher.config.settings import Command, Word
from launcher.contract.refusal import Code, Refusal
from launcher.gateway.ports import carry
from launcher.gateway.server import accept_forever
from launcher.records import Records
from launcher.rpc.access import Access
from launcher.rpc.dispatch import Call, Params, verb
from launcher.runs.ending import code_and_signal
from launcher.runs.run import Run
from launcher.scheduler.adoption import newest_memory
from launcher.scheduler.scheduler import Scheduler
from launcher.verbs.params import OnThread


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


class SandboxVerbs:
    def __init__(self, records: Records, scheduler: Scheduler) -> None:
        self._records = records
        self._scheduler = scheduler

    @verb("thread.exec", Access.WRITE, waits=True)
    async def execute(self, call: Call, params: Execute) -> dict[str, int | None]:
        """Runs a command in the thread's sandbox. The notification `started` carries its stdin, stdout and stderr
        as descriptors, or with `terminal` the master of a new one. The command is killed if the caller leaves."""
        if not params.argv[0]:
            raise Refusal(Code.INVALID_REQUEST, "The command's name is empty.")
        async with self._scheduler.of(self._records.threads.named(params.thread)).visit() as run:
            link = run.link
            assert link
            async with link.execute(params.argv, to_builtins(params.terminal)) as command:
                await call.notify("started", command.pipes)
                command.close_pipes()
                return code_and_signal(await link.status_of(command))

    @verb("thread.open", Access.WRITE, waits=True)
    async def open(self, call: Call, params: Open) -> dict[str, int | None]:
        """After the turn that is under way, runs the harness's own terminal UI in its place. `started` carries the
        terminal's master. Messages wait meanwhile."""
        thread = self._records.threads.named(params.thread)
        if not registry.load(thread.adapter).has_terminal_ui:
            advice = f"Use `mosaic attach {thread.name}`."
            raise Refusal(Code.INVALID_REQUEST, f"The harness {thread.harness} has no terminal UI. {advice}")
        async with self._scheduler.of(thread).visit() as run:
            if run.floor_taken:
                await call.note(f"Waiting for {thread.name} to finish its turn.")
            async with run.floor():
                if not (link := run.link) or run.ending:
                    raise Refusal(Code.SANDBOX_FAILED, f"The sandbox ended: {run.ending}.")
                began, brief = time.time_ns(), run.launch.brief._replace(transcript=run.transcript)
                # Shielded: whenever the caller leaves, the UI must be gone before the harness comes back.
                with trio.CancelScope(shield=True) as scope:
                    async with link.open_harness(brief, to_builtins(params.terminal)) as command:
                        try:
                            scope.shield = False
                            await call.notify("started", command.pipes)
                            command.close_pipes()
                            status = await link.status_of(command)
                        finally:
                            scope.shield = True
                            await link.end(command)
                            await self._take_back(run, began)
        return code_and_signal(status)

    async def _take_back(self, run: Run, began: int) -> None:
        """The person may have forked or cleared, so the session goes on with the transcript last written."""
        form = registry.load(run.thread.adapter).transcripts
        memory = await trio.to_thread.run_sync(newest_memory, run.session.store, form, began)
        if memory and memory.transcript != run.transcript:
            with self._records.transaction():
                self._records.sessions.set_transcript(run.session, memory.transcript)
                self._records.spend.begin_new_total(run.session)
        run.cool(memory.transcript if memory else run.transcript)
        await run.recount()

    @verb("thread.port", Access.WRITE, waits=True)
    async def port(self, call: Call, params: Port) -> None:
        """Serves a port of the sandbox on the host's loopback until the caller leaves. Notifies `listening` with
        the host's port, which is `local`, or any free one if that is 0."""
        if params.port == inside.GATEWAY_PORT:
            raise Refusal(Code.FORBIDDEN, f"Port {params.port} is the gateway, which spends your key for any caller.")
        keeper = self._scheduler.of(self._records.threads.named(params.thread))
        local = params.port if params.local is None else params.local
        try:
            listener = socket.create_server(("127.0.0.1", local))
        except OSError as error:
            advice = f"Choose another with {params.port}:LOCAL."
            raise Refusal(
                Code.EXISTS, f"Cannot listen on the host's port {local}: {error.strerror}. {advice}"
            ) from None
        with listener:
            async with keeper.visit() as run, trio.open_nursery() as nursery:
                assert run.link
                address = listener.getsockname()
                nursery.start_soon(accept_forever, listener, partial(carry, run.link.new_socket, params.port))
                await call.notify("listening", port=address[1])
                await keeper.changed.until(lambda: run.ending)
                nursery.cancel_scope.cancel()
        raise Refusal(Code.SANDBOX_FAILED, f"The sandbox ended: {run.ending}.")
