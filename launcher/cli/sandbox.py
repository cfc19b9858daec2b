"""Commands that reach into a thread's sandbox."""

import sys
from contextlib import suppress

from launcher.cli.command import THREAD, Args, Argument, UsageError, command, connect
from launcher.cli.output import show


@command(
    "exec",
    THREAD,
    Argument("argv", metavar="CMD", nargs="+"),
    example="mosaic exec fix -- git log --oneline",
)
def execute(args: Args) -> int:
    """Run a command in a thread's sandbox.

    It gets this command's stdin, stdout and stderr, or on a terminal one of its own, and gives its exit status.
    With --json its output is collected and printed with the status. A stopped thread stays stopped.
    """
    from launcher.cli.pipes import run_piped
    from launcher.cli.terminal import on_a_terminal, run_on_terminal

    client = connect()
    if on_a_terminal() and not args.json:
        return run_on_terminal(
            client, lambda started, terminal: client.execute(args.thread, args.argv, started, terminal)
        )
    return run_piped(client, args.thread, args.argv, args.json)


@command("port", THREAD, Argument("ports", metavar="PORT[:LOCAL]"), example="mosaic port fix 3000")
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
