"""Commands on a project: its state and its launch switch."""

from __future__ import annotations

import os

from launcher.cli.command import Args, Argument, command, connect
from launcher.cli.output import show
from launcher.client import Client

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

PROJECT = Argument("--project", metavar="P", help="by default the project whose repo holds this folder, else `default`")


def in_project(args: Args) -> Client:
    client = connect()
    client.configure(project=args.project, cwd=os.getcwd())
    return client


def show_state(args: Args, state: views.State) -> None:
    from adapters.request import render_state

    show(args.json, state, render_state(dict(state)))


@command("state", PROJECT, example="mosaic state --project app")
def state(args: Args) -> None:
    """Show what every agent is told before each turn."""
    show_state(args, in_project(args).state())


@command("launches", Argument("action", choices=("revoke", "restore")), PROJECT, example="mosaic launches revoke")
def launches(args: Args) -> None:
    """Stop agents from launching or resuming others, or let them again.

    Work that is already running continues, and your own commands are not affected.
    """
    show_state(args, in_project(args).set_launches(allowed=args.action == "restore"))
