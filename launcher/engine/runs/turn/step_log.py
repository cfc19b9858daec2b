"""Keeps the tool calls and the text that a harness reports, in their order, and shows them to those who watch."""

from dataclasses import dataclass, field, replace

import trio

from adapters.protocol.prompt import now
from adapters.protocol.reports import MAX_TEXT_BYTES, ToolCall, ToolEnded, end_of_output, start_of_input
from launcher.records import Records
from launcher.records.feed import Moved, Output
from launcher.records.steps import Step
from launcher.records.threads import Thread
from launcher.records.turns import Turn

_MOST_HELD = 1000
_MOST_PASSAGES = 10_000
"""A turn's text is kept up to this many passages, and up to the size of an answer."""
PASSAGE_SECONDS = 2
"""A passage that is still growing is written this often, so a supervisor that is killed loses no more of it."""
_DRAFT_CHARACTERS = 1 << 16
"""A longer one is written only at its end, which spares the disk."""


@dataclass
class _Passage:
    step: Step
    written_at: float
    pieces: list[str] = field(default_factory=list)
    size: int = 0
    has_grown: bool = False
    is_complete: bool = False


class StepLog:
    """Steps are written in batches, so that an agent that floods us with reports cannot flood the disk with commits.

    Sizes are enforced here as well as in the runner, because an agent can forge a report.
    """

    def __init__(self, records: Records, thread: Thread) -> None:
        self._records = records
        self._thread = thread
        self._unwritten: dict[int, Step] = {}
        self.set_turn(None)

    def set_turn(self, turn: Turn | None) -> None:
        """Between turns, what the harness reports is only shown."""
        self._turn = turn
        self._position = self._passages = self._characters = 0
        self._running: dict[str, Step] = {}
        self._passage: _Passage | None = None
        """The turn's latest step, if that is a passage."""

    def end_turn(self) -> list[Step]:
        """Returns the steps that are not yet written, for the transaction that ends the turn."""
        self._hold_passage()
        self.set_turn(None)
        return self._take_unwritten()

    def said(self, text: str) -> None:
        if self._turn and text and (not self._passage or self._passage.is_complete):
            self._passages += 1
            self._passage = _Passage(self._next_step(self._turn), trio.current_time())
        if self._passage and (kept := text[: MAX_TEXT_BYTES - self._characters]) and self._passages <= _MOST_PASSAGES:
            self._characters += len(kept)
            self._passage.pieces.append(kept)
            self._passage.size += len(kept)
            self._passage.has_grown = True
        self._show("text", text=text, **self._place())

    def end_passage(self) -> None:
        if self._passage:
            self._passage.is_complete = True

    def withdraw_passage(self) -> None:
        if (passage := self._passage) and not passage.is_complete:
            self._show("text_withdrawn", **self._place())
            passage.is_complete = passage.has_grown = True
            passage.pieces.clear()

    def began(self, report: ToolCall) -> None:
        self._show("tool", message=self._turn and self._turn.message, name=report.name, summary=report.summary)
        if not (self._turn and report.call) or len(self._unwritten) >= _MOST_HELD:
            return
        texts = {"name": report.name[:100], "summary": report.summary[:200], "input": start_of_input(report.input)}
        self._running[report.call[:200]] = self._hold(self._next_step(self._turn, **texts))
        if len(self._running) > _MOST_HELD:
            del self._running[next(iter(self._running))]

    def ended(self, report: ToolEnded) -> None:
        if call := self._running.pop(report.call[:200], None):
            call = self._hold(replace(call, ended=now(), failed=report.failed, output=end_of_output(report.output)))
            self._show("tool_end", name=call.name, summary=call.summary, failed=call.failed, text=call.output)

    def note(self, text: str) -> None:
        self._show("note", message=self._turn and self._turn.message, text=text)

    def settle(self) -> None:
        passage, records = self._passage, self._records
        if (
            passage
            and trio.current_time() - passage.written_at >= PASSAGE_SECONDS
            and passage.size <= _DRAFT_CHARACTERS
        ):
            self._hold_passage()
        steps = self._take_unwritten()

        def write() -> None:
            records.steps.put(self._thread, steps)
            records.database.once_committed(lambda: records.feed.publish(Moved(self._thread.id)))

        if steps:
            records.eventually(write)

    def _take_unwritten(self) -> list[Step]:
        steps, self._unwritten = list(self._unwritten.values()), {}
        return steps

    def _next_step(self, turn: Turn, name: str = "", summary: str = "", input: str = "") -> Step:
        if (passage := self._passage) and self._passages <= _MOST_PASSAGES:
            passage.step, passage.has_grown = replace(passage.step, ended=now()), True
            self._hold_passage()
        self._passage = None
        self._position += 1
        return Step(turn.number, self._position, now(), name, summary, input)

    def _hold_passage(self) -> None:
        if (passage := self._passage) and passage.has_grown:
            self._hold(replace(passage.step, text="".join(passage.pieces).lstrip("\n").rstrip()))
            passage.has_grown, passage.written_at = False, trio.current_time()

    def _hold(self, step: Step) -> Step:
        self._unwritten[step.position] = step
        return step

    def _place(self) -> dict[str, object]:
        turn = self._turn
        return {"message": turn and turn.message, "turn": turn and turn.number, "step": self._position}

    def _show(self, method: str, **params: object) -> None:
        self._records.feed.stream(Output(self._thread.id, method, params))
