"""Shell completion of commands, options and thread names."""

import argparse

import argcomplete

from launcher.cli.command import all_commands
from launcher.client import Client, Refusal


def complete() -> None:
    """Gives the shell its completions, and exits the process."""
    parser = argparse.ArgumentParser(prog="mosaic")
    commands = parser.add_subparsers()
    fleet = commands.add_parser("fleet").add_subparsers()
    for name, command in all_commands().items():
        group, _, word = name.rpartition(" ")
        subparser = (fleet if group else commands).add_parser(word, help=command.summary)
        for argument in command.arguments:
            action = subparser.add_argument(*argument.names, **argument.options)
            if not group and action.dest == ("from" if name == "start" else "thread"):
                vars(action)["completer"] = _thread_names
    argcomplete.autocomplete(parser, always_complete_options=False)


def _thread_names(**_: object) -> list[str]:
    try:
        with Client() as client:
            return [thread["name"] for thread in client.threads()]
    except Refusal:
        return []
