"""Commands on a thread's memory, and those that go back to a checkpoint."""

from __future__ import annotations

import sys
import time

from launcher.cli.command import THREAD, Args, Argument, UsageError, absolute, command, connect, flag
from launcher.cli.output import note, notes, print_json, show, table
from launcher.client.display.figures import cost_text, count_text, tokens_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


@command(
    "sessions",
    THREAD,
    Argument("--new", metavar="NAME", help="add an empty session"),
    Argument("--use", metavar="SESSION", help="make this session the default; give its id or name"),
    example="mosaic sessions fix",
    prints="a list of Session",
)
def sessions(args: Args) -> None:
    """List a thread's sessions with their compaction counts."""
    if args.new is not None and args.use is not None:
        raise UsageError("Give --new or --use, not both.")
    client = connect()
    if args.new is not None:
        found = client.new_session(args.thread, args.new)
    elif args.use is not None:
        found = client.use_session(args.thread, args.use)
    else:
        found = client.sessions(args.thread)
    show_sessions(args, found)


def show_sessions(args: Args, found: list[views.Session]) -> None:
    if args.json:
        return print_json(found)
    return table(
        ("SESSION", "NAME", "STATE", "COMPACTIONS", "TOKENS", "COST", "SINCE", "STORE"),
        (
            (
                *(s["id"], s["name"], "default" if s["default"] else "retired" if s["retired"] else "kept"),
                *(count_text(s["compactions"]), tokens_text(s["usage"]), cost_text(s["usage"]), s["at"], s["store"]),
            )
            for s in found
        ),
    )


@command("compact", THREAD, example="mosaic compact fix", prints="a Thread")
def compact(args: Args) -> None:
    """Have the harness compact its memory, once its turn is over."""
    thread = connect().compact(args.thread)
    show(args.json, thread, f"Compacted. The count of {args.thread} is {count_text(thread['compactions'])}.")


@command(
    "clear",
    THREAD,
    flag("--handoff", "first have the agent write a note for its successor"),
    example="mosaic clear fix --handoff",
    prints="a Session",
)
def clear(args: Args) -> None:
    """Retire a thread's session and give it an empty one. The workspace stays."""
    client = connect()
    session = client.hand_off(args.thread) if args.handoff else client.clear(args.thread)
    show(args.json, session, f"Retired the session {session['predecessor']}. Its successor is {session['id']}.")


@command(
    "scan", Argument("path", metavar="PATH", type=absolute), example="mosaic scan ~/transcripts", prints="a Compactions"
)
def scan(args: Args) -> None:
    """Count the compactions in a transcript, a folder of them, or a session's folder.

    Writes nothing and needs no supervisor.
    """
    from pathlib import Path

    from launcher.compactions.scan import scan

    due = time.monotonic() + 0.5

    def progress(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() > due and sys.stderr.isatty():
            due = time.monotonic() + 0.1
            print(f"\rScanning: {done >> 20} of {total >> 20} MiB", end="", file=sys.stderr, flush=True)

    try:
        count = scan(Path(args.path), progress)
    finally:
        if sys.stderr.isatty():
            print("\r" + " " * 40, end="\r", file=sys.stderr, flush=True)
    show(args.json, count, count_text(count))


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
    prints="an Undone",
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
    prints="a Thread",
)
def fork(args: Args) -> None:
    """Start a second thread with a thread's files and memory."""
    thread = connect().fork(args.thread, args.name, at=args.at, model=args.model, listener=notes)
    show(args.json, thread, f"Forked {args.thread}. Go on with `mosaic send {args.name}`.")
