"""Reads the tool calls, the errors and the warnings that `codex app-server` tells of."""

import shlex

from adapters.protocol.lines import Json, decode

_ADVICE = {
    "contextWindowExceeded": "The conversation no longer fits the model's context. `mosaic clear` makes room",
    "modelNotFound": "`mosaic set THREAD --model MODEL` chooses another model",
    "unauthorized": "`mosaic doctor` says where the provider's key comes from",
}


def problem_in(turn: Json) -> str:
    """Say why a turn ended without an answer."""
    match turn.get("error"):
        case {"message": str(message), "codexErrorInfo": str(kind)} if kind in _ADVICE:
            return f"{message.rstrip('.')}. {_ADVICE[kind]}."
        case {"message": str(body)} if (decode(body.encode(errors="replace")) or {}).get("error"):
            return f"400 {body}"  # For this status alone, Codex gives the provider's body and nothing else.
        case {"message": str(message)}:
            return message
    return str(turn.get("status") or "Codex ended the turn and gave no reason")


def warning_in(method: str, params: Json) -> str | None:
    match method, params:
        case "warning", {"message": str(message)}:
            return f"Codex warns: {message}"
        case "configWarning" | "deprecationNotice", {"summary": str(summary)}:
            return f"Codex warns: {summary} {params.get('details') or ''}".rstrip()
        case "model/rerouted", {"fromModel": asked, "toModel": other}:
            return f"The provider has answered with {other} in place of {asked}."
    return None


def call_in(item: Json) -> tuple[str, Json] | None:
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
        case {"type": "imageGeneration"}:
            return "image_generation", {"prompt": item.get("revisedPrompt")}
        case {"type": "subAgentActivity", "kind": kind, "agentPath": agent}:
            return f"subagent_{kind}", {"path": agent}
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


def output_of(item: Json) -> object:
    match item:
        case {"error": {"message": message}}:
            return message
        case {"result": {"content": content}}:
            return content
    return item.get("aggregatedOutput") or item.get("agentsStates")
