"""Keeps the tool calls that a harness reports, and shows their ends to those who watch."""

from collections.abc import Callable
from dataclasses import replace

from adapters.protocol.prompt import now
from adapters.protocol.reports import ToolCall, ToolEnded, end_of_output, start_of_input
from launcher.records import Records
from launcher.records.feed import Moved, Output
from launcher.records.threads import Thread
from launcher.records.tool_calls import KeptCall
from launcher.records.turns import Turn

_MOST_HELD = 1000


class CallLog:
    """Calls are written in batches, so that an agent that floods us with reports cannot flood the disk with commits.

    Sizes are enforced here as well as in the runner, because an agent can forge a report.
    """

    def __init__(self, records: Records, thread: Thread) -> None:
        self._records = records
        self._thread = thread
        self._count = 0
        self._running: dict[str, KeptCall] = {}
        self._unwritten: dict[tuple[int, int], KeptCall] = {}

    def begin_turn(self) -> None:
        self._count, self._running = 0, {}

    def began(self, turn: Turn, report: ToolCall) -> None:
        if not report.call or len(self._unwritten) >= _MOST_HELD:
            return
        self._count += 1
        texts = report.name[:100], report.summary[:200], start_of_input(report.input)
        self._running[report.call[:200]] = self._hold(KeptCall(turn.number, self._count, now(), *texts))
        if len(self._running) > _MOST_HELD:
            del self._running[next(iter(self._running))]

    def ended(self, report: ToolEnded) -> None:
        if call := self._running.pop(report.call[:200], None):
            call = self._hold(replace(call, ended=now(), failed=report.failed, output=end_of_output(report.output)))
            shown = {"name": call.name, "summary": call.summary, "failed": call.failed, "text": call.output}
            self._records.feed.stream(Output(self._thread.id, "tool_end", shown))

    def settle(self) -> None:
        if self._unwritten:
            self._records.eventually(self.settlement())

    def settlement(self) -> Callable[[], None]:
        """Hand over the calls that are not yet written, as a write for the caller to make."""
        records, calls, self._unwritten = self._records, self._unwritten.values(), {}

        def write() -> None:
            if calls:
                records.tool_calls.put(self._thread, calls)
                records.database.once_committed(lambda: records.feed.publish(Moved(self._thread.id)))

        return write

    def _hold(self, call: KeptCall) -> KeptCall:
        self._unwritten[call.turn, call.position] = call
        return call
