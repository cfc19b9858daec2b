"""Commands that put an agent's commits on your branch."""

from __future__ import annotations

from launcher.cli.command import THREAD, Args, Argument, UsageError, command, connect, flag
from launcher.cli.commands.messages import read_text
from launcher.cli.commands.projects import PROJECT, in_project
from launcher.cli.output import GREEN, RED, note, notes, print_json, say, show, table
from launcher.client import Client, Refusal
from launcher.contract.refusal import Unavailable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from launcher.client import views

_IN_WORDS = {
    "queued": "is queued for {branch}",
    "checking": "is being merged onto {branch} and checked",
    "moving": "is landing on {branch}",
    "blocked": "cannot land on {branch} yet",
    "returned": "went back to its author",
    "in-review": "is in review",
    "needs-approval": "waits for `mosaic approve {thread}` or `mosaic reject {thread} TEXT`",
    "proposed": "is in a pull request into {branch}",
    "landed": "has landed on {branch}",
    "failed": "did not land on {branch}",
    "withdrawn": "did not land on {branch}",
}


def landing_text(landing: views.Landing) -> str:
    subject = f"The revert of {', '.join(landing['reverts'])}" if landing["reverts"] else landing["thread"]
    text = f"{subject} {_IN_WORDS[landing['state']].format_map(landing)}"
    if landing["state"] == "proposed" and (found := landing["pullRequest"]):
        return f"{text}, which {found['why']}: {found['url']}"
    if landing["state"] != "landed":
        return f"{text}: {landing['why']}" if landing["why"] else f"{text}."
    check = "The check passed" if landing["checked"] else "No check was run"
    if others := landing["checkedWith"]:
        check += f" on a batch of {len(others) + 1}"
    if landing["verdict"]:
        check += f", and its evidence says {landing['verdict']}"
    lines = [f"{text}, and was reverted." if landing["reverted"] else f"{text}. {check}.", *_listed(landing["commits"])]
    if landing["leftOut"]:
        lines += ["These commits under its work are not its own, and were left out:", *_listed(landing["leftOut"])]
    return "\n".join(lines)


def _listed(commits: list[views.Commit]) -> list[str]:
    return [f"  {each['id'][:10]} {each['subject']}" for each in commits]


@command(
    "land",
    Argument("threads", metavar="THREAD", nargs="*"),
    flag("--no-wait", "only queue them"),
    flag("--again", "even if another thread's work on the same task has landed"),
    flag("--withdraw", "take them out of the queue instead, or out of `needs` if they have failed"),
    example="mosaic land fix docs",
    prints="a list of Landing, each with `ok`. A thread that was refused has `thread`, `ok` and `error`",
)
def land(args: Args) -> int:
    """Merge threads' commits onto the branch, each only if the check passes on the result.

    A conflict or a red check goes back to the thread, and is tried again after its turn. Ctrl-C leaves them queued.
    Where work lands by pull request, this returns once that is open.
    """
    if not (names := list(dict.fromkeys(args.threads))):
        raise UsageError("Name a thread. See `mosaic land --help`.")
    client = connect()
    queued = [_withdraw(client, name) for name in names] if args.withdraw else _queue_all(client, names, args.again)
    if len(names) == 1 and isinstance(queued[0], Refusal):
        raise queued[0]
    results = [_report(client, name, each, args) for name, each in zip(names, queued, strict=True)]
    if args.json:
        print_json(results)
    return 0 if all(result["ok"] for result in results) else 1


def _queue_all(client: Client, names: list[str], again: bool) -> list[views.Landing | Refusal]:
    def outcome(queued: views.Queued) -> views.Landing | Refusal:
        if error := queued["error"]:
            return Refusal.of(error["code"], error["message"])
        assert queued["landing"]
        return queued["landing"]

    return [outcome(queued) for queued in client.land_all(names, notes, again=again)]


def _withdraw(client: Client, name: str) -> views.Landing | Refusal:
    try:
        return client.withdraw(name)
    except Unavailable:
        raise
    except Refusal as refusal:
        return refusal


def _report(client: Client, name: str, queued: views.Landing | Refusal, args: Args) -> dict[str, Any]:
    if isinstance(queued, Refusal):
        if not args.json:
            say(f"{name} was refused: {queued.message} ({queued.code})", RED)
        return {"thread": name, "ok": False, "error": {"code": queued.code, "message": queued.message}}
    landing = queued if args.no_wait else client.wait_for_landing(queued["id"], _progress)
    ok = args.withdraw or landing["state"] not in ("failed", "withdrawn")
    if not args.json:
        say(landing_text(landing), GREEN if ok else RED)
        if landing["alarm"] and not args.withdraw:
            note(f"If that is a false alarm, run `mosaic approve {name} --commit {landing['commit'][:10]}`.")
    return {**landing, "ok": ok}


def _progress(method: str, params: Any) -> None:
    if method != "landing":
        notes(method, params)
    elif params["state"] != "moving" or params["why"]:
        note(landing_text(params).partition("\n")[0])
        if params["state"] == "needs-approval":
            note("To do that in this terminal, press Ctrl-C first. The change stays queued.")


@command(
    "revert",
    Argument("thread", metavar="THREAD", nargs="?", help="it may have been removed since"),
    Argument("--task", metavar="REF", help="all that has landed for this task"),
    PROJECT,
    flag("--no-wait", "only queue it"),
    example="mosaic revert --task T-1",
    prints="a Landing, with `ok`",
)
def revert(args: Args) -> int:
    """Take landed work off the branch again, if the check passes without it.

    Its task is open again, and agents leave it until `mosaic task release REF`. Ctrl-C leaves the revert queued.
    """
    if (args.thread is None) == (args.task is None):
        raise UsageError("Name a thread, or a task with --task. See `mosaic revert --help`.")
    client = in_project(args)
    landing = client.revert(args.thread, task=args.task, listener=notes)
    if not args.no_wait:
        landing = client.wait_for_landing(landing["id"], _progress)
    ok = landing["state"] not in ("failed", "withdrawn")
    if args.json:
        print_json({**landing, "ok": ok})
    else:
        say(landing_text(landing), GREEN if ok else RED)
        if landing["state"] == "landed":
            for need in (need for need in client.needs(landing["project"]) if need["kind"] == "reverted"):
                note(f"{need['task']} is open again. Agents leave it until you run `{need['command']}`.")
    return 0 if ok else 1


@command(
    "queue",
    Argument("--project", metavar="P", help="only this project's"),
    example="mosaic queue",
    prints="a list of Landing",
)
def queue(args: Args) -> None:
    """Show what is on its way to a branch, oldest first, and what has failed to land."""
    found = connect().queue(args.project)
    if args.json:
        return print_json(found)
    if not found:
        return note("The landing queue is empty. `mosaic land THREAD` adds to it.")
    columns = ("thread", "task", "branch", "state", "attempts")
    rows = ([*map(each.get, columns), each["commit"][:10], _why(each)] for each in found)
    return table(("THREAD", "TASK", "BRANCH", "STATE", "TRY", "COMMIT", "WHY"), rows)


def _why(landing: views.Landing) -> str:
    link = landing["pullRequest"] and landing["pullRequest"]["url"]
    return " ".join(filter(None, [(landing["why"] or "").partition("\n")[0], link])) or "-"


@command(
    "approve",
    THREAD,
    Argument("--commit", metavar="ID", help="only if this is the commit that is queued"),
    example="mosaic diff fix && mosaic approve fix",
    prints="a Landing",
)
def approve(args: Args) -> None:
    """Let a queued change land, once its check passes.

    The approval is for the commit that is queued. New commits void it.
    For a change that was held back for a secret or for conflict markers, it says that the alarm is false.
    """
    landing = connect().approve(args.thread, args.commit)
    show(args.json, landing, f"{args.thread} is approved at {landing['commit'][:10]}. `mosaic queue` shows its way.")


@command(
    "reject",
    THREAD,
    Argument("text", metavar="TEXT", verbatim=True, help="what to change, or - to read it from stdin"),
    example='mosaic reject fix "Leave the CI script as it is"',
    prints="a Landing",
)
def reject(args: Args) -> None:
    """Send a queued change back to its author, with what to change."""
    landing = connect().reject(args.thread, read_text(args.text))
    show(args.json, landing, landing_text(landing))
