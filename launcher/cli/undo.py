"""Commands that go back to a checkpoint."""

from __future__ import annotations

from launcher.cli.command import THREAD, Args, Argument, command, connect
from launcher.cli.output import note, notes, show

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


def undone_text(thread: str, undone: views.Undone) -> str:
    point = f"after turn {undone['turn']}" if undone["turn"] else "before its first turn"
    return f"{thread} is back at the point {point}. To return, run `mosaic undo {thread} --saved {undone['saved']}`."


@command(
    "undo",
    THREAD,
    Argument("--to", metavar="N", type=int, help="go to the end of turn N; 0 is before the first"),
    Argument("--before", metavar="N", type=int, help="go to the start of turn N"),
    Argument("--saved", metavar="NUMBER", type=int, help="return to the state that an earlier undo saved"),
    example="mosaic undo fix --to 3",
)
def undo(args: Args) -> None:
    """Put a thread's files, commits and memory back to before its last turn.

    The present is saved first. Ignored files stay as they are. A turn under way is ended, and is the one undone.
    """
    undone = connect().undo(args.thread, to=args.to, saved=args.saved, before=args.before)
    show(args.json, undone, undone_text(args.thread, undone))
    for warning in undone["warnings"]:
        note(warning)


@command(
    "fork",
    THREAD,
    Argument("name", metavar="NEW"),
    Argument("--at", metavar="N", type=int, help="start from the end of turn N"),
    Argument("--model", metavar="PROVIDER/ID", help="the new thread's model"),
    example="mosaic fork fix other-way --at 2",
)
def fork(args: Args) -> None:
    """Start a second thread with a thread's files and memory."""
    thread = connect().fork(args.thread, args.name, at=args.at, model=args.model, listener=notes)
    show(args.json, thread, f"Forked {args.thread}. Go on with `mosaic send {args.name}`.")
