"""`mosaic report`."""

import sys
import time

from launcher.cli.command import Args, Argument, UsageError, command, flag
from launcher.cli.output import print_json, say
from launcher.cli.projects import PROJECT, in_project


@command(
    "report",
    PROJECT,
    Argument("--since", metavar="TIME", help="such as 8h, 2d, 22:00, 2026-03-01 or an ISO time; by default 24h"),
    flag("--markdown", "print Markdown, with every commit and nothing cut short"),
    Argument("--format", choices=("text", "markdown", "json"), help="another way to say --markdown or --json"),
    example="mosaic report --since 22:00",
)
def report(args: Args) -> None:
    """Show what needs you, what became of each task, and what it cost.

    It is made from Mosaic's records, and never from what an agent says of its work. A time without a zone is local.
    """
    from shutil import get_terminal_size

    from launcher.cli import report_text
    from launcher.client.moments import moment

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
        columns, rows = get_terminal_size() if sys.stdout.isatty() else (80, 40)
        for line, style in report_text.as_text(found, max(columns, 80), max(rows, 40)):
            say(line, style)
