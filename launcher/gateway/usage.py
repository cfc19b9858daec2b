"""Reads the usage, and any error, from a provider's answer as it passes. No I/O.

Anthropic counts cached tokens apart from the input, and OpenAI counts them as a part of it. Here they are apart.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from adapters.adapter import ANTHROPIC_MESSAGES, OPENAI_COMPLETIONS
from adapters.lines import Json

_TELLING = (b'"usage"', b'"error"', b'"call_id"', b'"message_stop"', b'"response.completed"', b'"response.incomplete"')
"""Only an event with one of these in it is parsed, so the text of an answer passes at next to no cost."""
_FINISHED = re.compile(rb'"finish_reason":\s*"')
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_for_an_hour: int = 0
    """The part of `cache_write` that is kept for an hour, and costs more."""
    web_searches: int = 0
    stated_cost: float | None = None
    """In US dollars, from a provider that says what it charged."""


class AnswerReader:
    def __init__(self, api: str) -> None:
        self.model: str | None = None
        self.error: Json | None = None
        self.has_begun = False
        """Whether an event has come. Comments, which only keep the connection open, are no events."""
        self.is_over = False
        """Whether the last event has come, after which a harness may go on without waiting for the stream's end."""
        self.seems_whole = False
        """Some servers of Chat Completions send no last event, and only give a reason for finishing."""
        self.calls: list[str] = []
        """The ids of the tool calls that the model has finished writing. Only the Responses API's are read."""
        self._api = api
        self._usage: Json = {}

    def read_line(self, line: bytes) -> bool:
        """Take one line of a stream of server-sent events. Returns whether it holds usage and nothing else."""
        if not line.startswith(b"data:"):
            return False
        self.has_begun = True
        data = line[5:].strip()
        self.is_over |= data == b"[DONE]"
        self.seems_whole |= self._api == OPENAI_COMPLETIONS and bool(_FINISHED.search(data))
        event = self.read_json(data) if any(sign in data for sign in _TELLING) else {}
        return bool(event.get("usage")) and event.get("choices") == []

    def read_json(self, data: bytes) -> Json:
        """Take one event, or a whole answer that was not streamed."""
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(data), dict):
                self._read(event)
                return event
        return {}

    def tokens(self) -> Tokens | None:
        """None if the provider has not said, which is not the same as nothing."""
        if not (usage := self._usage):
            return None
        cost = _amount(usage, "cost") if isinstance(usage.get("cost"), int | float) else None
        if cost is not None and usage.get("is_byok"):  # OpenRouter then charges only its fee.
            cost += _amount(usage, "cost_details", "upstream_inference_cost")
        if self._api == ANTHROPIC_MESSAGES:
            kinds = ("input", "output", "cache_read_input", "cache_creation_input")
            fresh, output, read, written = (_count(usage, f"{kind}_tokens") for kind in kinds)
            for_an_hour = min(written, _count(usage, "cache_creation", "ephemeral_1h_input_tokens"))
            searches = _count(usage, "server_tool_use", "web_search_requests")
            return Tokens(fresh, output, read, written, for_an_hour, searches, cost)
        taken, given = ("prompt", "completion") if self._api == OPENAI_COMPLETIONS else ("input", "output")
        details = f"{taken}_tokens_details"
        spellings = ([details, "cached_tokens"], ["prompt_cache_hit_tokens"], ["cached_tokens"])
        read, written = max(_count(usage, *path) for path in spellings), _count(usage, details, "cache_write_tokens")
        fresh = max(0, _count(usage, f"{taken}_tokens") - read - written)
        return Tokens(fresh, _count(usage, f"{given}_tokens"), read, written, stated_cost=cost)

    def _read(self, event: Json) -> None:
        self.is_over |= event.get("type") in _LAST_EVENTS
        match event:
            case {"type": "response.output_item.done", "item": {"call_id": str(call)}}:
                self.calls.append(call)
        for part in (event, event.get("message"), event.get("response")):
            if isinstance(part, dict):
                if isinstance(model := part.get("model"), str):
                    self.model = model
                if isinstance(usage := part.get("usage"), dict):  # Later figures are totals, and replace earlier ones.
                    self._usage |= {name: value for name, value in usage.items() if value is not None}
                if isinstance(error := part.get("error"), dict):
                    self.error = error
        if event.get("type") == "error" and not self.error:  # The Responses API puts the fields at the top.
            self.error = event
        self.is_over |= self.error is not None


def _amount(usage: Any, *path: str) -> float:
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return usage if isinstance(usage, int | float) and 0 <= usage < 1 << 40 else 0


def _count(usage: Json, *path: str) -> int:
    return int(_amount(usage, *path))
