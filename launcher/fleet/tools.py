"""The fleet's tools, for `mosaic mcp --fleet`."""

import asyncio
import inspect
from typing import Any

import msgspec

from launcher.contract.refusal import Code, Refusal
from launcher.fleet.client import Fleet, Json

_READING = ("threads", "wait", "diff", "sessions")


class FleetTools:
    """Each public method is a tool: its docstring and its parameters are what the model is shown."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    async def launch(
        self,
        name: str,
        repo: str,
        message: str,
        role: str = "coder",
        harness: str | None = None,
        model: str | None = None,
    ) -> Json:
        """Starts an agent on a machine with room, on a clone of the repository at this URL, and returns the id of
        its first message."""
        started = await self._fleet.start(name, {"repo": repo, "role": role, "harness": harness, "model": model})
        return started | await self._fleet.send(name, message)

    async def send(self, thread: str, text: str) -> Json:
        """Sends a message, and returns its id at once."""
        return await self._fleet.send(thread, text)

    async def wait(self, message: str) -> Json:
        """A message's answer. After 50 seconds without one it returns `pending`: call it again."""
        try:
            return await asyncio.wait_for(self._fleet.wait(message), 50)
        except TimeoutError:
            return {"message": message, "pending": True}

    async def stop(self, thread: str) -> Json:
        """Stops a thread. Its memory and its work stay."""
        return await self._fleet.stop(thread)

    async def threads(self) -> list[Json]:
        """The fleet's threads, with the host and the state of each."""
        return await self._fleet.threads()

    async def diff(self, thread: str, stat: bool = False) -> Json:
        """A thread's commits with their changes, and its uncommitted work."""
        return await self._fleet.diff(thread, stat)

    async def sessions(self, thread: str) -> list[Json]:
        """A thread's sessions, with how often the memory of each was compacted."""
        return await self._fleet.sessions(thread)

    async def push(self, thread: str) -> Json:
        """Pushes a thread's commits to the branch mosaic/THREAD of its repository."""
        return await self._fleet.push(thread)


def _parameters(name: str) -> type[msgspec.Struct]:
    _, *parameters = inspect.signature(getattr(FleetTools, name)).parameters.values()
    fields: list[Any] = [
        (p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters
    ]
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True)


def describe(reader: bool) -> list[Json]:
    return [
        {
            "name": name,
            "description": " ".join(getattr(FleetTools, name).__doc__.split()),
            "inputSchema": msgspec.json.schema_components([_parameters(name)])[1][name],
        }
        for name in vars(FleetTools)
        if not name.startswith("_") and (name in _READING or not reader)
    ]


async def call(fleet: Fleet, reader: bool, name: str, arguments: Json) -> object:
    if name not in (tool["name"] for tool in describe(reader)):
        raise Refusal(Code.FORBIDDEN, f"{name[:80]!r} is not one of this server's tools.")
    try:
        checked = msgspec.convert(arguments, _parameters(name))
    except msgspec.ValidationError as error:
        raise Refusal(Code.INVALID_REQUEST, f"{name}: {error}.") from None
    return await getattr(FleetTools(fleet), name)(**msgspec.structs.asdict(checked))
