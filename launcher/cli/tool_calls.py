"""Shows a tool call in `mosaic log --tools`."""

from __future__ import annotations

from launcher.cli.output import CYAN, DIM, RED, say
from launcher.client.tool_input import readable_input

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

OUTPUT_LINES = 10
"""How many of an output's last lines are shown. --json has all that was kept."""


def show_call(call: views.ToolCall) -> None:
    name = " ".join(call["name"].split())
    say(f"  {call['at']}  turn {call['turn']}  {name}  {call['state']}", RED if call["state"] == "failed" else CYAN)
    # Each line has a mark before it, so that none can pass for a heading, and no output for a command.
    say(_marked("    > ", readable_input(call["input"]).split("\n")))
    if output := (call["output"] or "").rstrip():
        lines = output.split("\n")
        say(_marked("    | ", ["[...]"] * (len(lines) > OUTPUT_LINES) + lines[-OUTPUT_LINES:]), DIM)
    say("")


def _marked(mark: str, lines: list[str]) -> str:
    return "".join(f"{mark}{line}\n" for line in lines)
