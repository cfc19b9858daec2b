"""`mosaic web` and `mosaic mcp`. Each server is imported only when it is run, so that it slows no other command."""

import argparse
import os
import sys

from launcher.cli.command import Args, Argument, command, connect, flag
from launcher.cli.commands.fleet import ADDRESS, require_extra
from launcher.cli.commands.projects import PROJECT
from launcher.cli.output import note, show

USUAL_PORT = 7470


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 65536):
        raise argparse.ArgumentTypeError("a port is a number from 0 to 65535")
    return int(text)


def _origin(text: str) -> str:
    """As a browser writes it: in lower case, and without the scheme's usual port."""
    import re

    if not (match := re.fullmatch(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(:[0-9]+)?/?", text.lower())):
        raise argparse.ArgumentTypeError("it has to be a scheme and a host with no path, as in https://mosaic.example")
    scheme, host, port = match.groups("")
    return f"{scheme}://{host}{'' if (scheme, port) in (('http', ':80'), ('https', ':443')) else port}"


@command(
    "web",
    Argument(
        "--port", metavar="N", type=_port, default=USUAL_PORT, help=f"by default {USUAL_PORT}. 0 picks a free one"
    ),
    flag("--open", "open it in your browser"),
    flag("--read-only", "show everything, and change nothing"),
    Argument("--origin", metavar="URL", type=_origin, action="append", default=[], help="its name behind a proxy"),
    example="mosaic web --open",
    prints="the `url`, as soon as it listens",
)
def web(args: Args) -> None:
    """Serve the web console on the loopback, until Ctrl-C.

    Whoever has the address that it prints can run agents as you.
    """
    import threading
    import webbrowser

    from launcher.web.access import AccessCheck
    from launcher.web.instance import Instance
    from launcher.web.server import serve_console

    def open_browser(address: str) -> None:
        if not webbrowser.open(address):
            note("No browser was found. Open the address yourself.")

    def listening(access: AccessCheck) -> None:
        url = access.address(access.origins[0])
        show(args.json, {"url": url}, url)
        sys.stdout.flush()
        for origin in args.origin:
            note(f"Through your proxy: {access.address(origin)}")
        if args.open:
            threading.Thread(target=open_browser, args=[access.single_use_address()], daemon=True).start()

    with connect() as client:
        instance = Instance(client.config, args.read_only)
    serve_console(instance, args.port, args.origin, listening)


@command(
    "mcp",
    flag("--reader", "offer only the tools that change nothing"),
    flag("--fleet", "offer a fleet's tools in place of this machine's"),
    ADDRESS,
    PROJECT,
    example="mosaic mcp --reader",
    prints=None,
)
def mcp(args: Args) -> None:
    """Offer the PM's tools over MCP on stdio, so that your own agent can be the PM.

    Add `mosaic mcp` to your agent as an MCP server.
    You own the threads that it launches. Each clones the repository that holds the current folder.
    """
    from launcher.cli.mcp_server import serve_fleet, serve_instance

    if args.fleet:
        require_extra()
        serve_fleet(args.address, args.reader)
    else:
        serve_instance(args.project, os.getcwd(), args.reader)
