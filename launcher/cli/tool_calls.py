"""Shows a tool call in `mosaic log --tools`."""

from __future__ import annotations

import json

from launcher.cli.output import CYAN, DIM, RED, say

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

OUTPUT_LINES = 10
"""How many of an output's last lines are shown. --json has all that was kept."""


def show_call(call: views.ToolCall) -> None:
    name = " ".join(call["name"].split())
    say(f"  {call['at']}  turn {call['turn']}  {name}  {call['state']}", RED if call["state"] == "failed" else CYAN)
    # Each line has a mark before it, so that none can pass for a heading, and no output for a command.
    say(_marked("    > ", _readable(call["input"]).split("\n")))
    if output := (call["output"] or "").rstrip():
        lines = output.split("\n")
        say(_marked("    | ", ["[...]"] * (len(lines) > OUTPUT_LINES) + lines[-OUTPUT_LINES:]), DIM)
    say("")


def _readable(text: str) -> str:
    """Returns a shell command as it would be typed, and any other input as it is."""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):  # It was cut short, or the harness does not use JSON.
        return text
    command = arguments.get("command") if isinstance(arguments, dict) else None
    is_shell = isinstance(command, str) and arguments.keys() <= {"command", "description", "timeout"}
    return str(command).rstrip() if is_shell else text


def _marked(mark: str, lines: list[str]) -> str:
    return "".join(f"{mark}{line}\n" for line in lines)
