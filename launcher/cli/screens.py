"""Commands that take over the terminal. Each loads its drawing library only when it is run."""

from launcher.cli.command import THREAD, Args, UsageError, command, connect
from launcher.client import Client


def _connect_on_terminal(args: Args, instead: str) -> Client:
    from launcher.cli.terminal import on_a_terminal

    if args.json or not on_a_terminal():
        raise UsageError(f"This command needs a terminal. In a script, use `mosaic {instead}`.")
    return connect()


@command("attach", THREAD, example="mosaic attach fix")
def attach(args: Args) -> None:
    """Chat with a thread.

    Enter sends and Alt-Enter begins a new line. Ctrl-S sends the text into the turn under way.
    Ctrl-C interrupts the turn. Ctrl-D leaves, and the agent goes on. /answer TEXT answers its question.
    /compact, /clear and /stop work like the mosaic commands of the same names. /handoff is `clear --handoff`.
    """
    client = _connect_on_terminal(args, "send")
    from launcher.cli.chat import Chat

    Chat(client.config, client.thread(args.thread)).run()


@command("open", THREAD, example="mosaic open fix")
def open_harness(args: Args) -> int:
    """Use the harness's own terminal UI, in the sandbox and on the same memory.

    It waits for the turn that is under way. Messages queue until you leave.
    """
    client = _connect_on_terminal(args, "send")
    from launcher.cli.terminal import run_on_terminal

    return run_on_terminal(client, lambda listener, terminal: client.open(args.thread, terminal, listener))


@command("top", example="mosaic top")
def top(args: Args) -> None:
    """Watch and steer all threads."""
    client = _connect_on_terminal(args, "ls")
    from launcher.cli.top.app import Top

    if refusal := Top(client.config).run():
        raise refusal
