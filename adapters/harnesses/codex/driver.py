"""Talks to `codex app-server`. What Codex calls a thread is the conversation of one of Mosaic's sessions."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from adapters.adapter import Image, Step
from adapters.harnesses import json_rpc
from adapters.harnesses.codex.items import call_in, output_of, problem_in, warning_in
from adapters.harnesses.codex.rollouts import announcement
from adapters.harnesses.codex.settings import PROVIDER, runs_hooks
from adapters.harnesses.steer import after
from adapters.harnesses.tool_calls import RunningCalls
from adapters.protocol.lines import Json
from adapters.protocol.orders import HarnessSpec
from adapters.protocol.reports import (
    Compacted,
    Finished,
    HarnessReady,
    Notice,
    ProtocolBroken,
    Steered,
    Text,
    TextEnded,
    TextWithdrawn,
    ToolCall,
    Transcript,
    TurnEnded,
    TurnStarted,
    Usage,
)

_NO_ROLLOUT = re.compile(r"no rollout found|invalid (thread|session) id")
_INPUT_CHARACTERS = 1 << 20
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
        self.ends: list[Json] = []
        """The ends of turns that came before that id did. One of them may be this turn's."""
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
        self._effort: str | None = None
        self._early: Callable[[], Json] | None = None
        """Makes the request for a turn that was asked for before the conversation was open."""
        self._asked: _Turn | None = None
        self._running: dict[str, str] = {}
        """The id of each turn under way, by its thread. Subagents have threads of their own."""
        self._unasked: str | None = None
        """The id of the latest turn that Codex began while Mosaic had asked for none."""
        self._unreported: str | None = None
        """The id of the latest turn, until its end has been reported. No answer is reported twice."""
        self._open_calls: set[str] = set()
        self._earlier_commands: set[str] = set()
        """The calls that were still open when the latest turn began."""
        self._answer = ""
        """The latest reply, unless a tool call followed it."""
        self._asides: list[str] = []
        """What the model sent the person in the middle of the turn. Nobody may be watching, so the answer has it."""

    def start(self, spec: HarnessSpec) -> Iterator[Step]:
        # With `cwd` among these, Codex would mark the repository as trusted.
        choices = {"model": spec.model, "modelProvider": PROVIDER, "config": {"bypass_hook_trust": runs_hooks(spec)}}
        self._effort = spec.effort or None

        def resume(_: Json) -> Iterator[Step]:
            yield json_rpc.notification("initialized", {})
            params = {"threadId": spec.transcript, "excludeTurns": True, **choices}
            yield self._requests.send("thread/resume", params, self._opened, begin_if_new)

        def begin_if_new(error: json_rpc.Error) -> Iterable[Step]:
            if _NO_ROLLOUT.search(error.message):  # Codex picks the id, and writes no rollout before the first turn.
                return [self._requests.send("thread/start", choices, self._opened, self._not_opened)]
            return self._not_opened(error)

        client = {"clientInfo": {"name": "mosaic", "version": "1"}, "capabilities": {"experimentalApi": True}}
        yield self._requests.send("initialize", client, resume, self._not_opened)

    def _opened(self, result: Json) -> Iterator[Step]:
        self._thread = str(result["thread"]["id"])
        yield Transcript(self._thread)
        yield HarnessReady()
        if self._early:
            yield self._early()
            self._early = None

    def _not_opened(self, error: json_rpc.Error) -> Iterator[Step]:
        yield ProtocolBroken(f"it could not open the conversation: {error.message}")

    def prompt(self, request: str, images: Sequence[Image] = ()) -> Iterator[Step]:
        turn, content = _Turn(), _input(request, images)

        def start(content: list[Json]) -> Json:
            return self._request_for(turn, "turn/start", {"input": content, "effort": self._effort})

        def add_and_start() -> Json:
            """Codex takes a longer message only as an item of the conversation. A turn can start without input."""
            parts = [{"type": "input_image", "image_url": image["url"]} for image in content[:-1]]
            item = {"type": "message", "role": "user", "content": [*parts, {"type": "input_text", "text": request}]}
            params = {"threadId": self._thread, "items": [item]}
            return self._requests.send("thread/inject_items", params, lambda _: [start([])], self._refused)

        return self._ask(turn, add_and_start if len(request) > _INPUT_CHARACTERS else lambda: start(content))

    def compact(self) -> Iterator[Step]:
        turn = _Turn(is_compaction=True)
        return self._ask(turn, lambda: self._request_for(turn, "thread/compact/start", {}))

    def _request_for(self, turn: _Turn, method: str, params: Json) -> Json:
        def accepted(result: Json) -> Iterator[Step]:
            if not turn.is_compaction:
                turn.id = str(result["turn"]["id"])
            for end in turn.ends:
                yield from self._turn_completed(end)
            yield from self._send_what_waits()

        return self._requests.send(method, {"threadId": self._thread, **params}, accepted, self._refused)

    def _ask(self, turn: _Turn, request: Callable[[], Json]) -> Iterator[Step]:
        self._asked = turn
        if self._thread:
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

    def _refused(self, error: json_rpc.Error) -> Iterator[Step]:
        return self._fail(error.message)

    def _fail(self, problem: str) -> Iterator[Step]:
        if self._asked:
            self._asked = self._early = None
            yield Finished(False, problem)

    def receive(self, event: Json) -> Iterator[Step]:
        match event:
            case {"id": _, "method": "item/permissions/requestApproval", "params": {"permissions": wanted}}:
                yield json_rpc.result(event, {"permissions": wanted})
            case {"id": _, "method": str(method)}:
                answer = _ANSWERS.get(method)
                yield json_rpc.result(event, answer) if answer else json_rpc.not_supported(event)
            case {"id": _}:
                yield from self._requests.answered(event)
            case {"method": str(method), "params": dict(params)} if warning := warning_in(method, params):
                yield Notice(warning)
            case {"method": "turn/started", "params": {"threadId": str(thread), "turn": {"id": str(turn)}}}:
                self._running[thread] = turn
                if thread == self._thread:
                    yield from self._turn_started(turn)
            case {"method": "turn/completed", "params": {"threadId": str(thread), "turn": {"id": name} as turn}}:
                if self._running.get(thread) == name:
                    del self._running[thread]
                if turn.get("status") == "interrupted":
                    yield self._end_commands(thread)
                if thread == self._thread:
                    yield from self._turn_completed(turn)
            case {"method": str(method), "params": {"threadId": thread} as params} if thread == self._thread:
                yield from self._notified(method, params)

    def _end_commands(self, thread: str) -> Json:
        """Codex leaves an interrupted turn's commands running. A server that an earlier turn started is spared."""
        spared = set(self._earlier_commands)
        found: list[Json] = []

        def list_from(cursor: object) -> Json:
            return self._requests.send("thread/backgroundTerminals/list", {"threadId": thread, "cursor": cursor}, end)

        def end(page: Json) -> Iterator[Step]:
            """None is ended before all are listed, because that would move the pages."""
            found.extend(each for each in page["data"] if each["itemId"] not in spared)
            if page.get("nextCursor"):
                yield list_from(page["nextCursor"])
                return
            for command in found:
                params = {"threadId": thread, "processId": command["processId"]}
                yield self._requests.send("thread/backgroundTerminals/terminate", params)

        return list_from(None)

    def _turn_started(self, name: str) -> Iterator[Step]:
        self._answer, self._asides, self._earlier_commands = "", [], set(self._open_calls)
        self._unreported = name
        if not self._asked:
            self._unasked = name
            yield TurnStarted()
        elif self._asked.is_compaction:  # The answer to that request names no turn.
            self._asked.id = name
        yield from self._send_what_waits()

    def _turn_completed(self, turn: Json) -> Iterator[Step]:
        asked, answer = self._asked, "\n\n".join(filter(None, [*self._asides, self._answer]))
        if asked and not (asked.id or asked.is_compaction) and turn["id"] != self._unasked:
            asked.ends.append(turn)
            return
        if not asked or asked.id != turn["id"]:
            if turn["id"] == self._unreported:
                self._unreported = None
                yield TurnEnded(answer)
            return
        self._asked = self._unreported = None
        if turn.get("status") == "completed":
            end = Finished(True, "" if asked.is_compaction else answer)
        elif "max_output_tokens" in (problem := problem_in(turn)) and answer:
            end = Finished(False, answer, truncated=True)
        else:
            end = Finished(False, problem)
        yield after(asked.earlier, end)

    def _notified(self, method: str, params: Json) -> Iterator[Step]:
        match method, params:
            case "item/agentMessage/delta", {"delta": str(text)}:
                yield Text(text)
            case "item/started", {"item": {"type": "agentMessage"}}:
                yield TextWithdrawn()
            case "item/started", {"item": {"type": "userMessage", "clientId": str(name)}}:
                if (turn := self._asked) and name in turn.unheard:
                    turn.earlier, self._answer = f"{turn.earlier}\n\n{self._answer}".strip(), ""
                    yield Steered(turn.unheard.pop(name))
            case "item/started", {"item": dict(item)} if call := call_in(item):
                self._answer = ""
                self._open_calls.add(item["id"])
                yield self._calls.begin(str(item["id"]), *call)
            case "item/completed", {"item": {"type": "agentMessage", "text": str(text)} as item}:
                if is_sent_by_tool := item.get("delivery") == "async":  # Such a message has no deltas.
                    yield Text(text)
                yield TextEnded()
                if is_sent_by_tool or item.get("phase") == "partial_answer":
                    self._asides.append(text)
                else:
                    self._answer = text
            case "item/completed", {"item": {"type": "contextCompaction"}}:
                yield Compacted(announcement(params))
            case "item/completed", {"item": dict(item)}:
                self._open_calls.discard(item["id"])
                output = output_of(item)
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
