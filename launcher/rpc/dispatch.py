"""Verbs: how one is declared, and how a JSON-RPC request reaches it.

A verb is a method marked with `@verb`. Its name, its parameters, who may call it and its line in the
reference all come from that one declaration. One that is marked as a tool is also the verb `tool.NAME`,
open to each role that lists it, and its docstring and parameters are what a model is shown.
"""

import errno
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeVar, get_type_hints

import msgspec
import trio

from adapters.lines import Json
from launcher.contract.refusal import Code, Refusal
from launcher.rpc.access import Access, Caller, Who
from launcher.rpc.channel import Channel

log = logging.getLogger(__name__)

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[object]])

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS, REFUSED = (
    -32700,
    -32600,
    -32601,
    -32602,
    -32000,
)


class Params(msgspec.Struct, forbid_unknown_fields=True, rename="camel", frozen=True):
    """As it stands, no parameters."""


class Request(msgspec.Struct, frozen=True):
    jsonrpc: Literal["2.0"]
    method: str
    params: msgspec.Raw = msgspec.Raw(b"{}")
    id: int | float | str | msgspec.UnsetType | None = msgspec.UNSET


class ProtocolError(Refusal):
    def __init__(self, number: int, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.number = number


@dataclass(frozen=True)
class Call:
    caller: Caller
    channel: Channel
    afterwards: list[Callable[[], None]] = field(default_factory=list)
    """Done once a response is on its way, so that the caller does not wait for it."""

    async def notify(self, method: str, descriptors: Sequence[int] = (), /, **params: object) -> None:
        await self.channel.send({"jsonrpc": "2.0", "method": method, "params": params}, descriptors)

    async def note(self, text: str) -> None:
        """Tell a person something on the way to the result."""
        if self.caller.who is not Who.ROLE:
            await self.notify("note", text=text)


@dataclass(frozen=True)
class Verb:
    name: str
    access: Access
    params: type[Params]
    summary: str
    waits: bool
    """It is cancelled when its caller leaves. Any other verb runs to its end."""
    tool: str | None

    def allows(self, caller: Caller) -> bool:
        if caller.who is Who.ROLE and self.tool:
            return self.tool in caller.tools
        return caller.who is not None and caller.who in self.access.value

    @cached_property
    def description(self) -> Json:
        """As MCP describes a tool."""
        (schema,) = msgspec.json.schema_components([self.params])[1].values()
        shown = {key: schema[key] for key in ("type", "properties", "required")}
        return {"name": self.tool, "description": self.summary, "inputSchema": shown}


def verb(
    name: str | None, access: Access, *, tool: str | None = None, waits: bool = False
) -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        summary = " ".join((inspect.getdoc(handler) or "").split())
        params = get_type_hints(handler)["params"]
        names = {name: None, tool and f"tool.{tool}": tool}
        vars(handler)["verbs"] = [Verb(each, access, params, summary, waits, names[each]) for each in names if each]
        return handler

    return declare


def declared(group: object) -> Iterator[tuple[Verb, Callable[[Call, Any], Awaitable[object]]]]:
    """The verbs of a class or of an instance, in the order of their declaration."""
    for name, member in vars(group if isinstance(group, type) else type(group)).items():
        for found in getattr(member, "verbs", ()):
            yield found, getattr(group, name)


def parse(line: bytes | None) -> Request:
    if line is None:
        raise ProtocolError(INVALID_REQUEST, Code.TOO_LARGE, "The request is too large. A message holds 4 MiB.")
    try:
        return msgspec.json.decode(line, type=Request)
    except msgspec.ValidationError as error:
        raise ProtocolError(INVALID_REQUEST, Code.INVALID_REQUEST, f"Not a JSON-RPC request: {error}.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ProtocolError(PARSE_ERROR, Code.INVALID_REQUEST, f"The request is not UTF-8 JSON: {error}.") from None


def error_response(request_id: object, refusal: Refusal) -> dict[str, object]:
    number = refusal.number if isinstance(refusal, ProtocolError) else REFUSED
    text = refusal.message.encode(errors="backslashreplace").decode()  # It may quote a file name.
    error = {"code": number, "message": text, "data": {"code": str(refusal.code)}}
    return {"jsonrpc": "2.0", "id": request_id, "error": error}


def as_refusal(error: BaseException) -> Refusal:
    """What to tell a caller of any failure. One that nobody foresaw goes to the log, with its traceback."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, Refusal):
        return error
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EROFS):
        return Refusal(Code.STORAGE_FAILED, f"Cannot write under the data root: {error.strerror}. Make room there.")
    log.error("Unexpected failure", exc_info=error)
    return Refusal(Code.INTERNAL, f"{type(error).__name__}: {error}. The data root's supervisor.log has more.")


class Dispatcher:
    def __init__(self) -> None:
        self._verbs: dict[str, tuple[Verb, Callable[[Call, Any], Awaitable[object]]]] = {}

    def add(self, groups: Iterable[object]) -> None:
        self._verbs |= {entry[0].name: entry for group in groups for entry in declared(group)}

    def tools_of(self, caller: Caller) -> list[Json]:
        return [found.description for found, _ in self._verbs.values() if found.tool and found.allows(caller)]

    async def answer(self, call: Call, request: Request) -> None:
        response: dict[str, object]
        try:
            response = {"jsonrpc": "2.0", "id": request.id, "result": await self._perform(call, request)}
        except Exception as error:
            response = error_response(request.id, as_refusal(error))
        if request.id is not msgspec.UNSET:
            await call.channel.send(response)
        while call.afterwards:
            call.afterwards.pop()()

    async def _perform(self, call: Call, request: Request) -> object:
        if call.caller.who is None:
            raise Refusal(Code.UNAUTHENTICATED, "This supervisor serves only its own user, and runs that are up.")
        if request.method not in self._verbs:
            raise ProtocolError(METHOD_NOT_FOUND, Code.NOT_FOUND, f"There is no verb {request.method[:80]!r}.")
        found, handler = self._verbs[request.method]
        if not found.allows(call.caller):
            who = f"The role {call.caller.thread.role}" if call.caller.thread else "A read-only connection"
            raise Refusal(Code.FORBIDDEN, f"{who} may not use {found.name}.")
        try:
            params = msgspec.json.decode(request.params, type=found.params)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ProtocolError(INVALID_PARAMS, Code.INVALID_REQUEST, f"{found.name}: {error}.") from None
        with trio.CancelScope(shield=not found.waits):
            result = await handler(call, params)
        return result
