"""Commands on a thread's memory."""

from launcher.cli.command import THREAD, Args, command, connect
from launcher.cli.output import count_text, print_json, table


@command("sessions", THREAD, example="mosaic sessions fix")
def sessions(args: Args) -> None:
    """List a thread's sessions with their compaction counts."""
    found = connect().sessions(args.thread)
    if args.json:
        return print_json(found)
    return table(
        ("SESSION", "NAME", "STATE", "COMPACTIONS", "SINCE", "STORE"),
        (
            (
                *(s["id"], s["name"], "default" if s["default"] else "retired" if s["retired"] else "kept"),
                *(count_text(s["compactions"]), s["at"], s["store"]),
            )
            for s in found
        ),
    )
