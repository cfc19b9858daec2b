"""Commands on a project: its first config, its state, its launch switch and its report."""

from __future__ import annotations

import json
import os
import sys
import time
from functools import partial

from launcher.cli.command import Args, Argument, UsageError, command, connect, flag
from launcher.cli.output import BOLD, RED, note, notes, print_json, say, show, write
from launcher.client import Client, Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import Listener, views

PROJECT = Argument("--project", metavar="P", help="by default the project whose repo holds this folder, else `default`")


def in_project(args: Args) -> Client:
    client = connect()
    client.configure(project=args.project, cwd=os.getcwd())
    return client


def show_state(args: Args, state: views.State) -> None:
    from adapters.protocol.prompt import render_state

    show(args.json, state, render_state(dict(state)))


@command("state", PROJECT, example="mosaic state --project app", prints="a State")
def state(args: Args) -> None:
    """Show what every agent is told before each turn."""
    show_state(args, in_project(args).state())


@command(
    "launches",
    Argument("action", choices=("revoke", "restore")),
    PROJECT,
    example="mosaic launches revoke",
    prints="a State",
)
def launches(args: Args) -> None:
    """Stop agents from launching or resuming others, or let them again.

    Work that is already running continues, and your own commands are not affected.
    """
    show_state(args, in_project(args).set_launches(allowed=args.action == "restore"))


@command(
    "init",
    flag("--yes", "write the entry without asking", "-y"),
    Argument("--project", metavar="P", help="its name; by default that of the repository's folder"),
    Argument("--allow-host", metavar="HOST", action="append", help="let its agents reach this too; may be repeated"),
    Argument("--copy", metavar="FILE", action="append", help="give agents this untracked file; may be repeated"),
    example="cd ~/code/app && mosaic init",
    prints="a Proposal, with `check` for the result of its check",
)
def init(args: Args) -> int:
    """Set up the repository around this folder as a project.

    Proposes its set-up, hosts and toolchains from its lock files, shows that, and asks before it writes the config.
    It then runs the set-up and the check once, in a sandbox. It is safe to run again.
    With --json it writes only with --yes.
    """
    client = connect()
    propose = partial(client.init, os.getcwd(), allow_hosts=args.allow_host or ())
    copy = args.copy or []
    proposal = propose(project=args.project, copy=copy, write=args.yes)
    if args.json:
        print_json({**proposal, "check": _try_out(client, proposal, None)})
        return 0
    for text in proposal["notes"]:
        note(text)
    say(f"projects.{proposal['project']} in {proposal['config']}:", BOLD)
    say(json.dumps(proposal["entry"], indent=2, ensure_ascii=False))
    if proposal["changes"] and not args.yes:
        if not _agrees("Write this?"):
            say("Nothing was written. `mosaic init --yes` does not ask.")
            return 1
        copy += [name for name in proposal["notCopied"] if _agrees(f"Let every agent read {name}?")]
        proposal = propose(project=proposal["project"], copy=copy, write=True)
    say("Written." if proposal["written"] else "The config has all this already.")
    checked = _try_out(client, proposal, notes)
    if checked and not checked["ok"]:
        advice = "Mend the entry or the branch, and try it with `mosaic check --branch`."
        what = "set-up" if checked["outcome"] == "setup-failed" else "check"
        say(f"The {what} fails on your branch, so no change could land. {advice}", RED)
    else:
        passes = "The check passes. " if checked else ""
        say(f'{passes}Next: mosaic work backlog.md --budget 20, or mosaic start NAME -m "What to do"')
    return 0


def _try_out(client: Client, proposal: views.Proposal, listener: Listener | None) -> views.CheckResult | None:
    """So that a broken set-up or check shows now, and not in the night. The entry is written in any case."""
    if not (proposal["written"] and proposal["entry"].get("check")):
        return None
    if listener:
        note("Running the set-up and the check once, on your branch. Ctrl-C skips that.")
    client.configure(project=proposal["project"])
    try:
        return client.check_branch(listener=listener)
    except Refusal as refusal:
        note(f"The check could not be tried. {refusal.message}")
        return None


def _agrees(question: str) -> bool:
    write(f"{question} [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


@command(
    "report",
    PROJECT,
    Argument("--since", metavar="TIME", help="such as 8h, 2d, 22:00, 2026-03-01 or an ISO time; by default 24h"),
    flag("--markdown", "print Markdown, with every commit and nothing cut short"),
    Argument("--format", choices=("text", "markdown", "json"), help="another way to say --markdown or --json"),
    example="mosaic report --since 22:00",
    prints="a Report",
)
def report(args: Args) -> None:
    """Show what needs you, what became of each task, and what it cost.

    It is made from Mosaic's records, and never from what an agent says of its work. A time without a zone is local.
    """
    from launcher.cli import report_text
    from launcher.client.display.times import moment

    forms = {args.format, args.markdown and "markdown", args.json and "json"} - {None, False}
    if len(forms) > 1:
        raise UsageError("Choose one of text, Markdown and JSON.")
    try:
        since = None if args.since is None else moment(args.since, time.time())
    except ValueError as error:
        raise UsageError(str(error)) from None
    found = in_project(args).report(since=since)
    if "json" in forms:
        print_json(found)
    elif "markdown" in forms:
        say(report_text.as_markdown(found))
    else:
        report_text.print_text(found)
