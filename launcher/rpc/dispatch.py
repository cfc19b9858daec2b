"""Verbs: how one is declared, and how a request reaches it.

A verb is a method marked with `@verb`. Its name, its parameters, who may call it and its line in the reference all
come from that one declaration. A method that implements a tool is the verb `tool.NAME`, and is open to each role
that lists the tool.
"""

import inspect
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeVar, get_type_hints

import msgspec
import trio

from launcher.contract.failures import as_refusal
from launcher.contract.params import Params
from launcher.contract.patterns import about_parameters
from launcher.contract.refusal import Code, Forbidden
from launcher.contract.tools import Tool
from launcher.rpc.access import Access, Caller, Who
from launcher.rpc.calls import Call
from launcher.rpc.wire import INVALID_PARAMS, METHOD_NOT_FOUND, ProtocolError, Request, error_response

Handler = Callable[[Call, Any], Awaitable[object]]
H = TypeVar("H", bound=Callable[..., Awaitable[object]])

_RUNNERS_OWN = "state"
"""The runner calls this verb before each turn. It is no action of the agent's, so it is not audited."""


class AtRestart(Enum):
    """What a restart does about a person's call of a verb."""

    FINISH = auto()
    """It waits for the call."""
    PUT_OFF = auto()
    """It waits for the call, and once no turn is left, new calls wait for it. A busy script would otherwise leave no
    quiet moment. No verb that makes room on the disk is put off, since the restart may be waiting for room."""
    PUT_OFF_OR_REPEAT = auto()
    """The same, and a call that `--now` cuts off is made again."""
    REPEAT = auto()
    """The call may wait without end, so it is cut off, and the client asks the next supervisor."""


@dataclass(frozen=True)
class Verb:
    name: str
    access: Access
    params: type[Params]
    summary: str
    waits: bool
    """Whether it is cancelled when a person who called it leaves. Otherwise it runs to its end."""
    tool: Tool | None
    at_restart: AtRestart

    def allows(self, caller: Caller) -> bool:
        if caller.who is Who.ROLE and caller.agent and self.tool:
            return self.tool.name in caller.agent.tools
        return caller.who is not None and caller.who in self.access.value

    def may_repeat(self, request: Request) -> bool:
        """Whether the call can be made again without doing anything twice. A verb that takes a key needs one."""
        if self.at_restart not in (AtRestart.REPEAT, AtRestart.PUT_OFF_OR_REPEAT):
            return False
        try:
            return getattr(msgspec.json.decode(request.params, type=self.params), "key", True) is not None
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return False


def verb(
    name: str | None,
    access: Access,
    *,
    tool: Tool | None = None,
    waits: bool = False,
    at_restart: AtRestart = AtRestart.FINISH,
) -> Callable[[H], H]:
    """A handler may serve a verb and a tool. The tool has its own summary, and may take fewer parameters."""

    def declare(handler: H) -> H:
        summary = " ".join((inspect.getdoc(handler) or (tool.summary if tool else "")).split())
        params = get_type_hints(handler)["params"]
        verbs = [Verb(name, access, params, summary, waits, None, at_restart)] if name else []
        if tool:
            verbs.append(Verb(f"tool.{tool.name}", access, tool.params, tool.summary, waits, tool, at_restart))
        vars(handler)["verbs"] = verbs
        return handler

    return declare


def declared(group: object) -> Iterator[tuple[Verb, Handler]]:
    """The verbs of a class or of an instance, in the order of their declaration."""
    for name, member in vars(group if isinstance(group, type) else type(group)).items():
        for found in getattr(member, "verbs", ()):
            yield found, getattr(group, name)


class Dispatcher:
    def __init__(self) -> None:
        self._verbs: dict[str, tuple[Verb, Handler]] = {}

    def add(self, groups: Iterable[object]) -> None:
        self._verbs |= {entry[0].name: entry for group in groups for entry in declared(group)}

    def find(self, name: str) -> Verb | None:
        return self._verbs[name][0] if name in self._verbs else None

    def tools_of(self, caller: Caller) -> list[Tool]:
        return [found.tool for found, _ in self._verbs.values() if found.tool and found.allows(caller)]

    async def answer(self, call: Call) -> None:
        request = call.request
        response: dict[str, object]
        try:
            response = {"jsonrpc": "2.0", "id": request.id, "result": await self._perform(call)}
        except trio.Cancelled:
            call.audit_if_unfinished()
            raise
        except Exception as error:
            refusal = as_refusal(error)
            response = error_response(request.id, refusal)
            if request.method != _RUNNERS_OWN:
                call.audit(refusal.code)
        if request.id is not msgspec.UNSET:
            await call.channel.send(response)
        while call.afterwards:
            call.afterwards.pop()()

    async def _perform(self, call: Call) -> object:
        caller, method = call.caller, call.request.method
        call.authenticate()
        if method not in self._verbs:
            raise ProtocolError(METHOD_NOT_FOUND, Code.NOT_FOUND, f"There is no verb {method[:80]!r}.")
        found, handler = self._verbs[method]
        if not found.allows(caller):
            who = f"The role {caller.agent.role}" if caller.agent else "A read-only connection"
            raise Forbidden(f"{who} may not use {found.name}.")
        try:
            params = msgspec.json.decode(call.request.params, type=found.params)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise ProtocolError(INVALID_PARAMS, Code.INVALID_REQUEST, about_parameters(error)) from None
        # An agent's call is never shielded, because its run could not end until the call had.
        with trio.CancelScope(shield=not found.waits and not caller.agent):
            result = await handler(call, params)
        if found.tool and found.tool.changes:
            call.audit()
        return result
