"""`mosaic mcp`. The server is imported only when it is run, so that it slows no other command."""

import os

from launcher.cli.command import Args, command, flag
from launcher.cli.fleet import ADDRESS, require_extra
from launcher.cli.projects import PROJECT


@command(
    "mcp",
    flag("--reader", "offer only the tools that change nothing"),
    flag("--fleet", "offer a fleet's tools in place of this instance's"),
    ADDRESS,
    PROJECT,
    example="mosaic mcp --reader",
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
