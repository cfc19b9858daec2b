"""`mosaic pr`."""

from launcher.cli.command import THREAD, Args, command, connect
from launcher.cli.output import note, notes, show


@command("pr", THREAD, example="mosaic pr fix")
def pr(args: Args) -> None:
    """Push a thread's commits, and open or update their pull request.

    It goes to the project's tracker, GitHub or Gitea, with the task, the agent's summary and the check's result.
    """
    made = connect().pull_request(args.thread, listener=notes)
    done = "Opened" if made["created"] else "Updated"
    show(args.json, made, f"{done} pull request #{made['number']} into {made['base']}: {made['url']}")
    for warning in made["warnings"]:
        note(warning)
    if made["checked"] is None:
        note("Nothing was checked, because the project has no check.")
    elif not made["checked"]:
        note(f"The check failed, and the pull request says so. `mosaic check {args.thread}` shows its log.")
    if left := [*made["elsewhere"], *made["uncommitted"]]:
        note(f"This work was not pushed: {', '.join(left[:20])}{' and more' * (len(left) > 20)}")
