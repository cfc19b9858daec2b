"""The client's side of the Agent Client Protocol, version 1."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial

from adapters.adapter import Image, Step
from adapters.harnesses import json_rpc
from adapters.harnesses.acp.servers import mcp_servers
from adapters.harnesses.acp.turn import AcpTurn
from adapters.harnesses.json_rpc import quoted
from adapters.protocol import sandbox_paths
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import Compacted, Finished, HarnessReady, Notice, ProtocolBroken, Transcript, Usage

VERSION = 1
_PREFIX = "acp-"
_NO_LOAD = "The agent can neither resume nor load a session, so it forgets everything whenever it sleeps or is stopped."
_AUTHENTICATION_REQUIRED = -32000
_FORGOT = "Your earlier conversation on this thread could not be loaded. Your files are as you left them."
_TOKENS = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")


def transcript_name(session: str) -> str:
    """Spell the agent's id for a session with the characters that a transcript's name may have."""
    return _PREFIX + re.sub(rb"[^\w-]", lambda found: b".%02x" % found[0][0], session.encode()).decode()


def session_in(transcript: str) -> str | None:
    """Undo `transcript_name`. A session that has had no turn yet has a name of Mosaic's, which gives None."""
    if not transcript.startswith(_PREFIX):
        return None
    spelled = transcript.removeprefix(_PREFIX).encode()
    return re.sub(rb"\.([0-9a-f]{2})", lambda found: bytes([int(found[1], 16)]), spelled).decode(errors="replace")


class AcpDriver:
    def __init__(self) -> None:
        self._requests = json_rpc.Requests()
        self._capabilities: Json = {}
        self._ways_to_log_in: list[str] = []
        self._place: Json = {}
        """The parameters that `session/new`, `session/resume` and `session/load` share."""
        self._session: str | None = None
        """It is set once the agent is ready for a prompt."""
        self._is_recorded = False
        self._preface: list[str] = []
        """What goes before each prompt until one is answered. An agent need not keep a prompt that failed."""
        self._early: tuple[str, Sequence[Image]] | None = None
        """A prompt that came before the agent was ready."""
        self._turn: AcpTurn | None = None

    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        # Mosaic offers no files and no terminal, so the agent uses its own tools, in the sandbox.
        offer = {
            "protocolVersion": VERSION,
            "clientCapabilities": {"session": {"compaction": {}, "notices": {}}},
            "clientInfo": {"name": "mosaic", "version": "1"},
        }
        yield self._requests.send(
            "initialize", offer, partial(self._initialized, spec), partial(self._refused, "initialize")
        )

    def instructions(self, spec: HarnessSpec) -> Iterator[str]:
        """These go into the agent's system prompt if it allows that, and otherwise with each run's first prompt."""
        yield spec.prompt
        if spec.has_skills:
            folder = sandbox_paths.SKILLS
            yield f"The person's skills are in {folder}, each with a SKILL.md. Read those that fit your work."

    def comparable(self, result: str) -> str:
        """Return a tool's result without what differs even between two calls that did the same."""
        return result

    def prompt(self, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        if self._session is None:
            self._early = request, images
            return
        if not self._is_recorded:  # An agent need not keep a session that never had a prompt.
            self._is_recorded = True
            yield Transcript(transcript_name(self._session))
        if images and not self._can("promptCapabilities").get("image"):
            yield Notice("The agent takes no images, so it was given only the paths of those attached.", is_loss=True)
            images = ()
        text = "\n\n".join([*self._preface, request])
        blocks = [{"type": "image", "data": image.base64, "mimeType": image.media_type} for image in images]
        self._turn = AcpTurn(self.comparable)
        params = {"sessionId": self._session, "prompt": [{"type": "text", "text": text}, *blocks]}
        yield self._requests.send("session/prompt", params, self._answered, self._failed)

    def steer(self, message: int, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        yield from ()

    def compact(self) -> Iterator[Step]:
        yield Finished(False, "ACP has no way to ask an agent for that. `mosaic clear --handoff` makes room too")

    def interrupt(self) -> Iterator[Step]:
        if self._early:
            self._early = None
            yield Finished(False, "interrupted")
        elif self._turn:
            self._turn.is_cancelled = True
            yield json_rpc.notification("session/cancel", {"sessionId": self._session})

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {"method": "session/request_permission", "id": _, "params": {"options": list(options)}}:
                yield json_rpc.result(event, {"outcome": self._permission(options)})
                if self._turn and event["params"]["sessionId"] == self._session:  # It may be the first with the input.
                    yield from self._turn.update({**event["params"]["toolCall"], "sessionUpdate": "tool_call_update"})
            case {"method": str(), "id": _}:
                yield json_rpc.not_supported(event)
            case {"method": "session/update", "params": {"sessionId": str(session), "update": dict(update)}}:
                if session == self._session:  # It is not set yet while `session/load` replays the history.
                    yield from self._update(update)
            case {"method": str()}:
                pass
            case {"id": int(), "result": _} | {"id": int() | None, "error": _}:
                yield from self._requests.answered(event)
            case _:
                yield ProtocolBroken(f"it printed what is no message of ACP: {quoted(event)}")

    def _can(self, subject: str) -> Json:
        return self._capabilities.get(subject) or {}

    def _initialized(self, spec: HarnessSpec, result: Json) -> Iterator[Step]:
        if (version := result["protocolVersion"]) != VERSION:
            yield ProtocolBroken(f"it speaks version {quoted(version)} of ACP, and Mosaic speaks version {VERSION}")
            return
        self._capabilities = result.get("agentCapabilities") or {}
        servers = list(mcp_servers(spec, self._can("mcpCapabilities")))
        yield from (each for each in servers if isinstance(each, Notice))
        self._place = {"cwd": os.getcwd(), "mcpServers": [each for each in servers if isinstance(each, dict)]}
        self._ways_to_log_in = [str(way["name"]) for way in result.get("authMethods") or () if "name" in way]
        instructions = [text for text in self.instructions(spec) if text]
        if instructions and self._sessions_have("systemPrompt"):
            content = [{"type": "text", "text": text} for text in instructions]
            self._place["systemPrompt"] = {"mode": "append", "content": content}
        else:
            self._preface = instructions
        yield from self._open(session_in(spec.transcript))

    def _sessions_have(self, capability: str) -> bool:
        """An agent offers one with an object, which may be empty."""
        return isinstance(self._can("sessionCapabilities").get(capability), dict)

    def _open(self, earlier: str | None) -> Iterator[Step]:
        """Unlike `session/load`, `session/resume` does not replay the whole history."""
        if not (self._sessions_have("resume") or self._capabilities.get("loadSession")):
            yield Notice(_NO_LOAD)
        elif earlier:
            method = "session/resume" if self._sessions_have("resume") else "session/load"
            params = {"sessionId": earlier, **self._place}
            yield self._requests.send(
                method, params, lambda _: self._ready(earlier), partial(self._not_loaded, earlier)
            )
            return
        yield self._new_session(has_forgotten=earlier is not None)

    def _not_loaded(self, session: str, error: json_rpc.Error) -> Iterator[Step]:
        if error.code == _AUTHENTICATION_REQUIRED:  # The memory is not lost, and must not be replaced.
            yield from self._refused("its session", error)
            return
        text = f"The agent could not load its session {session}, so it goes on without that memory: {error.message}"
        yield Notice(text, is_loss=True)
        yield self._new_session(has_forgotten=True)

    def _new_session(self, has_forgotten: bool) -> Json:
        self._preface += [_FORGOT] if has_forgotten else []
        return self._requests.send("session/new", self._place, self._created, partial(self._refused, "session/new"))

    def _created(self, result: Json) -> Iterator[Step]:
        session = result["sessionId"]
        if len(transcript_name(session)) > 200:
            yield Notice("The agent's session id is too long to keep, so it forgets everything whenever it sleeps.")
        yield from self._ready(session)

    def _ready(self, session: str) -> Iterator[Step]:
        self._session, early, self._early = session, self._early, None
        yield HarnessReady()
        if early:
            yield from self.prompt(*early)

    def _update(self, update: Json) -> Iterator[Step]:
        match update:
            case {"sessionUpdate": "usage_update", "used": _}:
                used, size = _count(update, "used"), _count(update, "size")
                yield Usage(0, 0, 0, 0, _dollars(update.get("cost")), True, used, size or None)
            case {"sessionUpdate": "compaction_update", "compactionId": str(name), "status": "completed"}:
                yield Compacted(name)
            case {"sessionUpdate": "notice", "title": str(title)}:
                yield Notice(": ".join(filter(None, [title, update.get("description")])))
            case _ if self._turn:
                yield from self._turn.update(update)

    def _permission(self, options: list[Json]) -> Json:
        """Grant it, because the sandbox is the boundary. A grant for good could be written into the workspace."""
        offered = {option.get("kind"): option.get("optionId") for option in options if isinstance(option, dict)}
        choice = offered.get("allow_once", offered.get("allow_always"))
        if choice is None or (self._turn and self._turn.is_cancelled):
            return {"outcome": "cancelled"}
        return {"outcome": "selected", "optionId": choice}

    def _failed(self, error: json_rpc.Error) -> Iterator[Step]:
        self._turn = None
        yield Finished(False, self._explained(error))

    def _refused(self, what: str, error: json_rpc.Error) -> Iterator[Step]:
        yield ProtocolBroken(f"it refused {what}: {self._explained(error)}")

    def _explained(self, error: json_rpc.Error) -> str:
        if error.code != _AUTHENTICATION_REQUIRED:
            return error.message
        ways = f" ({', '.join(self._ways_to_log_in)})" if self._ways_to_log_in else ""
        advice = "Give it {{gateway}} and {{key}} in the `env` of its entry in the config"
        return f"{error.message.rstrip('.')}. It wants a login{ways}, which Mosaic does not do. {advice}"

    def _answered(self, result: Json) -> Iterator[Step]:
        turn, self._turn = self._turn, None
        assert turn
        if not turn.is_cancelled and result["stopReason"] != "refusal":  # A prompt that it refuses is not kept.
            self._preface = []
        fresh, output, read, written = tokens = [_count(result.get("usage"), key) for key in _TOKENS]
        if any(tokens):
            yield Usage(fresh, output, read, written, None, False, None, None)
        yield turn.end(result["stopReason"])


def _count(usage: object, key: str) -> int:
    """Usage is no settled part of version 1, so a form that Mosaic does not know must not cost the answer."""
    count = usage.get(key) if isinstance(usage, dict) else None
    return int(count) if isinstance(count, int | float) and 0 <= count < 1 << 40 else 0


def _dollars(cost: object) -> float | None:
    match cost:
        case {"currency": "USD", "amount": float(amount) | int(amount)} if 0 < amount < 1 << 40:
            return float(amount)  # An agent says 0 for a model whose price it does not know.
    return None
