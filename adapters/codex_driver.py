"""Talks to `codex app-server`. What Codex calls a thread is the conversation of one of Mosaic's sessions."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence

from adapters import json_rpc
from adapters.adapter import Image, RunningCalls, Step
from adapters.codex_settings import PROVIDER
from adapters.lines import Json
from adapters.orders import HarnessSpec
from adapters.reports import (
    Compacted,
    Finished,
    HarnessReady,
    Steered,
    Text,
    ToolCall,
    Transcript,
    TurnEnded,
    TurnStarted,
    Usage,
)
from adapters.steering import after

_NO_ROLLOUT = re.compile(r"no rollout found|invalid (thread|session) id")
_ANSWERS: dict[str, Json] = {
    "item/commandExecution/requestApproval": {"decision": "accept"},
    "item/fileChange/requestApproval": {"decision": "accept"},
    "item/tool/requestUserInput": {"answers": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}
"""The answers to Codex's own requests. The sandbox is the boundary, and nobody is there to fill in a form."""


class _Turn:
    """A turn or a compaction that Mosaic asked for."""

    def __init__(self, is_compaction: bool = False) -> None:
        self.is_compaction = is_compaction
        self.id: str | None = None
        """Codex's id for it, once Codex has said so."""
        self.is_interrupted = False
        self.unsent: list[Json] = []
        """The steers that wait for the turn to begin."""
        self.unheard: dict[str, int] = {}
        """The steers that are not in the conversation yet, by the id that Codex will repeat."""
        self.earlier = ""
        """The answers after which a steer made the turn go on."""


class CodexDriver:
    def __init__(self) -> None:
        self._requests = json_rpc.Requests()
        self._calls = RunningCalls()
        self._thread: str | None = None
        self._problem: str | None = None
        """Why the conversation could not be opened."""
        self._early: Callable[[], Json] | None = None
        """Makes the request for a turn that was asked for before the conversation was open."""
        self._asked: _Turn | None = None
        self._running: dict[str, str] = {}
        """The id of each turn under way, by its thread. Subagents have threads of their own."""
        self._answer = ""
        """The latest reply, unless a tool call followed it."""

    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        # With `cwd` among these, Codex would mark the repository as trusted.
        choices = {"model": spec.model, "modelProvider": PROVIDER}

        def resume(_: Json) -> Iterator[Step]:
            yield json_rpc.notification("initialized", {})
            params = {"threadId": spec.transcript, "excludeTurns": True, **choices}
            yield self._requests.send("thread/resume", params, self._opened, begin_if_new)

        def begin_if_new(problem: str) -> Iterable[Step]:
            if _NO_ROLLOUT.search(problem):  # Codex picks the id, and writes no rollout before the first turn.
                return [self._requests.send("thread/start", choices, self._opened, self._not_opened)]
            return self._not_opened(problem)

        client = {"clientInfo": {"name": "mosaic", "version": "1"}, "capabilities": {"experimentalApi": True}}
        yield self._requests.send("initialize", client, resume, self._not_opened)

    def _opened(self, result: Json) -> Iterator[Step]:
        self._thread = str(result["thread"]["id"])
        yield Transcript(self._thread)
        yield HarnessReady()
        if self._early:
            yield self._early()
            self._early = None

    def _not_opened(self, problem: str) -> Iterator[Step]:
        self._problem = f"Codex could not open the conversation: {problem}"
        yield from self._fail(self._problem)

    def prompt(self, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        return self._ask(_Turn(), "turn/start", {"input": _input(request, images)})

    def compact(self) -> Iterator[Step]:
        return self._ask(_Turn(is_compaction=True), "thread/compact/start", {})

    def _ask(self, turn: _Turn, method: str, params: Json) -> Iterator[Step]:
        def accepted(result: Json) -> Iterator[Step]:
            if "turn" in result:
                turn.id = result["turn"]["id"]
            return self._send_what_waits()

        def request() -> Json:
            return self._requests.send(method, {"threadId": self._thread, **params}, accepted, self._fail)

        self._asked = turn
        if self._problem:
            yield from self._fail(self._problem)
        elif self._thread:
            yield request()
        else:
            self._early = request

    def steer(self, message: int, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        if (turn := self._asked) and not turn.is_interrupted:
            turn.unheard[name := f"mosaic-{message}"] = message
            turn.unsent.append({"input": _input(request, images), "clientUserMessageId": name})
            yield from self._send_what_waits()

    def interrupt(self) -> Iterator[Step]:
        if self._early:
            yield from self._fail("interrupted")
        if self._asked:
            self._asked.is_interrupted = True
        for thread, turn in self._running.items():
            yield self._requests.send("turn/interrupt", {"threadId": thread, "turnId": turn})

    def _send_what_waits(self) -> Iterator[Step]:
        """Codex takes a steer or an interrupt only for a turn that has begun."""
        turn = self._asked
        if not (turn and turn.id in self._running.values()):
            return
        if turn.is_interrupted:
            yield from self.interrupt()
        while turn.unsent and not turn.is_interrupted:
            params = {"threadId": self._thread, "expectedTurnId": turn.id, **turn.unsent.pop(0)}
            yield self._requests.send("turn/steer", params)

    def _fail(self, problem: str) -> Iterator[Step]:
        if self._asked:
            self._asked = self._early = None
            yield Finished(False, problem)

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {"id": _, "method": str(method)}:
                answer = _ANSWERS.get(method)
                yield json_rpc.result(event, answer) if answer else json_rpc.not_supported(event)
            case {"id": _}:
                yield from self._requests.answered(event)
            case {"method": "turn/started", "params": {"threadId": str(thread), "turn": {"id": str(turn)}}}:
                self._running[thread] = turn
                if thread == self._thread:
                    yield from self._turn_started(turn)
            case {"method": "turn/completed", "params": {"threadId": str(thread), "turn": dict(turn)}}:
                self._running.pop(thread, None)
                if turn["status"] == "interrupted":  # Codex leaves the turn's command running.
                    yield self._requests.send("thread/backgroundTerminals/clean", {"threadId": thread})
                if thread == self._thread:
                    yield from self._turn_completed(turn)
            case {"method": str(method), "params": {"threadId": thread} as params} if thread == self._thread:
                yield from self._notified(method, params)

    def _turn_started(self, name: str) -> Iterator[Step]:
        self._answer = ""
        if not self._asked:
            yield TurnStarted()
        elif self._asked.is_compaction:  # The answer to that request names no turn.
            self._asked.id = name
        yield from self._send_what_waits()

    def _turn_completed(self, turn: Json) -> Iterator[Step]:
        asked = self._asked
        if not asked or asked.id != turn["id"]:
            yield TurnEnded(self._answer)
            return
        self._asked = None
        if turn["status"] == "completed":
            end = Finished(True, "" if asked.is_compaction else self._answer)
        else:
            end = Finished(False, str((turn.get("error") or {}).get("message") or turn["status"]))
        yield after(asked.earlier, end)

    def _notified(self, method: str, params: Json) -> Iterator[Step]:
        match method, params:
            case "item/agentMessage/delta", {"delta": str(text)}:
                yield Text(text)
            case "item/started", {"item": {"type": "userMessage", "clientId": str(name)}}:
                if (turn := self._asked) and name in turn.unheard:
                    turn.earlier, self._answer = f"{turn.earlier}\n\n{self._answer}".strip(), ""
                    yield Steered(turn.unheard.pop(name))
            case "item/started", {"item": dict(item)} if call := _call_in(item):
                self._answer = ""
                yield self._calls.begin(str(item["id"]), *call)
            case "item/completed", {"item": {"type": "agentMessage", "text": str(text)}}:
                self._answer = text
            case "item/completed", {"item": {"type": "contextCompaction"}}:
                yield Compacted(None)
            case "item/completed", {"item": dict(item)}:
                output = _output_of(item)
                failed = item.get("status") in ("failed", "declined")
                yield from self._calls.end(str(item["id"]), output, failed, output)
            case "thread/tokenUsage/updated", {"tokenUsage": {"last": dict(last)} as usage}:
                read, written = last["cachedInputTokens"], last.get("cacheWriteInputTokens", 0)
                tokens = max(0, last["inputTokens"] - read - written), last["outputTokens"], read, written
                yield Usage(*tokens, None, False, last["totalTokens"], usage.get("modelContextWindow"))
            case "error", {"willRetry": True, "error": dict(error)}:
                why = error.get("additionalDetails") or error.get("message")
                yield ToolCall("retry", f"the provider failed: {why}"[:200])


def _input(request: str, images: Sequence[Image]) -> list[Json]:
    urls = (f"data:{image.media_type};base64,{image.base64}" for image in images)
    return [*({"type": "image", "url": url} for url in urls), {"type": "text", "text": request}]


def _call_in(item: Json) -> tuple[str, Json] | None:
    """Return the tool's name and arguments, if the item is a tool call."""
    match item:
        case {"type": "commandExecution", "command": str(command)}:
            return "shell", {"command": _without_shell(command)}
        case {"type": "fileChange", "changes": list(changes)}:
            return "apply_patch", {"path": " ".join(change["path"] for change in changes), "changes": changes}
        case {"type": "mcpToolCall", "server": server, "tool": tool}:
            return f"mcp__{server}__{tool}", item.get("arguments") or {}
        case {"type": "collabAgentToolCall", "tool": str(tool)}:
            return tool, {"prompt": item.get("prompt")}
        case {"type": "imageView", "path": path}:
            return "view_image", {"path": path}
        case {"type": "webSearch", "query": query}:
            return "web_search", {"query": query}
        case {"type": "sleep", "durationMs": duration}:
            return "sleep", {"durationMs": duration}
    return None


def _without_shell(command: str) -> str:
    """Return the command as the model wrote it. Codex reports it as `/bin/bash -lc 'COMMAND'`."""
    try:
        words = shlex.split(command)
    except ValueError:
        return command
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else command


def _output_of(item: Json) -> object:
    match item:
        case {"error": {"message": message}}:
            return message
        case {"result": {"content": content}}:
            return content
    return item.get("aggregatedOutput") or item.get("agentsStates")
