"""The fleet's tools, for `mosaic mcp --fleet`. They are the local tools, extended where a fleet needs more."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Annotated, Any

import msgspec

from launcher.contract import tools
from launcher.contract.params import OnThread, Params
from launcher.contract.patterns import about_parameters
from launcher.contract.refusal import Forbidden, InvalidRequest
from launcher.contract.tools import Tool
from launcher.fleet.client import Fleet, Json


class Launch(tools.NewAgent, frozen=True, kw_only=True):
    repo: Annotated[str, msgspec.Meta(description="The URL of the repository to clone")]
    role: tools.RoleName = "coder"


class Send(OnThread, frozen=True):
    text: str


class Wait(Params, frozen=True):
    message: str


PUSH = Tool("push", OnThread, "Pushes a thread's commits to the branch mosaic/THREAD of its repository.", changes=True)


async def _launch(fleet: Fleet, params: Launch) -> Json:
    options = msgspec.to_builtins(params)
    name, message = options.pop("name"), options.pop("message")
    return await fleet.start(name, options) | await fleet.send(name, message)


async def _wait(fleet: Fleet, params: Wait) -> Json:
    try:
        return await asyncio.wait_for(fleet.wait(params.message), tools.WAIT_SECONDS)
    except TimeoutError:
        return {"message": params.message, "pending": True}


_HANDLERS: dict[Tool, Callable[[Fleet, Any], Awaitable[object]]] = {
    replace(tools.LAUNCH, params=Launch): _launch,
    replace(tools.SEND, params=Send): lambda fleet, params: fleet.send(params.thread, params.text),
    replace(tools.WAIT, params=Wait): _wait,
    tools.STOP: lambda fleet, params: fleet.stop(params.thread),
    tools.THREADS: lambda fleet, params: fleet.threads(),
    tools.DIFF: lambda fleet, params: fleet.diff(params.thread, params.stat),
    tools.SESSIONS: lambda fleet, params: fleet.sessions(params.thread),
    PUSH: lambda fleet, params: fleet.push(params.thread),
}


def _offered(reader: bool) -> dict[str, Tool]:
    return {tool.name: tool for tool in _HANDLERS if not (reader and tool.changes)}


def describe(reader: bool) -> list[Json]:
    return [tool.description for tool in _offered(reader).values()]


async def call(fleet: Fleet, reader: bool, name: str, arguments: Json) -> object:
    if (tool := _offered(reader).get(name)) is None:
        raise Forbidden(f"{name[:80]!r} is not one of this server's tools.")
    try:
        params = msgspec.convert(arguments, tool.params)
    except msgspec.ValidationError as error:
        raise InvalidRequest(about_parameters(error)) from None
    return await _HANDLERS[tool](fleet, params)
