"""`mosaic mcp`: the supervisor's tools as an MCP server on stdio."""

import json
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from launcher import __version__
from launcher.client import Client, Refusal

_INSTRUCTIONS = (
    "Runs coding agents in sandboxes, each on its own clone of this repository. `launch` and `send` return a "
    "message's id at once; `wait` gives its answer. The person takes the work with `mosaic pull THREAD`."
)


def serve(project: str | None, cwd: str, reader: bool) -> None:
    def call(method: str, params: dict[str, Any]) -> Any:
        # A connection for each call: they may overlap, and the supervisor may restart between them.
        with Client() as client:
            client.configure(project=project, cwd=cwd, read_only=reader)
            return client.connection.call(method, params)

    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = await anyio.to_thread.run_sync(call, "connection.tools", {})
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            method, arguments = f"tool.{params.name}", params.arguments or {}
            text = json.dumps(await anyio.to_thread.run_sync(call, method, arguments, abandon_on_cancel=True))
        except Refusal as refusal:
            return types.CallToolResult(content=[types.TextContent(text=f"{refusal.code}: {refusal}")], is_error=True)
        return types.CallToolResult(content=[types.TextContent(text=text)])

    async def run() -> None:
        server = Server(
            "mosaic", version=__version__, instructions=_INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
        )
        async with stdio_server() as (requests, responses):
            await server.run(requests, responses, server.create_initialization_options())

    call("connection.tools", {})  # A broken config is refused here, where a person can read it.
    anyio.run(run)
