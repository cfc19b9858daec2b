"""Commands that start, change, list and remove threads, and that attach to them or reach into their sandboxes."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from adapters import registry
from launcher.cli.command import THREAD, Args, Argument, UsageError, absolute, command, connect, flag
from launcher.cli.commands.messages import FILE, NO_WAIT, deliver, read_files, read_text
from launcher.cli.commands.projects import in_project
from launcher.cli.output import inert, notes, print_json, show, table
from launcher.cli.terminal.spinner import Spinner
from launcher.client import Client
from launcher.client.display.figures import budget_text, cost_text, count_text, tokens_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

SOME_THREAD = Argument("thread", metavar="THREAD", nargs="?")


def dollars(text: str) -> float:
    if not 0 <= (amount := float(text.removeprefix("$"))) <= 1e9:
        raise ValueError(text)
    return amount


def show_thread(args: Args, thread: views.Thread) -> None:
    why = f": {thread['why']}" if thread["why"] else "."
    show(args.json, thread, f"{thread['name']} is {thread['state']}{why}")


MODEL = Argument("--model", metavar="M", help="PROVIDER/ID")
EFFORT = Argument("--effort", metavar="E", help="how hard the model thinks: low, medium, high, or another level")
NEW_THREAD = (
    Argument("--harness", metavar="H", help=f"{', '.join(registry.MODULES)}, or one from the config"),
    MODEL,
    EFFORT,
    Argument("--role", metavar="R", help="coder (the default), pm, tester, or one from the config"),
    Argument("--project", metavar="P", help="by default the project that its repository belongs to, else `default`"),
    Argument("--from", metavar="REF|THREAD", help="begin the clone at a ref, or at another thread's commits"),
    Argument("--budget", metavar="USD", type=dollars, help="for it and the threads that it launches"),
)
FIRST_MESSAGE = Argument("-m", "--message", metavar="TEXT", verbatim=True, help="a first message, or - for stdin")


@command(
    "start",
    THREAD,
    *NEW_THREAD,
    Argument("--task", metavar="REF", help="the task that it works on, which landing its work closes"),
    Argument("--repo", metavar="SRC", help="work on a private clone of this path or URL"),
    Argument("--workspace", metavar="DIR", type=absolute, help="work in this folder itself"),
    Argument("--store", metavar="DIR", type=absolute, help="take its first memory from this session's folder"),
    Argument("--allow-host", metavar="HOST", action="append", help="let it reach this host; may be repeated"),
    FIRST_MESSAGE,
    FILE,
    NO_WAIT,
    example='cd ~/code/app && mosaic start fix -m "Fix the failing test"',
    prints="a Thread, or with a message what `send` prints",
)
def start(args: Args) -> int:
    """Create a thread and start its agent.

    With neither --repo nor --workspace, it clones the git repository around the current folder.
    Outside a repository, its workspace is private and empty.
    """
    if args.workspace and (args.repo, getattr(args, "from")) != (None, None):
        raise UsageError("--workspace uses a folder as it is, so it goes with neither --repo nor --from.")
    if args.file and args.message is None:
        raise UsageError("--file goes with a message. Add -m TEXT.")
    text = None if args.message is None else read_text(args.message)
    files = read_files(args.file)
    options = {
        name: getattr(args, name)
        for name in ("harness", "model", "effort", "role", "project", "task", "workspace", "store", "from", "budget")
    }
    client = connect()
    with Spinner(f"Starting {inert(args.thread[:64])}") as spinner:
        thread = client.start(
            args.thread, listener=spinner, repo=args.repo, allowHosts=args.allow_host, cwd=os.getcwd(), **options
        )
    if text is not None:
        return deliver(client, args, text, files)
    show_thread(args, thread)
    return 0


@command("stop", THREAD, example="mosaic stop fix", prints="a Thread")
def stop(args: Args) -> None:
    """End a thread's sandbox, and drop its queued requests. Its memory and its workspace stay."""
    show_thread(args, connect().stop(args.thread))


@command(
    "resume",
    SOME_THREAD,
    flag("--interrupted", "go on with a turn that a reboot or a shutdown cut off, in THREAD or in all threads"),
    flag("--failed", "go on with a last turn that failed for any reason, in THREAD or in all threads"),
    example="mosaic resume fix",
    prints="a Thread, or with an option a list of them",
)
def resume(args: Args) -> None:
    """Start a thread's agent again, or have it go on with a turn that did not finish.

    A thread that waits for its provider tries it again now.
    """
    if args.interrupted and args.failed:
        raise UsageError("Give --interrupted or --failed, not both.")
    if not (args.interrupted or args.failed):
        if args.thread is None:
            raise UsageError("Give a thread, --interrupted or --failed.")
        return show_thread(args, connect().resume(args.thread))
    client = connect()
    threads = (client.resume_failed if args.failed else client.resume_interrupted)(listener=notes, thread=args.thread)
    names = ", ".join(thread["name"] for thread in threads)
    none = "No thread was told to go on." if args.failed else "No turn was cut off."
    return show(args.json, threads, f"Told {names} to go on." if names else none)


@command("interrupt", THREAD, example="mosaic interrupt fix", prints="a Thread")
def interrupt(args: Args) -> None:
    """Abort the turn that is under way."""
    show_thread(args, connect().interrupt(args.thread))


@command(
    "budget", THREAD, Argument("usd", metavar="USD", type=dollars), example="mosaic budget pm 50", prints="a Thread"
)
def budget(args: Args) -> None:
    """Set what a thread and those that it launches may spend in all.

    USD is the new total. Each turn that the old budget has ended goes on.
    """
    thread = connect().set_budget(args.thread, args.usd, notes)
    show(args.json, thread, f"{args.thread} has spent {budget_text(thread)}.")


@command(
    "set",
    THREAD,
    MODEL,
    EFFORT,
    example="mosaic set fix --model anthropic/claude-opus-5 --effort high",
    prints="a Thread",
)
def set_model(args: Args) -> None:
    """Change a thread's model or effort, from its next message on. Its memory stays.

    A turn that is under way finishes first. Then the sandbox is started afresh, which ends whatever runs in it.
    """
    if args.model is None and args.effort is None:
        raise UsageError("Give --model, --effort or both.")
    thread = connect().set_model(args.thread, args.model, effort=args.effort, listener=notes)
    choice = " with ".join(filter(None, (thread["model"], thread["effort"] and f"effort {thread['effort']}")))
    show(args.json, thread, f"{args.thread} uses {choice} from its next message on.")


def _remark(thread: views.Thread) -> str:
    if thread["why"]:
        return thread["why"].partition("\n")[0]
    remarks = [f"{thread['unread']} unread" if thread["unread"] else "", "needs you" if thread["needs"] else ""]
    return ", ".join(filter(None, remarks))


@command(
    "ls",
    Argument("--project", metavar="P", help="only this project's"),
    example="mosaic ls --json",
    prints="a list of Thread",
)
def ls(args: Args) -> None:
    """List the threads, oldest first."""
    threads = connect().threads(args.project)
    if args.json:
        return print_json(threads)
    return table(
        ("THREAD", "STATE", "ROLE", "OWNER", "PROJECT", "HARNESS", "TOKENS", "COST", "COMPACTIONS", "NOTE"),
        (
            (
                *(t["name"], t["state"], t["role"], t["owner"], t["project"], t["harness"]),
                *(tokens_text(t["usage"]), cost_text(t["usage"]), count_text(t["compactions"])),
                _remark(t),
            )
            for t in threads
        ),
    )


@command("turns", THREAD, example="mosaic turns fix", prints="a list of Turn")
def turns(args: Args) -> None:
    """List a thread's turns, oldest first, with how each ended and what it cost."""
    found = list(connect().turns(args.thread))
    if args.json:
        return print_json(found)
    return table(
        ("TURN", "MESSAGE", "BEGAN", "ENDED", "OUTCOME", "TOKENS", "COST"),
        (
            (
                *(t["turn"], t["message"] or t["kind"], t["began"], t["ended"], t["outcome"]),
                *(tokens_text(t["usage"]), cost_text(t["usage"])),
            )
            for t in found
        ),
    )


@command("events", THREAD, example="mosaic events fix", prints="a list of Event")
def events(args: Args) -> None:
    """Show what Mosaic did with a thread, and what its agent asked of Mosaic, oldest first."""
    found = list(connect().events(args.thread))
    if args.json:
        return print_json(found)
    return table(
        ("ID", "AT", "RUN", "KIND", "DETAILS"),
        ((event["id"], event["at"], event["run"], event["kind"], _details(event)) for event in found),
    )


def _details(event: views.Event) -> str:
    own = ((key, value) for key, value in event.items() if key not in ("id", "at", "run", "kind"))
    return " ".join(f"{key}={value}" for key, value in own if value is not None)


@command(
    "rm",
    SOME_THREAD,
    flag("--force", "even if it is running or holds work"),
    flag("--purge", "also delete its conversation, even if the thread was removed earlier"),
    flag("--merged", "all of the project that are not working and whose work is on the branch now"),
    Argument("--project", metavar="P", help="for --merged; by default this repository's, and outside any, all"),
    example="mosaic rm fix",
    prints="`removed`, a list of names",
)
def rm(args: Args) -> None:
    """Delete a stopped thread, with its memory and its private workspace.

    Refuses while it holds work that was not pulled. Never deletes a --workspace or a --store.
    Its messages stay in the database unless you add --purge. What it has spent is always kept.
    """
    if (args.thread is None) != args.merged or (args.merged and (args.force or args.purge)):
        raise UsageError("Give a thread, or --merged alone.")
    if args.project and not args.merged:
        raise UsageError("--project goes with --merged.")
    if args.merged:
        removed = in_project(args).remove_merged(args.project, listener=notes)
    else:
        connect().remove(args.thread, force=args.force, purge=args.purge, listener=notes)
        removed = [args.thread]
    nothing = "nothing. --merged takes only threads whose work has landed, and `mosaic rm THREAD` takes any other"
    show(args.json, {"removed": removed}, f"Removed {', '.join(removed) or nothing}.")


@command(
    "exec",
    THREAD,
    Argument("argv", metavar="CMD", nargs="+"),
    example="mosaic exec fix -- git log --oneline",
    prints="an ExitStatus, with `stdout` and `stderr`",
)
def execute(args: Args) -> int:
    """Run a command in a thread's sandbox.

    It gets this command's stdin, stdout and stderr, or on a terminal one of its own, and gives its exit status.
    With --json its output is collected and printed with the status. A stopped thread stays stopped.
    """
    from launcher.cli.terminal.pipes import run_piped
    from launcher.cli.terminal.relay import on_a_terminal, run_on_terminal

    client = connect()
    if on_a_terminal() and not args.json:
        return run_on_terminal(
            client, lambda started, terminal: client.execute(args.thread, args.argv, started, terminal)
        )
    return run_piped(client, args.thread, args.argv, args.json)


@command(
    "port",
    THREAD,
    Argument("ports", metavar="PORT[:LOCAL]"),
    example="mosaic port fix 3000",
    prints="the `port`, as soon as it listens",
)
def port(args: Args) -> None:
    """Serve a port of the sandbox on this machine's loopback, until Ctrl-C.

    The thread stays awake meanwhile. LOCAL is the same number unless given, and 0 picks a free one.
    """
    inner, colon, outer = args.ports.partition(":")
    if not inner.isdecimal() or (colon and not outer.isdecimal()):
        raise UsageError(f"{args.ports!r} is not PORT or PORT:LOCAL.")

    def listening(_: str, params: dict[str, int]) -> None:
        show(
            args.json, params, f"Port {inner} of {args.thread} is at http://127.0.0.1:{params['port']}. Ctrl-C ends it."
        )
        sys.stdout.flush()

    with suppress(KeyboardInterrupt):
        connect().serve_port(args.thread, int(inner), int(outer) if colon else None, listening)


def _connect_on_terminal(args: Args, instead: str) -> Client:
    from launcher.cli.terminal.relay import on_a_terminal

    if args.json or not on_a_terminal():
        raise UsageError(f"This command needs a terminal. In a script, use `mosaic {instead}`.")
    return connect()


@command("attach", THREAD, example="mosaic attach fix", prints=None)
def attach(args: Args) -> None:
    """Chat with a thread.

    Enter sends and Alt-Enter begins a new line. Ctrl-S sends the text into the turn under way.
    Ctrl-C interrupts the turn. Ctrl-D leaves, and the agent goes on. /answer TEXT answers its question.
    /compact, /clear and /stop work like the mosaic commands of the same names. /handoff is `clear --handoff`.
    """
    client = _connect_on_terminal(args, "send")
    from launcher.cli.terminal.chat import Chat

    Chat(client.config, client.thread(args.thread)).run()


@command("open", THREAD, example="mosaic open fix", prints=None)
def open_harness(args: Args) -> int:
    """Use the harness's own terminal UI, in the sandbox and on the same memory.

    It waits for the turn that is under way. Messages queue until you leave.
    """
    client = _connect_on_terminal(args, "send")
    from launcher.cli.terminal.relay import run_on_terminal

    return run_on_terminal(client, lambda listener, terminal: client.open(args.thread, terminal, listener))


@command("top", example="mosaic top", prints=None)
def top(args: Args) -> None:
    """Watch and steer all threads."""
    client = _connect_on_terminal(args, "ls")
    from launcher.cli.terminal.top.app import Top

    if refusal := Top(client.config).run():
        raise refusal
