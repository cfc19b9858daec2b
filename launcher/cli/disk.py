"""Commands on what the data root holds."""

from __future__ import annotations

from launcher.cli.command import Args, Argument, command, connect, flag
from launcher.cli.output import note, print_json, say, show, table
from launcher.client.figures import size_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

_ONE_OR_ALL = Argument("thread", metavar="THREAD", nargs="?")
_REASONS = {"merged": "its commits are merged", "unreferenced": "its mirror has objects that nothing refers to"}


@command("du", _ONE_OR_ALL, example="mosaic du")
def du(args: Args) -> None:
    """Show what each thread holds on disk, and what can be freed.

    It writes nothing, so it works on a full disk. A folder given with --workspace or --store is not counted.
    """
    usage = connect().disk_usage(args.thread)
    if args.json:
        print_json(usage)
        return
    if threads := sorted(usage["threads"], key=lambda thread: -thread["total"]):
        table(("THREAD", "TOTAL", "WORKSPACE", "HOME", "MIRROR", "STORES", "FILES"), map(_row, threads))
        say("")
    if rest := usage["rest"]:
        database, snapshots, other = map(size_text, (rest["database"], rest["snapshots"], rest["other"]))
        if rest["sharedHistory"]:
            say(f"The git history that they share holds {size_text(rest['sharedHistory'])}.")
        say(f"The database and its reserve hold {database}, its snapshots {snapshots}, and other files {other}.")
        if (prepared := rest.get("prepared", 0)) >= 1 << 16:  # An older supervisor does not send it.
            say(f"The results of `prepare` hold {size_text(prepared)}. `mosaic gc --prepared` frees them.")
        for folder in rest["unowned"]:
            say(f"No thread owns {folder['path']} ({size_text(folder['bytes'])}). Look for work before you delete it.")
    say(f"{size_text(usage['total'])} in all, and {size_text(usage['free'])} free in {usage['dataRoot']}.")
    for each in usage["freeable"]:
        size, reason = size_text(each["bytes"]), _REASONS[each["kind"]]
        say(f"`{each['command']}` can free about {size} of {each['thread']}: {reason}.")
    if not usage["complete"]:
        note("Some folders could not be read, so the true sizes are larger.")


def _row(thread: views.ThreadDisk) -> list[str | None]:
    sizes = (thread["total"], thread["workspace"], thread["home"], thread["mirror"], thread["stores"], thread["files"])
    return [thread["name"], *(None if size is None else size_text(size) for size in sizes)]


@command(
    "gc",
    _ONE_OR_ALL,
    flag("--prepared", "free the kept results of the projects' `prepare` instead, so that it runs anew"),
    example="mosaic gc fix",
)
def gc(args: Args) -> int:
    """Free the git objects that a thread, or any thread, no longer needs.

    No commit, file or checkpoint is lost. Mosaic also does this by itself as a mirror grows.
    """
    done = connect().gc(args.thread, prepared=args.prepared)
    show(args.json, done, f"Freed {size_text(done['freed'])}.")
    for thread, problem in done["failed"].items():
        advice = "If the disk is full, make some room first: `mosaic du` shows what holds it."
        note(f"{thread}: {problem.rstrip('.')}. {advice}")
    return 1 if done["failed"] else 0
