"""Turns one thread's `watch` notifications into things that Rich can draw. It does no I/O."""

from collections.abc import Iterator
from typing import Any, cast

from markdown_it import MarkdownIt
from rich.console import RenderableType
from rich.markdown import Markdown
from rich.text import Text

from launcher.cli.output import inert
from launcher.client import views
from launcher.client.display.figures import cost_text, tokens_text
from launcher.client.display.markdown import has_too_many_cells, restricted
from launcher.client.display.message_words import text_of

MAX_SHOWN = 20_000
"""The most characters of one message that are shown. `mosaic log` has the rest."""
FAILURE_LINES = 3
"""How many of its last lines are shown of a tool call that failed. Of any other call, only the last line is."""
_PARSER = restricted(MarkdownIt())


def plain(text: str, style: str = "") -> Text:
    return Text(inert(text), style)


class Conversation:
    def __init__(self, thread: str) -> None:
        self.pending = ""
        """What the agent has said since its last finished block of Markdown."""
        self._thread = thread
        self._said = ""
        self._step: object = None
        self._last_answer: str | None = None
        """The latest answer, while nothing has come after it. Each steer of its turn gets the same one."""
        self._call_above: str | None = None
        """The heading of the tool call that was shown last, while nothing else has followed it."""

    def hear(self, method: str, params: dict[str, Any]) -> Iterator[RenderableType]:
        call_above = self._call_above
        if method != "threads":
            self._call_above = _heading(params) if method == "tool" else None
        is_answer = method == "row" and params["from"] == self._thread and params["class"] == "RESULT"
        if is_answer and params["replyTo"] and params["text"] == self._last_answer:
            yield plain(f"Message {params['replyTo']} has the same result.\n", "dim")
            return
        if method in ("row", "text", "tool"):
            self._last_answer = params["text"] if is_answer else None
        if method == "text":
            if self._step != (step := (params["turn"], params["step"])) and self.pending.strip():
                yield from self._flush(len(self.pending))
            self._step = step
            self.pending += params["text"]
            self._said = (self._said + params["text"])[-MAX_SHOWN:]
            yield from self._flush(_end_of_last_block(self.pending))
        elif method == "text_withdrawn":
            self.pending = ""
            yield plain("The model's reply broke off, and it begins again.", "dim")
        elif method == "tool":
            yield from self._flush()
            yield _one_line(_heading(params), "cyan")
        elif method == "tool_end":
            yield from self._flush()
            yield from _call_end(params, is_below_its_call=call_above == _heading(params))
        elif method in ("progress", "note"):
            yield plain(params["text"].rstrip(), "dim")
        elif is_answer:
            yield from self._answer(params)
        elif method == "row":
            if params["class"] == "RESULT" and params["from"] == "human":  # An answer follows a turn with no result.
                yield from self._flush()
            sender = "you" if params["from"] == "human" else params["from"]
            heading = sender if params["to"] == self._thread else f"{sender} to {params['to']}"
            yield Text.assemble((f"{heading}: ", "bold cyan"), plain(_cut(params["text"].rstrip(), 2000)))

    def _answer(self, row: dict[str, Any]) -> Iterator[RenderableType]:
        yield from self._flush()
        if not row["ok"]:
            yield plain(_cut(text_of(cast(views.LogRow, row)), MAX_SHOWN), "red")
        elif not row["byAgent"]:
            yield plain(_cut(row["text"], MAX_SHOWN))
        elif not "".join(self._said.split()).endswith("".join(row["text"][-1000:].split())):
            yield _markdown(row["text"])
        self._said = ""
        usage = row["usage"]
        yield plain(f"{tokens_text(usage)} tokens, {cost_text(usage)}\n" if usage else "", "dim")

    def _flush(self, end: int | None = None) -> Iterator[RenderableType]:
        block = self.pending[:end]
        self.pending = self.pending[len(block) :]
        if block.strip():
            yield _markdown(block)
            if end:
                yield Text()


def _heading(call: dict[str, Any]) -> str:
    return f"  {call['name'].removeprefix('mcp__mosaic__')}: {call['summary']}"


def _call_end(call: dict[str, Any], is_below_its_call: bool) -> Iterator[Text]:
    """Calls can run side by side, so an end that does not stand below its own call names it again."""
    lines = [line for line in call["text"].split("\n") if line.strip()]
    if not is_below_its_call and (lines or call["failed"]):
        yield _one_line(f"{_heading(call)} (ended)", "dim cyan")
    if call["failed"]:
        yield from (_one_line(f"    ✗ {line}", "red") for line in lines[-FAILURE_LINES:] or ["failed"])
    elif lines:
        yield _one_line(f"    {'… ' * (len(lines) > 1)}{lines[-1]}", "dim")


def _one_line(text: str, style: str) -> Text:
    return Text(inert(text.rstrip()).replace("\n", " "), style, no_wrap=True, overflow="ellipsis")


def _end_of_last_block(text: str) -> int:
    """Returns the offset after the last blank line that is outside a code fence."""
    if len(text) > MAX_SHOWN:
        return len(text)
    offset, end, fenced = 0, 0, False
    for line in text.split("\n")[:-1]:
        offset += len(line) + 1
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and not line.strip():
            end = offset
    return end


def _markdown(text: str) -> RenderableType:
    if has_too_many_cells(text := inert(_cut(text, MAX_SHOWN))):
        return Text(text)
    shown = Markdown("", hyperlinks=False)
    shown.markup, shown.parsed = text, _PARSER.parse(text)
    for child in (child for token in shown.parsed for child in token.children or ()):
        child.type = "hardbreak" if child.type == "softbreak" else child.type  # Logs and listings need their lines.
        child.content = inert(child.content)  # Escape again, as an entity may have become a control.
    return shown


def _cut(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[:size]} [...]"
