"""Follows the updates of one ACP prompt turn, and says how the turn ended."""

import json
from collections.abc import Callable, Iterator

from adapters.adapter import Step
from adapters.harnesses.tool_calls import RunningCalls
from adapters.protocol.lines import Json
from adapters.protocol.reports import Finished, Text, TextEnded

_ENDED = ("completed", "failed")
_FAILURES = {
    "cancelled": "the agent cancelled the turn",
    "refusal": "the agent refused to go on",
    "max_turn_requests": "the agent reached its own limit of model requests in one turn",
}


class AcpTurn:
    def __init__(self, comparable: Callable[[str], str]) -> None:
        self._comparable = comparable
        self.is_cancelled = False
        self._answer: list[str] = []
        """What the agent has said since it last announced a tool call, or began another message."""
        self._message: object = None
        self._calls = RunningCalls()
        self._known: dict[str, Json] = {}
        """All that is known of each call. An update has only the fields that changed."""
        self._begun: set[str] = set()

    def update(self, update: Json) -> Iterator[Step]:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": str(text)}}:
                if (message := update.get("messageId")) and message != self._message:
                    self._message, self._answer = message, []
                    yield TextEnded()
                self._answer.append(text)
                yield Text(text)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(call)}:
                yield from self._tool_update(call, update)

    def _tool_update(self, call: str, update: Json) -> Iterator[Step]:
        if call in self._begun and call not in self._known:  # The call has ended.
            if update["sessionUpdate"] != "tool_call":
                return
            self._begun.remove(call)  # Some models give every call the same id.
        is_leftover = update["sessionUpdate"] != "tool_call" and update.get("status") in _ENDED
        if call not in self._known and not is_leftover:  # The end of an earlier turn's call may come at any time.
            self._answer.clear()
        known = self._known.setdefault(call, {"name": _likely_name(update)})
        known.update({key: value for key, value in update.items() if value is not None})
        arguments, status = known.get("rawInput"), known.get("status", "pending")
        # A call may be announced while the model is still writing its arguments.
        if call not in self._begun and status != "pending":
            self._begun.add(call)
            given = arguments if isinstance(arguments, dict) else {"input": arguments or known.get("title")}
            yield self._calls.begin(call, str(known["name"]), given)
        if status in _ENDED:
            blocks = [block.get("content", block) for block in known.get("content", ()) if isinstance(block, dict)]
            result = blocks or known.get("rawOutput")
            yield from self._calls.end(call, self._comparable(json.dumps(result)), status == "failed", result)
            del self._known[call]

    def end(self, stop_reason: str) -> Finished:
        text = "".join(self._answer)
        if self.is_cancelled:  # Not every agent gives `cancelled` as the reason.
            return Finished(False, "interrupted")
        if stop_reason in ("end_turn", "max_tokens"):
            return Finished(stop_reason == "end_turn", text, truncated=stop_reason == "max_tokens")
        why = _FAILURES.get(stop_reason, f"the agent ended the turn for the unknown reason {stop_reason[:80]!r}")
        return Finished(False, f"{why}, after:\n\n{text}" if text else why)


def _likely_name(call: Json) -> str:
    """For a call that comes without a `name`. Its first title is often the name, and otherwise a sentence."""
    match call:
        case {"_meta": {"toolName": str(name)}}:
            return name
        case {"title": str(title)} if title.replace("-", "_").isidentifier():
            return title
    return str(call.get("kind") or "tool")
