"""Commands that review and take an agent's work."""

from __future__ import annotations

import os
import sys

from launcher.cli.command import THREAD, Args, Argument, UsageError, command, connect, flag
from launcher.cli.output import BOLD, CYAN, GREEN, RED, note, notes, print_json, show, write
from launcher.contract.phrases import some_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views

STAT = flag("--stat", "only the files and how much each changed")
FALSE_ALARM = Argument("--false-alarm", metavar="COMMIT", help="push this commit although it seems to hold a secret")


def _show_patch(heading: str, patch: str) -> None:
    write(heading, style=BOLD)
    if not sys.stdout.isatty():  # In a pipe the patch is not escaped, so that `git apply` can read it.
        sys.stdout.buffer.write(patch.encode())
        return
    for line in patch.removesuffix("\n").split("\n") if patch else ():
        write(line + "\n", style={"+": GREEN, "-": RED, "@": CYAN, "d": BOLD}.get(line[:1]))


@command(
    "diff",
    THREAD,
    STAT,
    Argument("--turn", metavar="N", type=int, help="only what turn N changed"),
    flag("--landed", "what it has put on the branch instead"),
    example="mosaic diff fix --stat",
    prints="a Diff",
)
def diff(args: Args) -> None:
    """Show what would land, then the uncommitted work."""
    if args.landed:
        if args.turn is not None:
            raise UsageError("Give --turn or --landed, not both.")
        return show_diff(args, connect().landed_diff(args.thread, stat=args.stat, every=True))
    found = connect().diff(args.thread, stat=args.stat, turn=args.turn)
    if args.turn is not None and not (args.json or found["commits"] or found["diff"]):
        return note(f"Turn {args.turn} of {args.thread} changed no file.")
    return show_diff(args, found)


def show_diff(args: Args, found: views.Diff) -> None:
    if args.json:
        return print_json(found)
    _show_patch("".join(f"# {commit}\n" for commit in found["commits"]), found["diff"])
    if found["uncommitted"]:
        _show_patch("# Uncommitted work, which does not land:\n", found["uncommittedDiff"])
    elif not (found["commits"] or found["diff"] or found["elsewhere"]):
        note(f"{args.thread} has no changes to land.")
    if found["problem"]:
        note(f"This cannot land as it is. {found['problem']}")
    if found["leftOut"]:
        note(f"Left out, because they are not the thread's own commits: {some_of(found['leftOut'], 20)}")
    if found["elsewhere"]:
        note(f"This is not shown, and does not land: {'; '.join(found['elsewhere'])}.")
    if found["cut"]:
        note("The diff is cut at 32 MiB. --stat lists every file.")
    return None


@command("pull", THREAD, example="mosaic pull fix && git merge mosaic/fix", prints="a Pulled")
def pull(args: Args) -> None:
    """Fetch a thread's commits to the branch mosaic/THREAD of its source.

    Nothing else in the source changes. For a thread cloned from a URL, run it inside a clone of your own.
    """
    pulled = connect().pull(args.thread, cwd=os.getcwd())
    tip, place = pulled["tip"], f"{pulled['branch']} in {pulled['repo']}"
    news = f"{place} is {'already' if tip == pulled['before'] else 'now'} at {tip[:10]}." if tip else "No commit yet."
    show(args.json, pulled, news)
    for warning in pulled["warnings"]:
        note(warning)
    if pulled["elsewhere"]:
        note(f"This stays behind: {'; '.join(pulled['elsewhere'])}.")
    if files := pulled["uncommitted"]:
        note(f"Uncommitted files stay behind: {some_of(files, 20)}")


@command("sync", THREAD, example="mosaic sync fix", prints="a Synced")
def sync(args: Args) -> None:
    """Bring the source's branches into a thread's clone as origin/*, and the other threads as threads/*.

    The thread's own branch and files do not change, so tell the agent to rebase.
    """
    synced = connect().sync(args.thread)
    show(args.json, synced, "\n".join(f"{commit[:10]} {name}" for name, commit in synced["refs"].items()))
    if synced["skipped"]:
        note(f"These threads' clones could not be read: {', '.join(synced['skipped'])}")


@command("pr", THREAD, FALSE_ALARM, example="mosaic pr fix", prints="a PullRequest")
def pr(args: Args) -> None:
    """Push a thread's commits, and open or update their pull request.

    It goes to the project's forge, GitHub or Gitea, with the task, the agent's summary, the check and the evidence.
    Mosaic then follows it: red CI, reviews and conflicts go to the thread, and the merge finishes its task.
    """
    made = connect().pull_request(args.thread, false_alarm=args.false_alarm, listener=notes)
    done = "Opened" if made["created"] else "Updated"
    show(args.json, made, f"{done} pull request #{made['number']} into {made['base']}: {made['url']}")
    for warning in made["warnings"]:
        note(warning)
    if made["checked"] is None:
        note("Nothing was checked, because the project has no check.")
    elif not made["checked"]:
        note(f"The check failed, and the pull request says so. `mosaic check {args.thread}` shows its log.")
    if left := [*made["elsewhere"], *made["uncommitted"]]:
        note(f"This work was not pushed: {some_of(left, 20)}")
