"""`mosaic mcp`: the supervisor's tools, or a fleet's, as an MCP server on stdio."""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from launcher import __version__
from launcher.client import Client, Refusal

Json = dict[str, Any]

_INSTRUCTIONS = (
    "Runs coding agents in sandboxes, each on its own clone of a repository. `launch` and `send` return a "
    "message's id at once; `wait` gives its answer."
)


def serve_instance(project: str | None, cwd: str, reader: bool) -> None:
    def request(method: str, params: Json) -> Any:
        # Each call has its own connection, because calls may overlap and the supervisor may restart between them.
        with Client() as client:
            client.configure(project=project, cwd=cwd, read_only=reader)
            return client.request(method, params)

    async def call(name: str, arguments: Json) -> object:
        return await anyio.to_thread.run_sync(request, f"tool.{name}", arguments, abandon_on_cancel=True)

    anyio.run(_serve, request("connection.tools", {}), call)


def serve_fleet(address: str | None, reader: bool) -> None:
    from launcher.fleet import client, tools

    async def run() -> None:
        await _serve(tools.describe(reader), partial(tools.call, client.Fleet(await client.connect(address)), reader))

    anyio.run(run)


async def _serve(tools: list[Json], call: Callable[[str, Json], Awaitable[object]]) -> None:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = json.dumps(await call(params.name, params.arguments or {}))
        except Refusal as refusal:
            return types.CallToolResult(content=[types.TextContent(text=f"{refusal.code}: {refusal}")], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    server = Server(
        "mosaic", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (requests, responses):
        await server.run(requests, responses, server.create_initialization_options())
