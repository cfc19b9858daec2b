"""Pi, in RPC mode.

- It sends the nearest effort level that the model has. An effort turns reasoning on for a model that it does not know.
- Unless the config says otherwise, it takes such a model to have a window of 128,000 tokens, answers of 16,384, no
  images and no reasoning. One of `anthropic` or `openai` is treated like that provider's default model.
- A repository's `AGENTS.md` or `CLAUDE.md`, its skills, `.pi/SYSTEM.md` and `.pi/APPEND_SYSTEM.md` always apply.
- Its transcripts, like the stub's, are `session/*.jsonl`. A compaction is a line whose `type` is `compaction`, and its
  key is `id` and `timestamp`. The count is exact for a header of `version` 3.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence

from adapters.adapter import (
    ANTHROPIC_MESSAGES,
    OPENAI_COMPLETIONS,
    OPENAI_RESPONSES,
    Adapter,
    Heading,
    Image,
    Invocation,
    MendRules,
    SettingPlaces,
    Step,
    TranscriptFormat,
    merged,
)
from adapters.harnesses.steer import after
from adapters.harnesses.tool_calls import RunningCalls
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.prompt import now
from adapters.protocol.reports import (
    Compacted,
    Finished,
    HarnessReady,
    ProtocolBroken,
    Steered,
    Text,
    TextEnded,
    TextWithdrawn,
    ToolCall,
    Usage,
)

_FORMAT = 3
"""The version of the transcript format that Mosaic counts exactly."""


def _is_tool_result(entry: Json) -> bool:
    """A provider refuses a conversation that has a tool's result without the call."""
    return isinstance(message := entry.get("message"), dict) and message.get("role") == "toolResult"


def _is_header(line: Json) -> bool:
    """From version 4 on, the header has a `kind` in place of a `type`."""
    return "id" in line and (line.get("type") == "session" or (line.get("kind") == "header" and "cwd" in line))


def _heading(first: Json) -> Heading | None:
    if first.get("type") == "session":  # Version 1 names no version.
        return Heading(first.get("version") == _FORMAT, first.get("cwd"))
    return Heading(is_known=False) if _is_header(first) else None


def _header(cwd: str, transcript: str) -> Json:
    return {"type": "session", "version": _FORMAT, "id": os.urandom(16).hex(), "timestamp": now(), "cwd": cwd}


TRANSCRIPTS = TranscriptFormat(
    harness="Pi",
    folder="session",
    depth=0,
    header="session",
    compaction={"type": "compaction"},
    entry="id",
    recognises=_is_header,
    heading=_heading,
    mending=MendRules(b'{"type":"', parent="parentId", needs_parent=_is_tool_result, header=_header),
)

_AGENT_DIR = f"{sandbox_paths.HOME}/.pi/agent"
_SESSION_DIR = f"{sandbox_paths.STORE}/{TRANSCRIPTS.folder}"
_BUILT_IN = {("anthropic", ANTHROPIC_MESSAGES), ("openai", OPENAI_RESPONSES)}
_SPILL_FILE = re.compile(r"/pi-[a-z]+-[0-9a-f]+\.log")
"""A long result names the file that holds all of it, and that name differs from call to call."""
_SETTINGS = {
    "cacheWarming": "off",  # Otherwise Pi makes paid requests while it is idle.
    "httpIdleTimeoutMs": 0,  # The gateway may hold a request for hours. Pi takes 0 as 24 days.
    "quietStartup": True,
    "steeringMode": "all",  # Otherwise each model request takes only one of the steers that wait.
    "retry": {"maxRetries": 3, "baseDelayMs": 1000},
}
_TEXTS = {
    ".pi/skills": "--skill",
    ".agents/skills": "--skill",
    ".pi/prompts": "--prompt-template",
    ".pi/SYSTEM.md": "--system-prompt",
}
"""What a repository has to tell the model, and the option that loads each."""
_PLACES = SettingPlaces(
    instructions=(".pi/agent/AGENTS.md", ".pi/agent/CLAUDE.md"),
    skills=(".pi/agent/skills", ".agents/skills"),
    mcp_servers=".pi/agent/mcp.json",
    never_passed_on=tuple(
        f".pi/agent/{name}" for name in ("settings.json", "extensions", "prompts", "SYSTEM.md", "APPEND_SYSTEM.md")
    ),
    need_trust=(".pi/settings.json", ".pi/extensions", ".pi/mcp.json"),
    uncommitted=(
        "AGENTS.md",
        "CLAUDE.md",
        "AGENTS.override.md",
        ".agents/skills",
        *(f".pi/{name}" for name in ("skills", "SYSTEM.md", "APPEND_SYSTEM.md")),
    ),
    repository_mcp_servers=".pi/mcp.json",
)


def transcript_path(spec: HarnessSpec) -> str:
    return f"{_SESSION_DIR}/{spec.transcript}.jsonl"


def invoke(spec: HarnessSpec) -> Invocation:
    access = {"baseUrl": _gateway_url(spec), "apiKey": sandbox_paths.PLACEHOLDER_KEY}
    provider = {**access, "modelOverrides": {spec.model: _overrides(spec.model_limits)}}
    model = {**access, "provider": spec.provider, "id": spec.model, "api": spec.api, "effort": spec.effort}
    # Left alone, Pi takes a model of Anthropic's or OpenAI's that is newer than itself for one like their default.
    # That is a better guess than a bare declaration, but `modelOverrides` does not apply to it.
    may_declare = (spec.provider, spec.api) not in _BUILT_IN or spec.model_limits
    servers = {name: {"exposure": "direct", **server} for name, server in spec.mcp_servers.items()}
    return Invocation(
        argv=[
            *spec.command,
            *(() if spec.interactive else ("--mode", "rpc")),
            *("--provider", spec.provider, "--model", spec.model),
            *(("--thinking", spec.effort) if spec.effort else ()),
            # Without --session-dir, a workspace's own settings could move the transcripts.
            *("--session-dir", _SESSION_DIR, "--session", transcript_path(spec)),
            *_repository_options(spec.trusts_repository),
            *("--append-system-prompt", f"{_AGENT_DIR}/mosaic-prompt.md"),
            *("--extension", f"{sandbox_paths.LIBRARY}/adapters/programs/pi_tools.mjs"),
            *(("--extension", f"{sandbox_paths.LIBRARY}/adapters/programs/pi_model.js") if may_declare else ()),
            *(("--skill", sandbox_paths.SKILLS) if spec.has_skills else ()),
            *(("--extension", "builtin:mcp") if spec.mcp_servers else ()),
        ],
        environment={"PI_CODING_AGENT_DIR": _AGENT_DIR, "PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
        files={
            f"{_AGENT_DIR}/models.json": json.dumps({"providers": {spec.provider: provider}}),
            f"{_AGENT_DIR}/settings.json": json.dumps(merged(_SETTINGS, spec.settings)),
            f"{_AGENT_DIR}/mcp.json": json.dumps({"mcpServers": servers}),
            f"{_AGENT_DIR}/mosaic-model.json": json.dumps(model),
            f"{_AGENT_DIR}/mosaic-prompt.md": spec.prompt,
            f"{_AGENT_DIR}/mosaic-tools.json": json.dumps(spec.tools),
        },
    )


def _repository_options(trusted: bool) -> Iterator[str]:
    """Pi takes all of a repository's `.pi` folder or none of it, so an untrusted one's texts are named one by one."""
    if trusted:
        yield "--approve"
    else:
        yield from ("--no-approve", "--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes")
    # Pi does not look for APPEND_SYSTEM.md once Mosaic has appended a prompt of its own.
    for path, option in {**({} if trusted else _TEXTS), ".pi/APPEND_SYSTEM.md": "--append-system-prompt"}.items():
        if os.path.exists(path):
            yield from (option, os.path.abspath(path))


def _gateway_url(spec: HarnessSpec) -> str:
    """Return the gateway's address, spelled so that it contains the provider's host name.

    Pi picks a provider's quirks by searching the text of `baseUrl` for host names. The `..` takes the name out of
    the path again before a request is sent.
    """
    # Anthropic's own name would make Pi keep the conversation on the server, which it avoids behind any proxy.
    if not spec.provider_host or "api.anthropic.com" in spec.provider_host:
        return sandbox_paths.GATEWAY_URL
    return f"{sandbox_paths.GATEWAY_URL}/{spec.provider_host}/.."


def _overrides(limits: Json) -> Json:
    overrides = dict(limits)
    if "images" in overrides:
        overrides["input"] = ["text", "image"] if overrides.pop("images") else ["text"]
    return overrides


class PiDriver:
    def __init__(self) -> None:
        self._calls = RunningCalls()
        self._outcome: Finished | None = None
        """The result to report if Pi ends the turn now. It is None between turns."""
        self._aborting = False
        self._has_text = False
        """Whether the reply that is being streamed has had a block of text."""
        self._window: int | None = None
        self._ready = False
        self._unheard: dict[str, int] = {}
        """The steers that Pi has not put into the conversation yet, by their first line. Pi gives them no id."""
        self._unconfirmed = 0
        """How many `steer` commands Pi has not answered yet."""
        self._answer = self._earlier = ""
        """The latest reply if it called no tool, and the replies like it after which a steer made the turn go on."""
        self._settled: Finished | None = None
        """The turn's end, which is held back until Pi has dropped the steers that came too late."""

    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        yield {"type": "get_state"}

    def prompt(self, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        self._outcome, self._aborting = Finished(False, "Pi ended the turn without an answer"), False
        self._answer = self._earlier = ""
        yield {"type": "prompt", "message": request, **_with_images(images)}

    def steer(self, message: int, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        # Unlike a `prompt`, a `steer` that finds Pi idle starts nothing, and so it can still be taken back.
        if self._outcome and not self._aborting:
            self._unheard[request.partition("\n")[0]] = message
            self._unconfirmed += 1
            yield {"type": "steer", "message": request, **_with_images(images)}

    def compact(self) -> Iterator[Step]:
        yield {"type": "compact"}

    def interrupt(self) -> Iterator[Step]:
        self._aborting = True
        if self._unheard:  # Pi would put them into the conversation, and leave them unanswered.
            yield {"type": "clear_queue"}
        yield {"type": "abort"}

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {"type": "message_start", "message": {"role": "assistant"}}:
                self._has_text = False
                yield TextWithdrawn()
            case {"type": "message_update", "assistantMessageEvent": {"type": "text_start"}} if self._has_text:
                yield Text("\n\n")
            case {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": str(text)}}:
                self._has_text = True
                yield Text(text)
            case {"type": "tool_execution_start", "toolName": str(name), "args": dict(arguments)}:
                yield self._calls.begin(str(event["toolCallId"]), name, arguments)
            case {"type": "tool_execution_end", "toolCallId": str(call), "result": dict(result)}:
                content, failed = result.get("content"), bool(event.get("isError"))
                yield from self._calls.end(call, _SPILL_FILE.sub("", json.dumps(content)), failed, content)
            case {"type": "message_end", "message": {"role": "assistant"} as message} if self._outcome:
                self._outcome = _outcome_of(message)
                self._answer = self._outcome.text if message.get("stopReason") == "stop" else ""
                if message.get("stopReason") != "error":
                    yield TextEnded()
                yield from self._usage(message["usage"], context=None)
            case {"type": "message_start", "message": {"role": "user", "content": [{"text": str(text)}, *_]}}:
                if steer := self._unheard.pop(text.partition("\n")[0], None):
                    self._earlier, self._answer = f"{self._earlier}\n\n{self._answer}".strip(), ""
                    yield Steered(steer)
            case {"type": "response", "command": "steer"}:
                self._unconfirmed -= 1
                yield from self._drop_late_steers()
            case {"type": "response", "command": "clear_queue", "id": "settled"} if self._settled:
                yield self._settled
                self._settled, self._unheard = None, {}
            case {"type": "response", "command": "get_state", "success": False} if not self._ready:
                yield ProtocolBroken(f"it refused the handshake: {event.get('error')}")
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
                yield from self._finish(after(self._earlier, self._outcome))
            case {"type": "compaction_end", "result": dict(result)}:
                yield Compacted(None)
                yield from self._usage(result["usage"], context=result.get("estimatedTokensAfter", 0))
            case {"type": "response", "command": "compact", "success": True}:
                yield Finished(True, "")
            case {"type": "response", "command": "prompt" | "compact", "success": False}:
                yield from self._finish(Finished(False, str(event.get("error"))))

    def _finish(self, end: Finished) -> Iterator[Step]:
        self._outcome = None
        if self._unheard:
            self._settled = end
            yield from self._drop_late_steers()
        else:
            yield end

    def _drop_late_steers(self) -> Iterator[Step]:
        """Pi handles commands concurrently, so the queue is cleared only once every steer is known to be in it."""
        if self._settled and self._unconfirmed <= 0:
            yield {"type": "clear_queue", "id": "settled"}

    def _usage(self, usage: Json, context: int | None) -> Iterator[Usage]:
        fresh, output, read, written = tokens = [usage[key] for key in ("input", "output", "cacheRead", "cacheWrite")]
        if any(tokens):
            cost = usage["cost"]["total"] or None  # Pi says 0 for a model whose price it does not know.
            yield Usage(
                fresh, output, read, written, cost, False, sum(tokens) if context is None else context, self._window
            )


def _with_images(images: Sequence[Image]) -> Json:
    blocks = [{"type": "image", "data": image.base64, "mimeType": image.media_type} for image in images]
    return {"images": blocks} if blocks else {}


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
            text = "\n\n".join(block["text"] for block in blocks if block["type"] == "text" and block["text"])
            truncated = message.get("stopReason") == "length"
            return Finished(not truncated, text, truncated)
    return Finished(True, "")


ADAPTER = Adapter(
    invoke,
    PiDriver,
    TRANSCRIPTS,
    title="Pi",
    apis=(ANTHROPIC_MESSAGES, OPENAI_COMPLETIONS, OPENAI_RESPONSES),
    efforts=("off", "minimal", "low", "medium", "high", "xhigh", "max"),
    package="@earendil-works/pi-coding-agent",
    has_mcp=lambda version: not version.startswith("0."),
    has_handshake=True,
    can_continue=True,
    can_steer=True,
    can_compact=True,
    has_terminal_ui=True,
    places=_PLACES,
    oldest_node=(22, 19),
    tested=("0.85.1", "1.10.0"),
)
