"""The page of commands."""

from collections.abc import Iterator

from launcher.cli.command import GROUPS, Argument, Command, all_commands
from reference.source import one_line
from reference.views import linked

_INTRODUCTION = """`mosaic COMMAND --help` says the same as this page. The supervisor starts with the first command.

With `--json` after its name, a command prints one [JSON value](json.md) on stdout, and notes go to stderr. The exit
status is 0 when it is done, 1 when it is [refused](errors.md) or the turn has failed, and 2 when it was typed wrongly.

A table is aligned on a terminal, and is tab-separated without a header in a pipe. Control characters in an agent's text
are shown as escapes, and `--json` gives the exact text. `NO_COLOR` turns colours off."""


def page() -> Iterator[str]:
    commands = all_commands()
    yield from ("# Commands", _INTRODUCTION)
    for title, names in GROUPS.items():
        yield f"## {title}"
        for name in names:
            for command in (each for each in commands.values() if each.name.partition(" ")[0] == name):
                yield from _section(command)


def _section(command: Command) -> Iterator[str]:
    arguments = command.arguments[:-1]  # The last is --json.
    positionals = [each for each in arguments if not each.names[0].startswith("-")]
    usage = [
        "mosaic",
        command.name,
        *map(_spelled, positionals),
    ]
    usage += ["[OPTIONS]"] if len(arguments) > len(positionals) else []
    yield f"### {command.name}"
    yield f"`{' '.join(usage)}`: {command.summary} {one_line(command.details)}".rstrip()
    yield "\n".join(f"- `{_spelled(each)}`: {each.options['help']}" for each in arguments if "help" in each.options)
    yield f"```sh\n{command.example}\n```"
    yield f"`--json` prints {linked(command.prints)}." if command.prints else ""


def _spelled(argument: Argument) -> str:
    options = argument.options
    value = options.get("metavar") or "|".join(options.get("choices", ()))
    if argument.names[0].startswith("-"):
        return f"{', '.join(argument.names)} {value}".rstrip()
    return {"?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}.get(options.get("nargs", ""), value)
