"""Commands for what waits for a person."""

from launcher.cli.command import THREAD, Args, Argument, command, connect, flag
from launcher.cli.messages import read_text
from launcher.cli.output import BOLD, note, notes, print_json, say, show
from launcher.client.figures import whose

HOST = Argument("host", metavar="HOST")
TEAM = flag("--team", "for the thread's PM and all that the PM launches")


@command("needs", Argument("--project", metavar="P", help="only this project's"), example="mosaic needs")
def needs(args: Args) -> None:
    """List all that waits for you, oldest first, each with the command that settles it.

    That is questions, denied hosts and tools, spent budgets, failed threads, PMs that have stalled or go in circles,
    work that was cut off too often, changes that wait for approval or cannot land, tasks whose work was reverted, a
    disk that is running out, and issues whose authors the tracker's token cannot vouch for.
    """
    found = connect().needs(args.project)
    if args.json:
        return print_json(found)
    for need in found:
        # Indented, so that no line of an agent's can pass for a heading or a command.
        say(f"{need['at']}  {whose(need)} {need['text']}".replace("\n", "\n    | "))
        say(f"    {need['command']}", BOLD)
    return None if found else note("Nothing waits for you.")


@command(
    "answer",
    THREAD,
    Argument("text", metavar="TEXT", verbatim=True, help="the answer, or - to read it from stdin"),
    Argument("--question", metavar="ID", type=int, help="which one, if the thread has several"),
    example='mosaic answer fix "Keep the old name"',
)
def answer(args: Args) -> None:
    """Answer an agent's question, so that it goes on.

    Its final words are the result of the request that it was working on.
    """
    text = read_text(args.text)
    thread = connect().answer(args.thread, text, question=args.question)
    at_rest = thread["state"] in ("stopped", "failed")
    then = f"gets the answer after `mosaic resume {args.thread}`" if at_rest else "goes on with the answer"
    show(args.json, thread, f"{args.thread} {then}.")


@command(
    "allow",
    THREAD,
    HOST,
    flag("--continue", "also tell the agent to try again"),
    TEAM,
    example="mosaic allow fix @python --continue",
)
def allow(args: Args) -> None:
    """Let a thread reach a host, at once.

    HOST is a name, *.suffix, host:port, or one of @python, @npm, @rust, @go and @github.
    """
    thread = connect().allow(args.thread, args.host, team=args.team, go_on=getattr(args, "continue"), listener=notes)
    show(args.json, thread, f"{_whom(args)} may reach {args.host}.")


@command("deny", THREAD, HOST, TEAM, example="mosaic deny fix telemetry.example.com")
def deny(args: Args) -> None:
    """Take a host back from a thread, or take a host or a provider's tool that it was denied off `needs`.

    Connections to the host that are open are cut.
    """
    show(args.json, connect().deny(args.thread, args.host, team=args.team), f"{_whom(args)} may not reach {args.host}.")


def _whom(args: Args) -> str:
    return f"The team of {args.thread}" if args.team else str(args.thread)
