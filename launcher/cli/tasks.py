"""`mosaic task`."""

from __future__ import annotations

import os
import sys

from launcher.cli.command import Args, Argument, UsageError, command
from launcher.cli.output import notes, print_json, show, table
from launcher.cli.projects import PROJECT, in_project
from launcher.contract.refusal import Code, Refusal
from launcher.instance import MAX_LIST_CHARACTERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


@command(
    "task",
    Argument("action", choices=("add", "close", "release", "rm", "show", "list", "sync")),
    Argument("ref", metavar="REF", nargs="?", help="for add, close, release, rm and show"),
    Argument("title", metavar="TITLE", nargs="?", verbatim=True, help="for add"),
    Argument("--body", metavar="TEXT", verbatim=True, default="", help="for add"),
    Argument("--after", metavar="REF", action="append", help="for add: a task to be done first; may be repeated"),
    Argument("--from", metavar="FILE", help="for add: a Markdown list of tasks, or - for stdin"),
    PROJECT,
    example='mosaic task add T-1 "Fix the login form"',
)
def task(args: Args) -> None:
    """Manage the project's tasks. `sync` polls its tracker now.

    `release` lets agents take up a task again whose work was reverted.
    """
    if (path := getattr(args, "from")) is not None:
        if args.action != "add" or args.ref is not None or args.body or args.after:
            raise UsageError("Use `mosaic task add --from FILE` by itself. The list holds the titles and the order.")
        markdown = _read_list(path)
        return _show_tasks(args, in_project(args).add_tasks(markdown))
    wanted = {"add": "REF and TITLE", "list": "", "sync": ""}.get(args.action, "REF")
    if (args.ref is not None, args.title is not None) != ("REF" in wanted, "TITLE" in wanted):
        raise UsageError(f"`mosaic task {args.action}` takes {wanted or 'nothing more'}.")
    if args.after and args.action != "add":
        raise UsageError("--after goes with `mosaic task add REF TITLE`.")
    client = in_project(args)
    if not wanted:
        return _show_tasks(args, client.tasks(sync=args.action == "sync", listener=notes))
    if args.action in ("close", "rm"):
        ended = (client.close_task if args.action == "close" else client.remove_task)(args.ref)
        freed = f"\nThat frees {', '.join(ended['freed'])}." if ended.get("freed") else ""
        return show(args.json, ended, _heading(ended) + freed)
    if args.action == "release":
        found = client.release_task(args.ref)
        return show(args.json, found, _heading(found))
    if args.action == "add":
        found = client.add_task(args.ref, args.title, args.body, after=args.after or ())
        return show(args.json, found, _heading(found))
    found = client.task(args.ref)
    order = [ref if ref in found["waitsFor"] else f"{ref} (done)" for ref in found.get("after", ())]
    parts = [_heading(found, order=False), f"After: {', '.join(order)}" if order else "", found["url"], found["body"]]
    return show(args.json, found, "\n\n".join(filter(None, parts)))


def _read_list(path: str) -> str:
    try:
        with open(sys.stdin.fileno() if path == "-" else os.path.expanduser(path), encoding="utf-8-sig") as file:
            text = file.read(MAX_LIST_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. --from takes a Markdown file, or -.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Line {line}: This is not UTF-8 text. Save the list as UTF-8. No task was added.") from None
    if len(text) > MAX_LIST_CHARACTERS:
        problem = f"A list of tasks holds {MAX_LIST_CHARACTERS:,} characters, and {path} has more."
        raise Refusal(Code.TOO_LARGE, f"{problem} Split it, and add each part.")
    return text


def _show_tasks(args: Args, tasks: list[views.Task]) -> None:
    if args.json:
        return print_json(tasks)
    rows = ((each["task_ref"], _state(each), each["origin"], each["title"] + _waiting(each)) for each in tasks)
    return table(("TASK", "STATE", "ORIGIN", "TITLE"), rows)


def _heading(task: views.Task, *, order: bool = True) -> str:
    return f"{task['task_ref']} ({_state(task)}): {task['title']}{_waiting(task) if order else ''}"


def _state(task: views.Task) -> str:
    if task["state"] == "open" and task.get("held"):
        return "open, held"
    return "landed" if task["state"] == "open" and task.get("done") else task["state"]


def _waiting(task: views.Task) -> str:
    """A supervisor of an older release knows of no order."""
    return f" (after {', '.join(task['waitsFor'])})" if task.get("waitsFor") else ""
