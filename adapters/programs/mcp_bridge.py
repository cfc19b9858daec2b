"""Offers Mosaic's tools to a harness as an MCP server on stdio. Its argument is a JSON file of the tools."""

import json
import sys
import threading

from adapters.programs.tool_client import call_tool
from adapters.protocol.lines import Json, decode, encode


def respond(request: Json, tools: list[Json]) -> Json:
    match request:
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": "mosaic", "version": "1"}
            return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
        case {"method": "ping"}:
            return {"result": {}}
        case {"method": "tools/list"}:
            return {"result": {"tools": tools}}
        case {"method": "tools/call", "params": {"name": name} as params}:
            reply = call_tool(name, params.get("arguments", {}))
            error = reply.get("error")
            text = f"{error['data']['code']}: {error['message']}" if error else json.dumps(reply["result"])
            return {"result": {"content": [{"type": "text", "text": text}], "isError": bool(error)}}
    return {"error": {"code": -32601, "message": "Method not found"}}


def main() -> None:
    with open(sys.argv[1], "rb") as file:
        tools = json.load(file)
    writing = threading.Lock()

    def answer(request: Json) -> None:
        try:
            response = respond(request, tools)
        except OSError as error:
            response = {"error": {"code": -32603, "message": str(error)}}
        with writing:
            sys.stdout.buffer.write(encode({"jsonrpc": "2.0", "id": request["id"], **response}))
            sys.stdout.buffer.flush()

    # A check can take minutes, and goes on when its turn is interrupted. The next turn's calls must not wait for it.
    for line in sys.stdin.buffer:
        if (request := decode(line)) and "id" in request:
            threading.Thread(target=answer, args=(request,), daemon=True).start()
