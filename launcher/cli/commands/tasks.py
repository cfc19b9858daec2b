"""`mosaic task`: a project's tasks."""

from __future__ import annotations

import os
import sys

from launcher.cli.command import Args, Argument, UsageError, command, flag
from launcher.cli.commands.projects import PROJECT, in_project
from launcher.cli.output import DIM, GREEN, RED, notes, print_json, say, show, table
from launcher.client import Client, Files
from launcher.contract.attachments import MAX_BYTES
from launcher.contract.refusal import TooLarge
from launcher.system.instance import MAX_LIST_CHARACTERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

DRY_RUN = flag("--dry-run", "only show what was understood of the list")

_TEXT = ("body", "after", "accept", "accept_file")
_TAKES = {
    "add": ("ref", "title", *_TEXT),
    "add --from FILE": ("from", "dry_run"),
    "edit": ("ref", "title", *_TEXT),
    "check": ("ref", "thread"),
    **dict.fromkeys(("close", "reopen", "release", "rm", "show"), ("ref",)),
    **dict.fromkeys(("list", "sync"), ()),
}
"""The arguments that each action takes."""


@command(
    "task",
    Argument("action", choices=[name for name in _TAKES if " " not in name]),
    Argument("ref", metavar="REF", nargs="?", help="for all but list and sync"),
    Argument("title", metavar="TITLE", nargs="?", verbatim=True, help="for add and edit, as the next four are"),
    Argument("--body", metavar="TEXT", verbatim=True, help="what to do, in full"),
    Argument("--after", metavar="REF", action="append", help="a task to be done first; may be repeated"),
    Argument("--accept", metavar="LINE", action="append", help="a line for sh that must pass; may be repeated"),
    Argument("--accept-file", metavar="FILE", action="append", help="only those lines get it; may be repeated"),
    Argument("--from", metavar="FILE", help="for add: a Markdown list of tasks, or - for stdin"),
    DRY_RUN,
    Argument("--thread", metavar="THREAD", help="for check: try its commits, merged onto the branch"),
    PROJECT,
    example='mosaic task add T-1 "Fix the login form" --accept "pytest tests/test_login.py"',
    prints="a Task, or a list of them. `close` and `rm` give an EndedTask, `check` a list of "
    "AcceptanceResult, and `--dry-run` a Listing",
)
def task(args: Args) -> int:
    """Manage the project's tasks.

    `edit` replaces what you give. An empty --after or --accept takes all of those away.
    `close` and `rm` also stop the work on the task, and withdraw its landing.
    `reopen` makes a task that is done, or that `mosaic work` has failed at, one to do again.
    `check` runs its acceptance lines, and shows their logs. `sync` polls the tracker now.
    `release` lets agents take up a task again whose work was reverted.
    """
    _check_arguments(args)
    if (path := getattr(args, "from")) is not None:
        markdown = read_list(path)
        if args.dry_run:
            show_listing(args, in_project(args).read_list(markdown))
        else:
            _show_tasks(args, in_project(args).add_tasks(markdown, listener=notes))
        return 0
    files, client = _read_files(args.accept_file or []), in_project(args)
    match args.action:
        case "list" | "sync":
            _show_tasks(args, client.tasks(sync=args.action == "sync", listener=notes))
        case "close" | "rm":
            ended = (client.close_task if args.action == "close" else client.remove_task)(args.ref)
            freed = f"\nThat frees {', '.join(ended['freed'])}." if ended["freed"] else ""
            show(args.json, ended, _heading(ended) + freed)
        case "check":
            return _check(args, client.check_task(args.ref, args.thread))
        case "show":
            show(args.json, found := client.task(args.ref), _in_full(found))
        case _:
            show(args.json, found := _change(client, args, files), _heading(found))
    return 0


def _check_arguments(args: Args) -> None:
    action = "add --from FILE" if args.action == "add" and getattr(args, "from") is not None else args.action
    for name in dict.fromkeys(name for names in _TAKES.values() for name in names):
        shown = name.upper() if name in ("ref", "title") else f"--{name.replace('_', '-')}"
        is_given = getattr(args, name) not in (None, False)
        if is_given and name not in _TAKES[action]:
            raise UsageError(f"`mosaic task {action}` takes no {shown}. See `mosaic task --help`.")
        if not is_given and name in _TAKES[action] and (name == "ref" or (name, action) == ("title", "add")):
            raise UsageError(f"`mosaic task {action}` takes {'REF and TITLE' if action == 'add' else 'REF'}.")


def _change(client: Client, args: Args, files: Files) -> views.Task:
    if args.action == "add":
        lists = {"after": args.after or (), "accept": args.accept or ()}
        return client.add_task(args.ref, args.title, args.body or "", **lists, accept_files=files, listener=notes)
    if args.action == "edit":
        after, accept = (given and [*filter(None, given)] for given in (args.after, args.accept))
        text = {"title": args.title, "body": args.body}
        return client.edit_task(args.ref, **text, after=after, accept=accept, accept_files=files, listener=notes)
    return client.reopen_task(args.ref, notes) if args.action == "reopen" else client.release_task(args.ref)


def read_list(path: str) -> str:
    try:
        with open(sys.stdin.fileno() if path == "-" else os.path.expanduser(path), encoding="utf-8-sig") as file:
            text = file.read(MAX_LIST_CHARACTERS + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Give a Markdown file, or - for stdin.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"Line {line}: This is not UTF-8 text. Save the list as UTF-8. No task was added.") from None
    if len(text) > MAX_LIST_CHARACTERS:
        problem = f"A list of tasks holds {MAX_LIST_CHARACTERS:,} characters, and {path} has more."
        raise TooLarge(f"{problem} Split it, and add each part.")
    return text


def _read_files(paths: list[str]) -> Files:
    files = []
    for path in map(os.path.expanduser, paths):
        try:
            with open(path, "rb") as file:
                files.append((_place_of(os.path.abspath(path)), file.read(MAX_BYTES + 1)))
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}. --accept-file takes one file.") from None
    if sum(len(data) for _, data in files) > MAX_BYTES:
        raise TooLarge(f"A task's acceptance files may have {MAX_BYTES >> 20} MiB in all. Give fewer.")
    return files


def _place_of(path: str) -> str:
    """A file in the repository around this folder keeps its place. Any other goes to the top of the checkout."""
    top = os.getcwd()
    while not os.path.exists(os.path.join(top, ".git")):
        if top == (top := os.path.dirname(top)):
            return os.path.basename(path)
    return os.path.relpath(path, top) if os.path.commonpath([top, path]) == top else os.path.basename(path)


def show_listing(args: Args, listing: views.Listing) -> None:
    if args.json:
        return print_json(listing)
    states = {"new": "new", "changed": "changes", "same": "is known"}
    for each in listing["tasks"]:
        state = "done" if each["done"] else states[each["change"]]
        say(f"{each['task_ref']} (line {each['line']}, {state}): {each['title']}", DIM if each["done"] else None)
        details = [f"after {', '.join(each['after'])}"] if each["after"] else []
        details += [f"accept: {line}" for line in each["accept"]]
        details += [f"a body of {len(each['body'].splitlines())} line(s)"] if each["body"] else []
        for text in details:
            say(f"    {text}", DIM)
    for ignored in listing["ignored"]:
        say(f"Line {ignored['line']} is no task: {ignored['text'][:80]}\n    {ignored['why']}", DIM)
    return say("Nothing was added.")


def _check(args: Args, results: list[views.AcceptanceResult]) -> int:
    if args.json:
        print_json(results)
    for result in () if args.json else results:
        if not result["ok"]:
            say(result["log"], DIM)
        outcome = "passes" if result["ok"] else "fails"
        say(f"`{result['line']}` {outcome} on {result['commit'][:10]}.", GREEN if result["ok"] else RED)
    return 0 if all(result["ok"] for result in results) else 1


def _in_full(task: views.Task) -> str:
    order = [ref if ref in task["waitsFor"] else f"{ref} (done)" for ref in task["after"]]
    facts = [f"After: {', '.join(order)}"] if order else []
    facts += [f"Accept: {line}" for line in task["accept"]]
    facts += [f"With the file {path}, which no agent sees" for path in task["acceptFiles"]]
    return "\n\n".join(filter(None, [_heading(task, order=False), "\n".join(facts), task["url"], task["body"]]))


def _show_tasks(args: Args, tasks: list[views.Task]) -> None:
    if args.json:
        return print_json(tasks)
    rows = ((each["task_ref"], _state(each), each["origin"], each["title"] + _waiting(each)) for each in tasks)
    return table(("TASK", "STATE", "ORIGIN", "TITLE"), rows)


def _heading(task: views.Task, *, order: bool = True) -> str:
    return f"{task['task_ref']} ({_state(task)}): {task['title']}{_waiting(task) if order else ''}"


def _state(task: views.Task) -> str:
    if task["state"] == "open" and task["held"]:
        return "open, held"
    return "landed" if task["state"] == "open" and task["done"] else task["state"]


def _waiting(task: views.Task) -> str:
    return f" (after {', '.join(task['waitsFor'])})" if task["waitsFor"] else ""
