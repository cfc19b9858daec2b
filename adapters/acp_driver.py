"""The client's side of the Agent Client Protocol, version 1."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence

from adapters import inside
from adapters.acp_servers import mcp_servers
from adapters.acp_turn import AcpTurn
from adapters.adapter import Image, Step
from adapters.lines import Json
from adapters.orders import HarnessSpec
from adapters.reports import Finished, HarnessReady, Notice, ProtocolBroken, Transcript, Usage

VERSION = 1
_PREFIX = "acp-"
_NO_LOAD = "The agent has no session/load, so it begins each run with no memory, as after a stop or a sleep."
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
        self._requests = 0
        self._awaited: dict[int, tuple[str, Callable[[Json], Iterator[Step]]]] = {}
        """The method of each request that has no response yet, and what handles that response."""
        self._capabilities: Json = {}
        self._place: Json = {}
        """The parameters that `session/new` and `session/load` share."""
        self._session: str | None = None
        """It is set once the agent is ready for a prompt."""
        self._is_recorded = False
        self._preface: list[str] = []
        """What goes before the next prompt."""
        self._early: tuple[str, Sequence[Image]] | None = None
        """A prompt that came before the agent was ready."""
        self._turn: AcpTurn | None = None

    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        self._preface = list(self.instructions(spec))
        # Mosaic offers no files and no terminal, so the agent uses its own tools, in the sandbox.
        offer = {"protocolVersion": VERSION, "clientCapabilities": {}, "clientInfo": {"name": "mosaic", "version": "1"}}
        yield self._request("initialize", offer, lambda response: self._initialized(spec, response))

    def instructions(self, spec: HarnessSpec) -> Iterator[str]:
        """The protocol has no system prompt, so these go with the first prompt of each run."""
        yield spec.prompt
        if spec.has_skills:
            yield f"The person's skills are in {inside.SKILLS}, each with a SKILL.md. Read those that fit your work."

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
        text, self._preface = "\n\n".join([*self._preface, request]), []
        blocks = [{"type": "image", "data": image.base64, "mimeType": image.media_type} for image in images]
        self._turn = AcpTurn()
        params = {"sessionId": self._session, "prompt": [{"type": "text", "text": text}, *blocks]}
        yield self._request("session/prompt", params, self._answered)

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
            yield {"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self._session}}

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {"method": "session/request_permission", "id": number, "params": {"options": list(options)}}:
                yield {"jsonrpc": "2.0", "id": number, "result": {"outcome": self._permission(options)}}
            case {"method": str(), "id": number}:
                yield {"jsonrpc": "2.0", "id": number, "error": {"code": -32601, "message": "Method not found"}}
            case {"method": "session/update", "params": {"sessionId": str(session), "update": dict(update)}}:
                if session == self._session:  # It is not set yet while `session/load` replays the history.
                    yield from self._update(update)
            case {"method": str()}:
                pass
            case {"id": int(number)} if number in self._awaited:
                method, handle = self._awaited.pop(number)
                try:
                    yield from handle(event)
                except (AttributeError, LookupError, TypeError, ValueError):
                    yield ProtocolBroken(f"its answer to {method} is not valid: {_quoted(event)}")
            case {"error": _}:
                yield ProtocolBroken(f"it could not read a request: {_error_in(event)}")
            case _:
                yield ProtocolBroken(f"it printed what is no message of ACP: {_quoted(event)}")

    def _request(self, method: str, params: Json, handle: Callable[[Json], Iterator[Step]]) -> Json:
        self._requests += 1
        self._awaited[self._requests] = method, handle
        return {"jsonrpc": "2.0", "id": self._requests, "method": method, "params": params}

    def _can(self, subject: str) -> Json:
        return self._capabilities.get(subject) or {}

    def _initialized(self, spec: HarnessSpec, response: Json) -> Iterator[Step]:
        if error := _error_in(response):
            yield ProtocolBroken(f"it refused initialize: {error}")
            return
        if (version := response["result"]["protocolVersion"]) != VERSION:
            yield ProtocolBroken(f"it speaks version {_quoted(version)} of ACP, and Mosaic speaks version {VERSION}")
            return
        self._capabilities = response["result"].get("agentCapabilities") or {}
        servers = list(mcp_servers(spec, self._can("mcpCapabilities")))
        yield from (each for each in servers if isinstance(each, Notice))
        self._place = {"cwd": os.getcwd(), "mcpServers": [each for each in servers if isinstance(each, dict)]}
        earlier = session_in(spec.transcript)
        if not self._capabilities.get("loadSession"):
            yield Notice(_NO_LOAD)
        elif earlier:
            params = {"sessionId": earlier, **self._place}
            yield self._request("session/load", params, lambda response: self._loaded(earlier, response))
            return
        self._preface += [_FORGOT] if earlier else []
        yield self._request("session/new", self._place, self._created)

    def _loaded(self, session: str, response: Json) -> Iterator[Step]:
        if error := _error_in(response):
            text = f"The agent could not load its session {session}, so it goes on without that memory: {error}"
            yield Notice(text, is_loss=True)
            self._preface.append(_FORGOT)
            yield self._request("session/new", self._place, self._created)
        else:
            self._is_recorded = True
            yield from self._ready(session)

    def _created(self, response: Json) -> Iterator[Step]:
        if error := _error_in(response):
            yield ProtocolBroken(f"it refused session/new: {error}")
            return
        session = response["result"]["sessionId"]
        if len(transcript_name(session)) > 200:
            yield Notice("The agent's session id is too long to keep, so it begins each run with no memory.")
        yield from self._ready(session)

    def _ready(self, session: str) -> Iterator[Step]:
        self._session, early, self._early = session, self._early, None
        yield HarnessReady()
        if early:
            yield from self.prompt(*early)

    def _update(self, update: Json) -> Iterator[Step]:
        match update:
            case {"sessionUpdate": "usage_update", "used": int(used), "size": int(size)}:
                yield Usage(0, 0, 0, 0, _dollars(update.get("cost")), True, used, size or None)
            case {"sessionUpdate": kind} if self._turn:
                yield from self._turn.update(update)
                if self._turn.is_cancelled and kind == "tool_call":  # The cancel came before there was work to stop.
                    yield from self.interrupt()

    def _permission(self, options: list[Json]) -> Json:
        """Grant it, because the sandbox is the boundary. A grant for good could be written into the workspace."""
        offered = {option.get("kind"): option.get("optionId") for option in options if isinstance(option, dict)}
        choice = offered.get("allow_once", offered.get("allow_always"))
        if choice is None or (self._turn and self._turn.is_cancelled):
            return {"outcome": "cancelled"}
        return {"outcome": "selected", "optionId": choice}

    def _answered(self, response: Json) -> Iterator[Step]:
        turn, self._turn = self._turn, None
        assert turn
        if error := _error_in(response):
            yield Finished(False, error)
            return
        result = response["result"]
        fresh, output, read, written = tokens = [int((result.get("usage") or {}).get(key) or 0) for key in _TOKENS]
        if any(tokens):
            yield Usage(fresh, output, read, written, None, False, None, None)
        yield turn.end(result["stopReason"])


def _dollars(cost: object) -> float | None:
    match cost:
        case {"currency": "USD", "amount": float(amount) | int(amount)}:
            return amount or None  # An agent says 0 for a model whose price it does not know.
    return None


def _error_in(response: Json) -> str | None:
    match response.get("error"):
        case None:
            return None
        case {"message": str(message)} as error:
            return message[:2000] + (f" {_quoted(error['data'])}" if error.get("data") else "") or _quoted(error)
        case error:
            return _quoted(error)


def _quoted(value: object) -> str:
    return json.dumps(value)[:500]
