"""What waits for the person: the lines at the top of the dashboard, and what settles each."""

from collections.abc import Iterable

from rich.text import Text

from launcher.cli.terminal.conversation import plain
from launcher.client import Client, views
from launcher.client.display.figures import whose
from launcher.contract.refusal import InvalidRequest

SHOWN = 3

HINTS = {
    "question": "Type your answer",
    "host": "Type yes to allow it and go on, team for its whole team, or no",
    "server-tool": "Only the config can allow it. Type no to take it off this list",
    "stalled": "Type a message for it, yes to tell it to go on, or no to stop it",
    "loop": "Type a message that helps it on, or no to stop it",
    "disk-writer": "Type what it should delete and do differently, or no to stop it",
    "config": "Mend the config, then type yes",
    "tracker": "Change the config or the token, then type yes to poll the tracker again",
    "budget": "Type the new total, in dollars",
    "failed": "Type yes to resume it",
    "cut-off": "Type yes to have it go on, or no to stop it",
    "failed-turn": "Type yes to have it go on, or no to stop it",
    "approval": "Type yes to let it land, or what the author has to change",
    "blocked-landing": "It goes on by itself once the way is clear. Type no to withdraw it",
    "failed-landing": "Type yes to try again, or no to leave it",
    "alarm": "Type yes if the alarm is false and it may land, or no to leave it",
    "reverted": "Type yes to let agents take the task up again, or no to close it",
    "gave-up": "Type a message that helps it on, or no to stop it",
    "task": "Type yes to have it begun afresh, or no to close it",
    "work": "Mend the cause, then type yes to go on",
    "pull-request": "See to it on the forge, or type yes to give its feedback to the agent once more",
    "red-branch": "The changes go on by themselves once the branch is mended",
    "files-behind": "Run the command that `mosaic needs` shows for it",
    "disk": "It goes on by itself once the disk has room. Type no to stop it",
}


def in_order(threads: Iterable[views.Thread], of_projects: list[views.Need], selected: str | None) -> list[views.Need]:
    """Oldest first, but the selected thread's come before the others, so that any need can be settled out of turn."""
    needs = [*(need for thread in threads for need in thread["needs"]), *of_projects]
    return sorted(needs, key=lambda need: (need["thread"] != selected, need["at"]))


def lines(needs: list[views.Need], width: int) -> Text:
    shown = [plain(" ".join(f"{whose(need)} {need['text'][:width]}".split()), "bold yellow") for need in needs[:SHOWN]]
    for place, line in enumerate(shown):
        line.truncate(max(1, width - 5), overflow="ellipsis")
        shown[place] = Text.assemble(("   ", "") if place else (" n ", "bold reverse"), " ", line)
    more = [Text(f"    and {len(needs) - SHOWN} more", "yellow")] if needs[SHOWN:] else []
    return Text("\n").join([*shown, *more])


def settle(client: Client, need: views.Need, typed: str) -> None:
    thread, word = need["thread"] or "", typed.strip().lower()
    match need["kind"], word:
        case "question", _:
            client.answer(thread, typed, question=need["question"])
        case "host", "yes" | "team":
            client.allow(thread, str(need["host"]), team=word == "team", go_on=True)
        case "host" | "server-tool", "no":
            client.deny(thread, str(need["host"]))
        case "cut-off" | "failed-turn", "yes":
            client.resume_failed(thread=thread)
        case "stalled" | "loop" | "gave-up" | "disk-writer" | "cut-off" | "failed-turn" | "disk", "no":
            client.stop(thread)
        case "stalled", "yes":
            client.send(thread, "Go on with the tasks that are ready.")
        case "stalled" | "loop" | "gave-up" | "disk-writer", _ if word:
            client.send(thread, typed)
        case "budget", _ if word.removeprefix("$").replace(".", "", 1).isdecimal():
            _raise_budget(client, need, float(word.removeprefix("$")))
        case "task", "yes" | "no":
            client.configure(project=need["project"])
            (client.reopen_task if word == "yes" else client.close_task)(str(need["task"]))
        case "pull-request", "yes":
            client.land(thread)
        case "work", "yes":
            client.configure(project=need["project"])
            client.work(go_on=True)
        case "config", "yes":
            client.status()  # Any call takes up an edit of the config.
        case "tracker", "yes":
            client.configure(project=need["project"])
            client.tasks(sync=True)
        case "failed", "yes":
            client.resume(thread)
        case "approval" | "alarm", "yes":
            client.approve(thread, need["commit"])
        case "approval", _ if word not in ("no", "y", "n"):
            client.reject(thread, typed)
        case "failed-landing", "yes":
            client.land(thread)
        case "reverted", "yes" | "no":
            client.configure(project=need["project"])
            (client.release_task if word == "yes" else client.close_task)(str(need["task"]))
        case "failed-landing" | "blocked-landing" | "alarm", "no":
            client.withdraw(thread)
        case _:
            raise InvalidRequest(f"Nothing was done. {HINTS[need['kind']]}.")


def _raise_budget(client: Client, need: views.Need, usd: float) -> None:
    client.configure(project=need["project"])
    if need["thread"]:
        client.set_budget(need["thread"], usd)
    elif need["task"]:
        client.work(task_budget=usd, go_on=True)
    else:
        client.work(usd, go_on=True)
