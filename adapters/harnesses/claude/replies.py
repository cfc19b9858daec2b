"""Follows the text of the model's replies in one turn of Claude Code."""

from collections.abc import Iterator

from adapters.adapter import Step
from adapters.protocol.lines import Json
from adapters.protocol.reports import Text, TextEnded, TextWithdrawn


class Replies:
    """Claude Code's own result has only the last block of an answer, and lacks what the output limit cut off."""

    def __init__(self) -> None:
        self._cut = ""
        """The text of the replies that were cut short since the last tool call. Claude Code asks for the rest."""
        self._blocks: list[str] = []
        """The blocks of text of the latest reply, unless it was cut short."""
        self._reply: object = None
        self._is_streamed = False
        self._is_broken = False
        """Whether the latest reply has not said why it stopped."""

    @property
    def answer(self) -> str:
        return self._cut + "\n\n".join(self._blocks)

    def streamed(self, event: Json) -> Iterator[Step]:
        match event:
            case {"type": "message_start", "message": {"id": reply}}:
                yield from self._begin(reply, is_streamed=True)
            case {"type": "content_block_start", "content_block": {"type": "text"}} if self._blocks:
                yield Text("\n\n")
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                yield Text(text)
            case {"delta": {"stop_reason": reason}}:
                yield from self._stop(reason)

    def add(self, message: Json) -> Iterator[Step]:
        """A streamed reply comes as one message for each of its blocks. After a broken one, the next comes whole."""
        if message.get("id") != self._reply:
            yield from self._begin(message.get("id"), is_streamed=False)
        for block in message["content"]:
            if block["type"] == "text":
                if not self._is_streamed:
                    yield Text(f"\n\n{block['text']}" if self._blocks else block["text"])
                self._blocks.append(block["text"])
            elif block["type"] == "tool_use":
                self._cut, self._blocks = "", []
        yield from self._stop(message.get("stop_reason"))

    def _begin(self, reply: object, is_streamed: bool) -> Iterator[Step]:
        if self._is_broken:
            yield TextWithdrawn()
        self._reply, self._blocks, self._is_streamed, self._is_broken = reply, [], is_streamed, True

    def _stop(self, reason: object) -> Iterator[Step]:
        self._is_broken &= reason is None
        if reason in ("max_tokens", "model_context_window_exceeded"):
            self._cut, self._blocks = self.answer, []
        elif reason:
            yield TextEnded()
