"""Reads the usage, and any error, from a provider's answer as it passes. No I/O.

Anthropic counts cached tokens apart from the input, and OpenAI counts them as a part of it. Here they are apart.
"""

import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from adapters.adapter import ANTHROPIC_MESSAGES, OPENAI_COMPLETIONS
from adapters.protocol.lines import Json
from launcher.gateway.models.outline import BYTES_PER_TOKEN

_TELLING = (b'"usage"', b'"error"', b'"call_id"', b'"message_stop"', b'"response.completed"', b'"response.incomplete"')
"""Only an event with one of these in it is parsed, so the text of an answer passes at next to no cost."""
_FINISHED = re.compile(rb'"finish_reason":\s*"')
_WRITTEN = re.compile(
    rb'"(?:text|delta|content|thinking|reasoning|reasoning_content|partial_json|arguments)":\s*"([^"\\]*(?:\\.[^"\\]*)*)"'
)
_SIDE_WORK = ("compaction", "advisor_message")
"""Anthropic leaves these kinds of `iterations` out of an answer's totals."""
_FIRST_EVENTS = ("message_start", "response.created", "response.in_progress")
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    long_cache_write: int = 0
    """The part of `cache_write` that is kept for an hour or more, and costs more."""
    web_searches: int = 0
    stated_cost: float | None = None
    """In US dollars, from a provider that says what it charged."""
    tier: str | None = None
    """A class of service with a price of its own, such as "priority"."""
    side_work: tuple[tuple[str | None, "Tokens"], ...] = ()
    """What the provider did besides the answer, each with the model that did it if that was another."""
    is_estimate: bool = False

    def in_all(self) -> "Tokens":
        """The counts with those of the side work added."""
        parts = [self, *(tokens for _, tokens in self.side_work)]
        return replace(
            self,
            input=sum(part.input for part in parts),
            output=sum(part.output for part in parts),
            cache_read=sum(part.cache_read for part in parts),
            cache_write=sum(part.cache_write for part in parts),
            side_work=(),
        )


def tier_in(fields: Json) -> str | None:
    """The tier that a request asks for, or that an answer or its usage names."""
    tier = "fast" if fields.get("speed") == "fast" else fields.get("service_tier") or fields.get("speed")
    return tier if isinstance(tier, str) else None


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
        self._usage_is_final = False
        self._searches = 0
        self._tier: str | None = None
        self._written_tokens = 0
        """An estimate of the output that has passed so far."""

    def read_line(self, line: bytes) -> bool:
        """Take one line of a stream of server-sent events. Returns whether it holds usage and nothing else."""
        if not line.startswith(b"data:"):
            return False
        self.has_begun = True
        data = line[5:].strip()
        self.is_over |= data == b"[DONE]"
        self.seems_whole |= self._api == OPENAI_COMPLETIONS and bool(_FINISHED.search(data))
        if b"delta" in data:
            self._note_written(data)
        event = self._read_json(data) if any(sign in data for sign in _TELLING) else {}
        return bool(event.get("usage")) and event.get("choices") == []

    def read_whole(self, body: bytes) -> None:
        """Take an answer that was not streamed."""
        self._note_written(body)
        self.has_begun = bool(self._read_json(body))

    def tokens(self, asked: Tokens) -> Tokens | None:
        """What the provider has counted, with an estimate for what it has not. None if it has done no work.

        `asked` holds an estimate of the request's input, and the tier that it asked for.
        """
        tier = self._tier or asked.tier
        if not self._usage:
            has_worked = self._written_tokens or (self.has_begun and not self.error)
            return Tokens(asked.input, self._written_tokens, tier=tier, is_estimate=True) if has_worked else None
        counted = _anthropics_tokens(self._usage) if self._api == ANTHROPIC_MESSAGES else self._openais_tokens()
        counted = replace(counted, stated_cost=_stated_cost(self._usage), tier=tier)
        if self._usage_is_final:
            return counted
        fresh = counted.input if counted.input or counted.cache_read or counted.cache_write else asked.input
        output = max(counted.output, self._written_tokens)
        return replace(counted, input=fresh, output=output, stated_cost=None, is_estimate=True)

    def _openais_tokens(self) -> Tokens:
        usage = self._usage
        taken, given = ("prompt", "completion") if self._api == OPENAI_COMPLETIONS else ("input", "output")
        details, all_input = f"{taken}_tokens_details", _count(usage, f"{taken}_tokens")
        spellings = ([details, "cached_tokens"], ["prompt_cache_hit_tokens"], ["cached_tokens"])
        read, written = max(_count(usage, *path) for path in spellings), _count(usage, details, "cache_write_tokens")
        long = _count(usage, details, "cache_write_tokens_details", "ttl_12h_tokens")
        # Gemini counts its thinking only in the total.
        output = max(_count(usage, f"{given}_tokens"), _count(usage, "total_tokens") - all_input)
        return Tokens(max(0, all_input - read - written), output, read, written, min(written, long), self._searches)

    def _note_written(self, data: bytes) -> None:
        if size := sum(map(len, _WRITTEN.findall(data))):
            self._written_tokens += math.ceil(size / BYTES_PER_TOKEN)
            self._usage_is_final = False

    def _read_json(self, data: bytes) -> Json:
        with suppress(ValueError, RecursionError):
            if isinstance(event := json.loads(data), dict):
                self._read(event)
                return event
        return {}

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
                    self._usage_is_final = event.get("type") not in _FIRST_EVENTS
                self._tier = tier_in(self._usage) or tier_in(part) or self._tier
                self._searches = _count(part, "tool_usage", "web_search", "num_requests") or self._searches
                if isinstance(error := part.get("error"), dict):
                    self.error = error
        if event.get("type") == "error" and not self.error:  # The Responses API puts the fields at the top.
            self.error = event
        self.is_over |= self.error is not None


def _anthropics_tokens(usage: Json) -> Tokens:
    kinds = ("input", "output", "cache_read_input", "cache_creation_input")
    fresh, output, read, written = (_count(usage, f"{kind}_tokens") for kind in kinds)
    long = min(written, _count(usage, "cache_creation", "ephemeral_1h_input_tokens"))
    searches = _count(usage, "server_tool_use", "web_search_requests")
    iterations = usage["iterations"] if isinstance(usage.get("iterations"), list) else []
    side_work = tuple(
        (str(each.get("model") or "") or None, _anthropics_tokens(each))
        for each in iterations
        if isinstance(each, dict) and each.get("type") in _SIDE_WORK
    )
    return Tokens(fresh, output, read, written, long, searches, side_work=side_work)


def _stated_cost(usage: Json) -> float | None:
    if not isinstance(usage.get("cost"), int | float):
        return None
    # With a key of the person's own, OpenRouter charges only its fee.
    upstream = _amount(usage, "cost_details", "upstream_inference_cost") if usage.get("is_byok") else 0
    return _amount(usage, "cost") + upstream


def _amount(usage: Any, *path: str) -> float:
    for name in path:
        usage = usage.get(name) if isinstance(usage, dict) else None
    return usage if isinstance(usage, int | float) and 0 <= usage < 1 << 40 else 0


def _count(usage: Json, *path: str) -> int:
    return int(_amount(usage, *path))
