"""Formats the input of a tool call for people to read."""

import json


def readable_input(text: str) -> str:
    """Returns a shell command as it would be typed, and any other input as it is."""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):  # It was cut short, or the harness does not use JSON.
        return text
    command = arguments.get("command") if isinstance(arguments, dict) else None
    is_shell = isinstance(command, str) and arguments.keys() <= {"command", "description", "timeout"}
    return str(command).rstrip() if is_shell else text
