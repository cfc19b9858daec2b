"""How a command is declared and its arguments are parsed."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable

from launcher.cli.output import note
from launcher.client import Client, versions
from launcher.contract.refusal import InternalError, InvalidRequest, Refusal, Unavailable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

Args = argparse.Namespace
Handler = Callable[[Args], int | None]


class UsageError(InvalidRequest):
    """The command was typed wrongly, which has an exit status of its own."""


class Argument:
    """Holds the parameters for `add_argument`. A `verbatim` argument is free text, which may begin with a dash."""

    def __init__(self, *names: str, verbatim: bool = False, **options: Any) -> None:
        self.names, self.verbatim, self.options = names, verbatim, options


class Command:
    def __init__(
        self, name: str, run: Handler, arguments: tuple[Argument, ...], example: str, prints: str | None
    ) -> None:
        self.name, self.run, self.example, self.prints = name, run, example, prints
        self.arguments = (*arguments, flag("--json", "print one JSON value"))
        self.summary, _, details = (run.__doc__ or "").partition("\n")
        self.details = "\n".join(line.strip() for line in details.strip().splitlines())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See `{self.prog} --help`.")


_MODULES = (
    "threads",
    "messages",
    "clones",
    "landing",
    "projects",
    "tasks",
    "work",
    "evidence",
    "sessions",
    "instance",
    "servers",
    "fleet",
)
"""Importing one of these declares its commands. Those that are called most often come first."""
_declared: dict[str, Command] = {}
_mismatches: list[str] = []

THREAD = Argument("thread", metavar="THREAD")


def flag(name: str, explanation: str, *short: str) -> Argument:
    return Argument(*short, name, action="store_true", help=explanation)


def absolute(path: str) -> str:
    """Makes a path absolute. It keeps `..`, because collapsing that after a symlink would change the path's meaning."""
    if not path:  # This is most likely an unset shell variable.
        raise argparse.ArgumentTypeError("the path is empty")
    path = os.path.expanduser(path)
    return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def command(name: str, *arguments: Argument, example: str, prints: str | None) -> Callable[[Handler], Handler]:
    """Declares a command. The decorated function handles it, and its docstring is the command's help.

    `prints` tells the reference what `--json` gives. A word with a capital in it is one of the views.
    """

    def declare(run: Handler) -> Handler:
        _declared[name] = Command(name, run, arguments, example, prints)
        return run

    return declare


def find_command(name: str) -> Command | None:
    for module in _MODULES:
        if name not in _declared:
            __import__(f"launcher.cli.commands.{module}")
    return _declared.get(name)


def all_commands() -> dict[str, Command]:
    for module in _MODULES:
        __import__(f"launcher.cli.commands.{module}")
    return _declared


def connect() -> Client:
    client = Client()
    for warning in client.warnings:
        note(warning)
    client.on_warning = note
    client.connection.ask_for_status(_note_other_version)
    return client


def _note_other_version(status: Any) -> None:
    if mismatch := versions.mismatch(status):
        note(f"{mismatch} {versions.ADVICE}")
        _mismatches.append(mismatch)


def unforeseen(error: Exception) -> Refusal:
    """A supervisor of another version may answer in a form that this command does not know."""
    if _mismatches:
        return Unavailable(f"{_mismatches[0]} The command cannot read its answer. {versions.ADVICE}")
    return InternalError(f"{type(error).__name__}: {error}")


GROUPS = {
    "Get work done": ("init", "work", "start", "send", "ls", "top", "web", "attach", "inbox", "stop"),
    "Settle what waits for you": ("report", "needs", "answer", "approve", "reject", "allow", "deny"),
    "Review and take the work": (
        "diff",
        "check",
        "evidence",
        "mutant",
        "flakes",
        "undo",
        "fork",
        "land",
        "queue",
        "revert",
        "pull",
        "pr",
        "sync",
        "rm",
    ),
    "Run a team": ("task", "state", "launches", "budget", "mcp"),
    "Look after a thread": ("interrupt", "cancel", "resume", "set", "wait", "log", "turns", "events"),
    "Reach into its sandbox": ("exec", "port", "open"),
    "Manage its memory": ("sessions", "compact", "clear", "scan"),
    "Make room on the disk": ("du", "gc"),
    "Recover from damage": ("repair",),
    "Set up and run Mosaic": (
        "doctor",
        "demo",
        "completion",
        "reload",
        "restart",
        "service",
        "serve",
        "shutdown",
        "fleet",
    ),
}
"""The commands as `mosaic --help` lists them, the everyday ones first."""


def overview(*, fleet: bool = False) -> str:
    summaries = {name: each.summary for name, each in all_commands().items()}
    summaries["fleet"] = "Spread threads over several machines. `mosaic fleet` lists how."
    groups = {"Use a fleet": [name for name in summaries if name.startswith("fleet ")]} if fleet else GROUPS
    listed = "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:<{15 if fleet else 11}} {summaries[name]}" for name in names)])
        for title, names in groups.items()
    )
    return (
        "Mosaic runs coding agents in sandboxes and supervises them.\n\n"
        f"usage: mosaic COMMAND [--json] ...\n\n{listed}\n\n`mosaic COMMAND --help` has details and an example."
    )


def parser_of(chosen: Command) -> argparse.ArgumentParser:
    parser = _Parser(
        prog=f"mosaic {chosen.name}",
        description=f"{chosen.summary}\n\n{chosen.details}",
        epilog=f"example:\n  {chosen.example}",
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, width=100),
        allow_abbrev=False,
    )
    for argument in chosen.arguments:
        parser.add_argument(*argument.names, **argument.options)
    return parser


def parse(chosen: Command, words: list[str]) -> Args:
    """Parses a command's words. It picks out the options itself, as argparse would take `-v is broken` for one."""
    by_name = {name: argument for argument in chosen.arguments for name in argument.names}
    slots = [argument for argument in chosen.arguments if not argument.names[0].startswith("-")]
    options: list[str] = []
    positionals: list[str] = []
    remaining = iter(words)
    given: set[Argument] = set()
    for word in remaining:
        slot = slots[len(positionals)] if len(positionals) < len(slots) else None
        option = by_name.get(word.partition("=")[0]) if word.startswith("-") else None
        if option and option in given:
            raise UsageError(f"{option.names[-1]} is given twice, and takes only one value. Leave one out.")
        if option and "action" not in option.options:
            given.add(option)
        if word == "--":
            positionals += remaining
        elif option and option.verbatim and "=" not in word and (text := next(remaining, None)) is not None:
            options.append(f"{option.names[-1]}={text}")
        elif option:
            takes_value = option.options.get("action") != "store_true" and "=" not in word
            options += [word, *(value for _, value in zip(range(takes_value), remaining, strict=False))]
        elif word in ("-h", "--help") or (word.startswith("-") and not (slot and slot.verbatim)):
            options.append(word)
        else:
            positionals.append(word)
            if slot and slot.options.get("nargs") == "+":  # The remaining words are another program's arguments.
                positionals += remaining
    # argparse would drop a second `--`, so it gets stand-ins and the words are put back after.
    parsed = parser_of(chosen).parse_args([*options, *(["--"] * bool(positionals)), *map(_stand_in, positionals)])
    for slot in slots:
        value = getattr(parsed, slot.names[0])
        setattr(parsed, slot.names[0], [*map(_restore, value)] if isinstance(value, list) else _restore(value))
    return parsed


def _stand_in(word: str) -> str:
    return "\0" if word == "--" else word


def _restore(value: object) -> object:
    return "--" if value == "\0" else value
