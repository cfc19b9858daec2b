"""The supervisor's side of the conversation with a run's harness: gives it a turn, and hears what it reports."""

import json
import re
from contextlib import suppress
from typing import Protocol

from adapters.protocol import orders, reports
from launcher.contract.events import EventKind
from launcher.contract.outcomes import Outcome
from launcher.engine.runs.ending import Cause, Ending, crash
from launcher.engine.runs.run import Run
from launcher.engine.runs.turn.live_count import LiveCount
from launcher.engine.runs.turn.meter import Meter
from launcher.engine.runs.turn.open_turn import OpenTurn, TurnEnd
from launcher.engine.runs.turn.steer import next_steer
from launcher.engine.runs.turn.step_log import StepLog
from launcher.records import Records
from launcher.records.turns import Turn, TurnKind
from launcher.system.waiting import Throttle

_UNASKED_CHARACTERS = 1 << 16
_MOST_NOTICES = 100
_TRANSCRIPT = re.compile(r"\w[\w.-]{0,200}")


class TurnJudge(Protocol):
    """Whoever sees a turn's model requests, and so may know better than the harness why the turn has ended."""

    def begin_turn(self) -> None: ...

    async def judge(self, end: TurnEnd) -> TurnEnd: ...


class Harness:
    def __init__(self, run: Run, records: Records, count: LiveCount) -> None:
        self.turn: OpenTurn | None = None
        self.has_answered = False
        """Whether it has answered the handshake, and so did not die as it started."""
        self.notices: list[str] = []
        """What it has turned out to lack, or has warned of."""
        self.in_unasked_turn = False
        self.count = count
        self.meter = Meter(records, run.thread, run.session, harness_counts=not run.plan.model)
        self.steps = StepLog(records, run.thread)
        self.provider: TurnJudge | None = None
        """None for a thread without a model."""
        self.throttle = Throttle(per_second=20, burst=200)
        """This paces what an agent can cause at will, and what costs the host a write or a query."""
        self.transcript = run.session.transcript
        self.is_started = False
        self._run = run
        self._records = records

    @property
    def spec(self) -> orders.HarnessSpec:
        return self._run.plan.harness._replace(transcript=self.transcript)

    async def start(self) -> None:
        """Start the harness's process, unless it is running or its terminal UI has taken its place."""
        if self._run.link and not self.is_started and not (self.turn and self.turn.record.kind is TurnKind.TERMINAL):
            self.is_started = True
            await self._run.link.order(self.spec)

    def restart_on(self, transcript: str) -> None:
        """The harness was stopped for its terminal UI, which has now ended. Its next start uses this transcript."""
        self.is_started = self.in_unasked_turn = False
        self.transcript = transcript

    def open_turn(self, record: Turn) -> None:
        self.turn = OpenTurn(record, self._run.plan.turn_seconds)
        self.meter.begin_turn()
        self.steps.set_turn(record)
        if self.provider:
            self.provider.begin_turn()
        if record.message:
            self.throttle.refill()

    def close_turn(self) -> None:
        self.turn = None
        self._records.feed.end_stream(self._run.thread.id)

    def interrupt(self) -> None:
        if self.turn:
            self.turn.interrupt()
            self._run.changed.fire()

    def cut_short(self, verdict: TurnEnd) -> None:
        """End the turn for a reason of Mosaic's own. A terminal UI is left to the person who has it open."""
        turn = self.turn
        if turn and not (turn.interrupts or turn.report) and turn.record.kind is not TurnKind.TERMINAL:
            turn.verdict = verdict
            self.interrupt()

    async def work(self, order: orders.Turn | orders.Compact | None) -> TurnEnd | reports.StateUnreadable | None:
        """Give the order, if any, and wait for the open turn's end. Returns None if the run ends first."""
        run, turn = self._run, self.turn
        assert turn
        with turn.deadline:
            await self.start()
            if run.link and order is not None:
                await run.link.order(order)
            await self._await_report(turn)
        if turn.deadline.cancelled_caught:
            too_long = Ending(Cause.TIMEOUT, f"it timed out after {run.plan.turn_seconds:g} s (turnSeconds)")
            run.end(Ending(Cause.INTERRUPT) if turn.interrupts else too_long)
            return turn.verdict
        if run.end_if_over_limit():  # The turn may have ended only because the kernel killed its command.
            return None
        if not run.ending and (outgrown := await run.disk.breach()):
            run.end(outgrown)
        if run.ending and run.ending.cause in (Cause.DISK_LIMIT, Cause.DISK_FULL):
            return None  # The turn that wrote too much fails, also if the run's own watch was the first to see that.
        await self.count.caught_up(2)  # Whoever gets the answer should find the count up to date.
        if not isinstance(turn.report, reports.Finished):
            return turn.verdict or turn.report
        if run.ending and not (turn.report.ok or turn.verdict):  # The ending is the better explanation.
            return None
        end = turn.verdict or _end_of(turn.report, interrupted=turn.interrupts > 0)
        return await self.provider.judge(end) if self.provider else end

    async def _await_report(self, turn: OpenTurn) -> None:
        """Interrupts and steers are sent from here, so that none can overtake the order that it is meant for."""
        passed_on = 0
        while (link := self._run.link) and not turn.report:
            if passed_on < turn.interrupts:
                passed_on = turn.interrupts
                await link.order(orders.Interrupt())
            elif not self._run.ending and (steer := next_steer(self._records, self._run.thread, turn)):
                await link.order(steer)
            else:
                await self._run.changed.wait()

    def hear(self, report: reports.Report) -> None:
        run, records, turn = self._run, self._records, self.turn
        match report:
            case reports.Text(text):
                self.steps.said(text)
            case reports.TextEnded():
                self.steps.end_passage()
            case reports.TextWithdrawn():
                self.steps.withdraw_passage()
            case reports.ToolCall():
                self.steps.began(report)
                if turn:
                    turn.tool_began(report.call)
            case reports.ToolEnded(call, digest) if turn:
                self.steps.ended(report)
                repeats = turn.tool_ended(call, digest)
                if run.plan.repeat_limit and repeats >= max(2, run.plan.repeat_limit):
                    why = f"it made the same tool call with the same result {repeats} times in a row (repeatLimit)"
                    self.cut_short(TurnEnd(Outcome.LOOPING, why))
            case reports.Steered(steer) if turn and steer in turn.unheard and not turn.report:
                turn.unheard.remove(steer)
                records.eventually(lambda: records.steers.mark_heard(steer))
            case reports.HarnessReady():
                self.has_answered = True
                run.changed.fire()
            case reports.Finished() | reports.StateUnreadable() if turn and not turn.report:
                turn.report, self.in_unasked_turn = report, False
                run.changed.fire()
            case reports.Usage():
                self.meter.take_report(turn.record if turn else None, report)
            case reports.TurnStarted():
                self.in_unasked_turn = True
                run.listener.run_has_news()
            case reports.TurnEnded(text):
                self.in_unasked_turn = False
                if turn and turn.record.kind is TurnKind.UNASKED:
                    self.hear(reports.Finished(not turn.interrupts, text))
                if text:
                    said, outcome = text[:_UNASKED_CHARACTERS], Outcome.ANSWERED
                    records.eventually(
                        lambda: records.messages.remark(records.threads.get(run.thread.id), said, outcome)
                    )
            case reports.Compacted(entry):
                self.count.announce()
                if entry:
                    records.eventually(lambda: records.sessions.announce(run.session, entry[:200]))
            case reports.Transcript(name) if _TRANSCRIPT.fullmatch(name):
                self.transcript = name
                records.eventually(lambda: records.sessions.set_transcript(run.session, name))
            case reports.Notice(text, is_loss):
                self._note(text[:3000], is_loss)
            case reports.ProtocolBroken(why):
                run.end(Ending(Cause.CRASH, f"Mosaic cannot talk to the harness, because {why[:3000]}"))
            case reports.HarnessEnded(status, stderr):
                run.status = status
                run.end_if_over_limit()
                run.end(crash("the harness", status, stderr))

    def _note(self, text: str, is_loss: bool) -> None:
        """Log it once for each run. A loss also goes to the inbox, because nobody may be watching."""
        run, records = self._run, self._records

        def write() -> None:
            thread = records.threads.get(run.thread.id)
            records.events.add(thread, run.id, EventKind.NOTICE, detail=text)
            if is_loss:
                records.messages.remark(thread, text, Outcome.FAILED)

        if text not in self.notices and len(self.notices) < _MOST_NOTICES:
            self.notices.append(text)
            if self.turn:
                self.steps.note(text)
            records.eventually(write)


class AgentRun(Run):
    """A run together with its harness, which `supervise_run` sets before the run is ready."""

    harness: Harness

    @property
    def live_turn(self) -> OpenTurn | None:
        return self.harness.turn if self.link and not self.ending else None


def _end_of(report: reports.Finished, interrupted: bool) -> TurnEnd:
    if report.ok:
        return TurnEnd(Outcome.ANSWERED, report.text)
    if interrupted:
        return TurnEnd(Outcome.INTERRUPTED, "interrupted")
    if report.truncated:
        return TurnEnd(Outcome.TRUNCATED, f"the model's output limit cut its answer short, after:\n\n{report.text}")
    return TurnEnd(Outcome.FAILED, _without_json(report.text))


def _without_json(failure: str) -> str:
    """Harnesses quote a provider's error body whole, and only its message is for a person."""
    start = failure.find("{", 0, 200)
    with suppress(ValueError, RecursionError):
        match json.JSONDecoder().raw_decode(failure[:10_000], max(start, 0)):
            case (({"error": {"message": str(message)}} | {"message": str(message)}), end) if message:
                return f"{failure[:start]}{message}{failure[end:]}"
    return failure
