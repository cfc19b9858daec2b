"""Claude Code, in stream-json mode.

- WebSearch and the advisor run at the provider, so they are off unless `serverTools` lists `web_search` or `advisor`.
- WebFetch reaches the allowed hosts, and does not consult Anthropic's list of blocked domains.
- It takes none of a model's settings, such as `contextWindow`.
- A subagent is one call in `mosaic log --tools`.
- If the output limit cuts an answer short, it asks for the rest, and the result holds every piece.
- A repository's `CLAUDE.md` or `AGENTS.md`, and its rules, skills and commands always apply. Without trust, a skill's
  hooks run only if your own `settings` has `hooks` or `statusLine`, because it has one switch for them all.
- `claude setup-token` prints a subscription's token, for `tokenEnv` or `tokenCommand`.
- Its transcripts are `claude-projects/*/*.jsonl`. A compaction is a line with `type` `system`, `subtype`
  `compact_boundary` and `isSidechain` false, and its key is `uuid` and `timestamp`. The format is internal, so the
  `version` of every line is checked. The count is exact for 2.1.260 and each later 2.1.
"""

import glob
import json
import mmap
import os
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress

from adapters.adapter import ANTHROPIC_MESSAGES, Adapter, Image, Invocation, MendRules, Step, TranscriptFormat, merged
from adapters.harnesses.claude import repository
from adapters.harnesses.claude.replies import Replies
from adapters.harnesses.steer import after
from adapters.harnesses.tool_calls import RunningCalls
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json, decode
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import (
    Compacted,
    Finished,
    HarnessReady,
    ProtocolBroken,
    Steered,
    ToolCall,
    Transcript,
    TurnEnded,
    TurnStarted,
    Usage,
)

OLDEST_COUNTED = 260
"""The oldest 2.1 release on which the suite's compaction test passed."""


def _follows_format(version: object) -> bool:
    release = re.fullmatch(r"2\.1\.([0-9]{1,9})", version) if isinstance(version, str) else None
    return release is not None and int(release[1]) >= OLDEST_COUNTED


TRANSCRIPTS = TranscriptFormat(
    harness="Claude Code",
    folder="claude-projects",
    depth=1,
    header=None,
    compaction={"type": "system", "subtype": "compact_boundary", "isSidechain": False},
    entry="uuid",
    recognises=lambda line: "type" in line and not line.keys().isdisjoint(("sessionId", "messageId", "leafUuid")),
    trusts=_follows_format,
    versioned=("user", "assistant"),
    prunes=True,
    mending=MendRules(b'{"parentUuid":', parent="parentUuid", aside="isSidechain"),
)

_CONFIG_DIR = f"{sandbox_paths.HOME}/.claude"
_HEADLESS = (
    "--print",
    "--verbose",
    "--include-partial-messages",
    "--input-format=stream-json",
    "--output-format=stream-json",
)
_PERSONAL = f"{_CONFIG_DIR}/personal"
"""The user's skills are loaded as a plugin, because --setting-sources leaves out the usual skills folder."""
_PROJECTS = f"{sandbox_paths.STORE}/{TRANSCRIPTS.folder}"
_WEEK_MS = str(7 * 24 * 3600 * 1000)
_PATIENCE = {
    "API_FORCE_IDLE_TIMEOUT": "0",
    "API_TIMEOUT_MS": _WEEK_MS,
    "CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS": _WEEK_MS,
    "CLAUDE_STREAM_IDLE_TIMEOUT_MS": _WEEK_MS,
    "CLAUDE_ASYNC_AGENT_STALL_TIMEOUT_MS": _WEEK_MS,
}
"""Makes Claude Code wait while the gateway holds a request.

A JavaScript timer of over 24 days fires at once. A week stays below that even where Claude Code adds to it.
"""
_DEFAULT_SETTINGS = {"skipWebFetchPreflight": True}
"""WebFetch would first ask api.anthropic.com about the host, and the sandbox cannot reach that."""
_FIXED_SETTINGS = {"cleanupPeriodDays": 36500, "skipDangerousModePermissionPrompt": True}
_SPILL_FILE = re.compile(r"/tool-results/[\w.-]+")
"""A long result names the file that holds all of it, and that name differs from call to call."""


def invoke(spec: HarnessSpec) -> Invocation:
    # --resume fails without a transcript and --session-id fails with one. None exists before the first message.
    exists = glob.glob(f"{_PROJECTS}/*/{glob.escape(spec.transcript)}.jsonl")
    tools = {**sandbox_paths.tools_server(f"{_CONFIG_DIR}/mosaic-tools.json"), "alwaysLoad": True}
    token = spec.subscription_token
    environment = {
        "CLAUDE_CONFIG_DIR": _CONFIG_DIR,
        "ANTHROPIC_BASE_URL": sandbox_paths.GATEWAY_URL,
        **({"CLAUDE_CODE_OAUTH_TOKEN": token} if token else {"ANTHROPIC_API_KEY": sandbox_paths.PLACEHOLDER_KEY}),
        **_PATIENCE,
        **({} if "advisor" in spec.server_tools else {"CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1"}),
        "CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_MAX_RETRIES": os.environ.get("CLAUDE_CODE_MAX_RETRIES", "3"),
        # By default Claude Code rewrites and deletes old transcripts. This and cleanupPeriodDays prevent that.
        "CLAUDE_CODE_TRANSCRIPT_LOCAL_GC": "0",
        "DISABLE_AUTOUPDATER": "1",
    }
    settings = merged(_DEFAULT_SETTINGS | repository.overrides(spec, environment), spec.settings)
    repository_options, repository_links = repository.options_and_links(spec)
    agents_md = "" if repository.reads_agents_md(spec) else _agents_md()
    servers = {**repository.mcp_servers(spec), **spec.mcp_servers, "mosaic": tools}
    return Invocation(
        argv=[
            *spec.command,
            *(() if spec.interactive else _HEADLESS),
            *("--permission-mode", "bypassPermissions", "--model", spec.model),
            *(("--effort", spec.effort) if spec.effort else ()),
            *repository_options,
            *(() if "web_search" in spec.server_tools else ("--disallowedTools", "WebSearch")),
            *(("--plugin-dir", _PERSONAL) if spec.has_skills else ()),
            *("--settings", f"{_CONFIG_DIR}/mosaic-settings.json"),
            *("--strict-mcp-config", "--mcp-config", f"{_CONFIG_DIR}/mosaic-mcp.json"),
            *("--append-system-prompt-file", f"{_CONFIG_DIR}/mosaic-prompt.md"),
            *("--system-prompt-snapshot", "off"),
            *("--resume" if exists else "--session-id", spec.transcript),
        ],
        environment=environment,
        files={
            **({f"{_CONFIG_DIR}/.claude.json": json.dumps(_first_run_answers())} if spec.interactive else {}),
            f"{_CONFIG_DIR}/mosaic-settings.json": json.dumps(settings | _FIXED_SETTINGS),
            f"{_CONFIG_DIR}/mosaic-mcp.json": json.dumps({"mcpServers": servers}),
            f"{_CONFIG_DIR}/mosaic-tools.json": json.dumps(spec.tools),
            f"{_CONFIG_DIR}/mosaic-prompt.md": spec.prompt + agents_md,
        },
        reports=tuple(Usage(0, 0, 0, 0, _saved_cost(path), True, None, None) for path in exists[:1]),
        links={f"{_CONFIG_DIR}/projects": _PROJECTS, f"{_PERSONAL}/skills": sandbox_paths.SKILLS, **repository_links},
    )


def _saved_cost(transcript: str) -> float:
    """Return the last total cost that Claude Code saved in a transcript.

    A resumed Claude Code counts on from this total. After a kill, it can be lower than the last total reported.
    """
    with suppress(OSError, ValueError), open(transcript, "rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        content.seek(content.rfind(b'\n{"type":"cost-state"') + 1)
        match decode(content.readline()):
            case {"type": "cost-state", "totalCostUSD": float(cost) | int(cost)}:
                return cost
    return 0


def _first_run_answers() -> Json:
    """Answer the questions that Claude Code's terminal UI would ask on its first run."""
    return {
        "hasCompletedOnboarding": True,
        "bypassPermissionsModeAccepted": True,
        "customApiKeyResponses": {"approved": [sandbox_paths.PLACEHOLDER_KEY[-20:]], "rejected": []},
        "projects": {os.getcwd(): {"hasTrustDialogAccepted": True, "hasCompletedProjectOnboarding": True}},
    }


def _agents_md() -> str:
    """Return AGENTS.md for the system prompt if there is no CLAUDE.md. An older Claude Code does not read it."""
    if os.path.exists("CLAUDE.md") or not os.path.isfile("AGENTS.md"):
        return ""
    with open("AGENTS.md", encoding="utf-8-sig", errors="replace") as file:
        return f"\n\n# The repository's AGENTS.md\n\n{file.read(256 << 10)}"


class ClaudeDriver:
    def __init__(self) -> None:
        self._calls = RunningCalls()
        self._replies = Replies()
        self._asked: str | None = None
        """The uuid of the message that is waiting for its result."""
        self._compaction: Finished | None = None
        """The outcome so far of a requested compaction. Claude Code's own result says "success" even if it failed."""
        self._interrupting = False
        self._context: int | None = None
        self._handshake: str | None = None
        """The id of the `initialize` request, until Claude Code has answered it."""
        self._unheard: dict[str, int] = {}
        """The steers that are still in Claude Code's queue, by their uuid."""
        self._begun = False
        """Whether the turn's first message has left that queue."""
        self._held: Finished | None = None
        """The turn's end so far. Claude Code gives a late steer a result of its own, and the turn waits for that."""

    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        self._handshake = str(uuid.uuid4())
        yield {"type": "control_request", "request_id": self._handshake, "request": {"subtype": "initialize"}}

    def prompt(self, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        self._asked, self._compaction, self._interrupting = str(uuid.uuid4()), None, False
        self._begun = False
        yield _user_line(self._asked, request, images)

    def steer(self, message: int, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        if self._asked and not self._interrupting:
            self._unheard[name := str(uuid.uuid4())] = message
            yield _user_line(name, request, images)

    def compact(self) -> Iterator[Step]:
        yield from self.prompt("/compact")
        self._compaction = Finished(False, "")

    def interrupt(self) -> Iterator[Step]:
        self._interrupting = True
        request = {"subtype": "interrupt", **({"cancel_queued": True} if self._unheard else {})}
        yield {"type": "control_request", "request_id": str(uuid.uuid4()), "request": request}

    def receive(self, event: Json) -> Iterator[Step]:
        if event.get("parent_tool_use_id"):  # The event belongs to a subagent.
            return
        match event:
            case {"type": "control_response", "response": {"request_id": str(request)}} if request == self._handshake:
                self._handshake = None
                if (answer := event["response"]).get("subtype") == "error":
                    yield ProtocolBroken(f"it refused the handshake: {answer.get('error')}")
                else:
                    yield HarnessReady()
            case {"type": "stream_event", "event": dict(streamed)}:
                yield from self._replies.streamed(streamed)
            case {"type": "assistant", "message": {"content": list(blocks)} as message}:
                self._context = sum(_tokens(message.get("usage", {}))) or self._context
                if not event.get("is_api_error_message"):
                    yield from self._replies.add(message)
                for use in (block for block in blocks if block["type"] == "tool_use"):
                    yield self._calls.begin(str(use["id"]), use["name"], use["input"])
            case {"type": "user", "message": {"content": list(blocks)}}:
                for result in (block for block in blocks if block["type"] == "tool_result"):
                    content = _SPILL_FILE.sub("", json.dumps(result.get("content")))
                    failed = bool(result.get("is_error"))
                    yield from self._calls.end(result["tool_use_id"], content, failed, result.get("content"))
            case {"type": "command_lifecycle", "command_uuid": str(name), "state": "started"}:
                self._begun |= name == self._asked
                yield from self._heard(name)
            case {"type": "command_lifecycle", "command_uuid": str(name), "state": "cancelled"}:
                never_began = self._unheard.pop(name, None) or not self._begun
                if name == self._asked and never_began:  # No result will come for it.
                    end, self._held = self._held or Finished(False, "interrupted"), None
                    yield from self._finish(end)
            case {"type": "system", "subtype": "init", "session_id": str(name)}:
                yield Transcript(name)
                if not self._asked:
                    yield TurnStarted()
                elif self._interrupting:  # An interrupt sent before the turn began had no effect, so repeat it.
                    yield from self.interrupt()
            case {"type": "system", "subtype": "api_retry"}:
                yield ToolCall("retry", f"the provider failed: {event.get('error')}"[:200])
            case {"type": "system", "subtype": "compact_boundary", "uuid": str(entry)}:
                self._compaction = self._compaction and Finished(True, "")
                yield Compacted(entry)
                self._context = event["compact_metadata"].get("post_tokens", 0)
            case {"type": "system", "compact_result": "failed"} if self._compaction:
                self._compaction = Finished(False, str(event.get("compact_error", "")))
            case {"type": "result"}:
                windows = (model.get("contextWindow", 0) for model in event.get("modelUsage", {}).values())
                cost, window = event.get("total_cost_usd") or None, max(windows, default=None)
                yield Usage(*_tokens(event.get("usage", {})), cost, True, self._context, window)
                yield from self._result(event)

    def _result(self, event: Json) -> Iterator[Step]:
        text = str(event.get("result") or "; ".join(map(str, event.get("errors", ()))))
        answer, self._replies = self._replies.answer, Replies()
        truncated = event.get("api_error") == "max_output_tokens"
        if answer and (truncated or not event.get("is_error")):
            text = answer
        for name in event.get("user_message_uuids", ()):
            yield from self._heard(name)
        # A result that does not name our message comes from a background task. The exception is a compaction,
        # whose result names no message in older releases.
        if not self._asked or self._asked not in event.get(
            "user_message_uuids", [self._asked] if self._compaction else []
        ):
            yield TurnEnded(text)
            return
        self._asked = None
        if self._compaction:
            yield Finished(self._compaction.ok, self._compaction.text or text)
        elif truncated:
            yield from self._finish(Finished(False, text, truncated=True))
        else:  # The subtype is "success" also when the provider failed.
            yield from self._finish(Finished(not event.get("is_error"), text))

    def _heard(self, name: str) -> Iterator[Step]:
        if name in self._unheard:
            yield Steered(self._unheard.pop(name))

    def _finish(self, end: Finished) -> Iterator[Step]:
        end = after(self._held.text if self._held and self._held.ok else "", end)
        self._asked = next(iter(self._unheard), None)
        self._held = end if self._asked else None
        if not self._asked:
            yield end


def _user_line(name: str, request: str, images: Sequence[Image]) -> Json:
    sources = ({"type": "base64", "media_type": image.media_type, "data": image.base64} for image in images)
    blocks = [*({"type": "image", "source": source} for source in sources), {"type": "text", "text": request}]
    return {"type": "user", "uuid": name, "message": {"role": "user", "content": blocks if images else request}}


def _tokens(usage: Json) -> tuple[int, int, int, int]:
    kinds = ("input", "output", "cache_read_input", "cache_creation_input")
    fresh, output, read, written = (usage.get(f"{kind}_tokens") or 0 for kind in kinds)
    return fresh, output, read, written


ADAPTER = Adapter(
    invoke,
    ClaudeDriver,
    TRANSCRIPTS,
    title="Claude Code",
    apis=(ANTHROPIC_MESSAGES,),
    efforts=("low", "medium", "high", "xhigh", "max"),
    package="@anthropic-ai/claude-code",
    has_mcp=lambda version: True,
    has_handshake=True,
    can_continue=True,
    can_steer=True,
    can_compact=True,
    has_terminal_ui=True,
    takes_subscription=True,
    headers=("x-claude-code-", "x-app"),
    places=repository.PLACES,
    limitation=repository.limitation,
    tested=("2.1.358",),
)
