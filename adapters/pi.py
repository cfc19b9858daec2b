"""Pi, in RPC mode."""

import json
from collections.abc import Iterator

from adapters import inside
from adapters.adapter import (
    ANTHROPIC_MESSAGES,
    OPENAI_COMPLETIONS,
    OPENAI_RESPONSES,
    Adapter,
    Invocation,
    Step,
    TranscriptFormat,
    merged,
    tool_call,
)
from adapters.lines import Json
from adapters.orders import HarnessSpec
from adapters.reports import Compacted, Finished, HarnessReady, Text, ToolCall, Usage

TRANSCRIPTS = TranscriptFormat(
    folder="session",
    depth=0,
    header="session",
    compaction={"type": "compaction"},
    entry="id",
    recognises=lambda line: line.get("type") == "session" and "id" in line,
)

_AGENT_DIR = f"{inside.HOME}/.pi/agent"
_SESSION_DIR = f"{inside.STORE}/{TRANSCRIPTS.folder}"
_KNOWN_TO_PI = {("anthropic", ANTHROPIC_MESSAGES), ("openai", OPENAI_RESPONSES)}
_SETTINGS = {
    "cacheWarming": "off",  # Otherwise Pi makes paid requests while it is idle.
    "quietStartup": True,
    "retry": {"maxRetries": 3, "baseDelayMs": 1000},
}


def transcript_path(spec: HarnessSpec) -> str:
    return f"{_SESSION_DIR}/{spec.transcript}.jsonl"


def invoke(spec: HarnessSpec) -> Invocation:
    provider: Json = {"baseUrl": inside.GATEWAY_URL, "apiKey": inside.PLACEHOLDER_KEY}
    # If Pi knows the provider, we list no models, so that Pi keeps its own context windows and prices.
    if (spec.provider, spec.api) not in _KNOWN_TO_PI or spec.model_limits:
        provider |= {"api": spec.api, "models": [{"id": spec.model, **spec.model_limits}]}
    servers = {name: {"exposure": "direct", **server} for name, server in spec.mcp_servers.items()}
    return Invocation(
        argv=[
            *spec.command,
            *(() if spec.interactive else ("--mode", "rpc")),
            *("--provider", spec.provider, "--model", spec.model),
            # Without --session-dir, a workspace's own settings could move the transcripts.
            *("--session-dir", _SESSION_DIR, "--session", transcript_path(spec)),
            *("--no-approve", "--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes"),
            *("--append-system-prompt", f"{_AGENT_DIR}/mosaic-prompt.md"),
            *("--extension", f"{inside.LIBRARY}/adapters/programs/pi_tools.js"),
            *(("--skill", inside.SKILLS) if spec.has_skills else ()),
            *(("--extension", "builtin:mcp") if spec.mcp_servers else ()),
        ],
        environment={"PI_CODING_AGENT_DIR": _AGENT_DIR, "PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        files={
            f"{_AGENT_DIR}/models.json": json.dumps({"providers": {spec.provider: provider}}),
            f"{_AGENT_DIR}/settings.json": json.dumps(merged(_SETTINGS, spec.settings)),
            f"{_AGENT_DIR}/mcp.json": json.dumps({"mcpServers": servers}),
            f"{_AGENT_DIR}/mosaic-prompt.md": spec.prompt,
            f"{_AGENT_DIR}/mosaic-tools.json": json.dumps(spec.tools),
        },
    )


class PiDriver:
    def __init__(self) -> None:
        self._outcome: Finished | None = None
        """The result to report if Pi ends the turn now. It is None between turns."""
        self._aborting = False
        self._window: int | None = None
        self._ready = False

    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        yield {"type": "get_state"}

    def prompt(self, request: str) -> Iterator[Step]:
        self._outcome, self._aborting = Finished(False, "Pi ended the turn without an answer"), False
        yield {"type": "prompt", "message": request}

    def compact(self) -> Iterator[Step]:
        yield {"type": "compact"}

    def interrupt(self) -> Iterator[Step]:
        self._aborting = True
        yield {"type": "abort"}

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {
                "type": "message_update",
                "assistantMessageEvent": {"type": "text_delta", "delta": str(text)},
            }:
                yield Text(text)
            case {"type": "tool_execution_start", "toolName": str(name), "args": dict(arguments)}:
                yield tool_call(name, arguments)
            case {"type": "message_end", "message": {"role": "assistant"} as message} if self._outcome:
                self._outcome = _outcome_of(message)
                yield from self._usage(message["usage"], context=None)
            case {"type": "response", "command": "get_state"} if not self._ready:
                self._ready, self._window = True, _context_window(event)
                yield HarnessReady()
            case {"type": "auto_retry_start"}:
                yield ToolCall("retry", f"the provider failed: {event.get('errorMessage')}"[:200])
            case {"type": "agent_start"} if self._aborting:
                # An abort that arrives while Pi is still preparing the prompt finds nothing to stop.
                yield {"type": "abort"}
            case {"type": "agent_settled"} if self._outcome:
                # `agent_end` cannot mark the end: it also comes before each retry and automatic compaction.
                yield self._outcome
                self._outcome = None
            case {"type": "compaction_end", "result": dict(result)}:
                yield Compacted(None)
                yield from self._usage(result["usage"], context=result.get("estimatedTokensAfter", 0))
            case {"type": "response", "command": "compact", "success": True}:
                yield Finished(True, "")
            case {"type": "response", "command": "prompt" | "compact", "success": False}:
                self._outcome = None
                yield Finished(False, str(event.get("error")))

    def _usage(self, usage: Json, context: int | None) -> Iterator[Usage]:
        fresh, output, read, written = tokens = [usage[key] for key in ("input", "output", "cacheRead", "cacheWrite")]
        if any(tokens):
            cost = usage["cost"]["total"] or None  # Pi says 0 for a model whose price it does not know.
            yield Usage(
                fresh, output, read, written, cost, False, sum(tokens) if context is None else context, self._window
            )


def _context_window(state: Json) -> int | None:
    match state:
        case {"data": {"model": {"contextWindow": int(window)}}}:
            return window
    return None


def _outcome_of(message: Json) -> Finished:
    match message:
        case {"stopReason": "error" | "aborted" as reason}:
            return Finished(False, str(message.get("errorMessage") or reason))
        case {"content": list(blocks)}:
            return Finished(True, "".join(block["text"] for block in blocks if block["type"] == "text"))
    return Finished(True, "")


ADAPTER = Adapter(
    invoke,
    PiDriver,
    TRANSCRIPTS,
    apis=(ANTHROPIC_MESSAGES, OPENAI_COMPLETIONS, OPENAI_RESPONSES),
    package="@earendil-works/pi-coding-agent",
    has_mcp=lambda version: not version.startswith("0."),
    has_handshake=True,
    can_continue=True,
    has_terminal_ui=True,
    oldest_node=(22, 19),
    tested=("0.85.1", "1.10.0"),
)
