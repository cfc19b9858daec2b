"""A run while it lives: what its runner reports, and what can be asked of it."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from itertools import count

import trio

from adapters import inside, reports
from adapters.orders import Compact, Interrupt, Turn
from adapters.request import now
from launcher.contract.refusal import Refusal
from launcher.gateway.ports import carry, on_host
from launcher.gateway.server import Gateway, accept_forever
from launcher.records import Records
from launcher.records.feed import Notice
from launcher.records.sessions import Session
from launcher.records.threads import Thread
from launcher.rpc import dispatch as rpc
from launcher.rpc.access import Caller, Who
from launcher.runs.ending import Cause, Ending, crash, over_limit
from launcher.runs.link import GRACE_SECONDS, Link
from launcher.runs.meter import Meter
from launcher.runs.planner import RunPlan
from launcher.waiting import Signal, Throttle, next_multiple

INTERRUPT_SECONDS = 10
"""A harness that has not given up its turn by then is ended."""

Work = Turn | Compact | reports.TurnStarted
Outcome = reports.Finished | reports.StateUnreadable

_COSTLY = (rpc.Request, reports.Compacted, reports.TurnEnded, reports.TurnStarted, reports.Transcript, reports.Usage)
"""What an agent can cause at will, and what costs the host a write or a query."""
_REMARK_CHARACTERS = 1 << 16
_TRANSCRIPT = re.compile(r"\w[\w.-]{0,200}")


class Run:
    id: int
    launch: RunPlan

    def __init__(self, records: Records, thread: Thread, session: Session, changed: Signal) -> None:
        self.thread = thread
        self.session = session
        self.transcript = session.transcript
        self.link: Link | None = None
        """Set from when the runner is ready until it is gone."""
        self.ending: Ending | None = None
        self.status: int | None = None
        """How the harness ended."""
        self.order: Work | None = None
        """What the harness is working on."""
        self.stirred = False
        """The harness is in a turn that it began by itself."""
        self.visited = 0
        """How many are using the sandbox beside the harness."""
        self.turn_started: str | None = None
        self.meter = Meter(records, thread, session)
        self.scope = trio.CancelScope()
        """Around the whole run, for ending one that cannot be asked to."""
        self._records = records
        self._floor = trio.Lock()
        self._throttle = Throttle(per_second=20, burst=200)
        self._changed = changed
        self._outcome: Outcome | None = None
        self._patience = trio.CancelScope()
        self._interrupted = False
        self.warmed = False
        self._announced = self._counted = 0
        self._compacted = Signal()

    def end(self, ending: Ending) -> None:
        """Ask it to end. The first reason given stands."""
        if self.ending:
            return
        self.ending = ending
        if self.link:
            self.link.channel.hang_up()
        self.scope.relative_deadline = GRACE_SECONDS if self.link else 0
        self._changed.fire()

    @property
    def floor_taken(self) -> bool:
        return self._floor.locked()

    @asynccontextmanager
    async def floor(self) -> AsyncIterator[None]:
        """The right to give the harness work. If it is free, it is taken before any other task runs."""
        try:
            self._floor.acquire_nowait()
        except trio.WouldBlock:
            await self._floor.acquire()
        try:
            yield
        finally:
            self._floor.release()
            self._changed.fire()

    @contextmanager
    def visit(self) -> Iterator[None]:
        self.visited += 1
        self._changed.fire()
        try:
            yield
        finally:
            self.visited -= 1

    async def recount(self) -> None:
        """Collect now, after work that announced no compactions."""
        self._announced += 1
        self._compacted.fire()
        await self.counted(30)

    def cool(self, transcript: str) -> None:
        """The harness has given way to its terminal UI, and starts again on this transcript."""
        self.warmed = self.stirred = False
        self.transcript = transcript

    async def counted(self, seconds: float) -> None:
        """Wait, for so long at most, until every compaction that the harness announced is in the ledger."""
        with trio.move_on_after(seconds):
            await self._changed.until(lambda: self._counted == self._announced or not self.link)

    async def warm(self) -> None:
        """Start the harness, once."""
        if self.link and not self.warmed:
            self.warmed = True
            await self.link.order(self.launch.brief._replace(transcript=self.transcript))

    async def ask(self, order: Work) -> Outcome | None:
        """Have the harness work, with `floor` held. None if the run ended first."""
        self.order, self._outcome, self._interrupted = order, None, False
        self.turn_started = now()
        self.meter.begin_turn()
        if isinstance(order, Turn):
            self._throttle.refill()
        self._changed.fire()
        try:
            with trio.move_on_after(self.launch.turn_seconds) as self._patience:
                await self.warm()
                if self.link and not isinstance(order, reports.TurnStarted):
                    await self.link.order(order)
                await self._changed.until(lambda: self._outcome or not self.link)
            if self._patience.cancelled_caught:
                too_long = Ending(Cause.TIMEOUT, f"it timed out after {self.launch.turn_seconds:g} s (turnSeconds)")
                self.end(Ending(Cause.INTERRUPT) if self._interrupted else too_long)
                return None
            if self.end_if_over_limit():  # The turn may have ended only because the kernel killed its command.
                return None
            await self.counted(2)  # So that whoever gets the answer finds the count up to date.
        finally:
            self.order = self.turn_started = None
            self._records.feed.end_turn(self.thread.id)
            self._changed.fire()
        match self._outcome:
            case reports.Finished(ok=False) if self.ending:  # The ending is the better explanation.
                return None
            case reports.Finished(ok=False) if self._interrupted:
                return reports.Finished(False, "interrupted")
        return self._outcome

    async def interrupt(self) -> None:
        """Returns once the harness has given up what it was doing, or the run has ended."""
        if (order := self.order) is not None and self.link:
            self._interrupted = True
            self._patience.deadline = min(self._patience.deadline, trio.current_time() + INTERRUPT_SECONDS)
            await self.link.order(Interrupt())
            await self._changed.until(lambda: self.order is not order)

    async def serve(
        self,
        link: Link,
        gateway: Gateway,
        dispatcher: rpc.Dispatcher,
        collect: Callable[[], Awaitable[bool]],
        attend: Callable[["Run"], Awaitable[None]],
    ) -> None:
        """Until the runner is gone. `attend` gives it work, and returns once the run is ending."""
        call = rpc.Call(
            Caller(Who.ROLE, self.thread.project, thread=self.thread, tools=self.launch.role.tools), link.channel
        )

        async def hear(message: reports.Report | rpc.Request) -> None:
            if isinstance(message, _COSTLY) and not self.ending:
                await self._throttle.wait()
            if isinstance(message, rpc.Request):
                call.caller.who = None if self.ending else Who.ROLE
                services.start_soon(dispatcher.answer, call, message)
            else:
                with suppress(Refusal):  # A full disk. The next turn is refused with that cause.
                    self._take(message)

        self.link = link
        self._changed.fire()
        async with trio.open_nursery() as work, trio.open_nursery() as services:
            work.start_soon(attend, self)
            services.start_soon(accept_forever, link.listeners[inside.GATEWAY_PORT], gateway.handle)
            for port in link.listeners.keys() - {inside.GATEWAY_PORT}:
                services.start_soon(accept_forever, link.listeners[port], partial(carry, on_host, port))
            services.start_soon(self._count_live, collect)
            services.start_soon(self._watch_bwrap, link)
            services.start_soon(self._keep_watch, link)
            try:
                await link.listen(hear)
                self.end_if_over_limit()
                self.end(Ending(Cause.CRASH, "the sandbox was killed"))
            finally:
                self.link = call.caller.who = None
                self._changed.fire()
            services.cancel_scope.cancel()

    def _take(self, report: reports.Report) -> None:
        match report:
            case reports.Text(text):
                self._stream("text", text=text)
            case reports.ToolCall(name, summary):
                self._stream("tool", name=name, summary=summary)
            case reports.Finished() | reports.StateUnreadable() if not self._outcome:
                self._outcome, self.stirred = report, False
                self._changed.fire()
            case reports.Usage():
                self.meter.take(self.order.message if isinstance(self.order, Turn) else None, report)
            case reports.TurnStarted():
                self.stirred = True
                self._changed.fire()
            case reports.TurnEnded(text):
                self.stirred = False
                if isinstance(self.order, reports.TurnStarted):
                    self._take(reports.Finished(True, text))
                if text:
                    self._records.messages.remark(self._records.threads.get(self.thread.id), text[:_REMARK_CHARACTERS])
            case reports.Compacted(entry):
                self._announced += 1
                self._compacted.fire()
                if entry:
                    self._records.eventually(lambda: self._records.sessions.announce(self.session, entry[:200]))
            case reports.Transcript(name) if _TRANSCRIPT.fullmatch(name):
                self.transcript = name
                self._records.sessions.set_transcript(self.session, name)
            case reports.HarnessEnded(status, stderr):
                self.status = status
                self.end_if_over_limit()
                self.end(crash("the harness", status, stderr))

    def _stream(self, kind: str, **details: str) -> None:
        message = self.order.message if isinstance(self.order, Turn) else None
        self._records.feed.publish_in_turn(Notice(self.thread.id, kind, {"message": message, **details}))

    async def _count_live(self, collect: Callable[[], Awaitable[bool]]) -> None:
        """Collect after each announcement, again and again until it is on disk: stdout runs ahead."""
        while True:
            await self._compacted.until(lambda: self._counted < self._announced)
            for attempt in count():
                announced = self._announced
                if not await collect():
                    break
                with trio.move_on_after(0.1 * 1.5 ** min(attempt, 16)):
                    await self._compacted.wait()
                await trio.sleep(0.02)
            self._counted = announced
            self._changed.fire()

    def end_if_over_limit(self) -> bool:
        if self.link and (breach := self.link.guard.recorded_breach()):
            self.end(over_limit(breach, self.link.guard.limits))
            return True
        return False

    async def _keep_watch(self, link: Link) -> None:
        while True:
            # Seldom while nothing was asked for, so that idle threads cost next to nothing.
            with trio.move_on_at(next_multiple(10)):
                await self._changed.until(lambda: self.order is not None or self.visited)
                await trio.sleep_until(next_multiple(0.25))
            self.meter.settle_if_due()
            if breach := await link.guard.breach():
                return self.end(over_limit(breach, link.guard.limits))

    async def _watch_bwrap(self, link: Link) -> None:
        await link.sandbox.bwrap_exited()
        await trio.sleep(0.5)  # When the runner went first, its last reports are still to be read.
        self.end(Ending(Cause.CRASH, "bwrap was killed"))
