"""What a person can do about a need, as commands. The console has buttons for the same choices."""

import shlex

from launcher.contract.views import Need


def commands_for(need: Need) -> list[str]:
    """A need that is a decision has a command for each choice, with a comment that says what it does."""
    choices = _choices(need)
    width = max(map(len, choices), default=0)
    return [f"{command:{width}}  # {purpose}" for command, purpose in choices.items()] or [need["command"]]


def _choices(need: Need) -> dict[str, str]:
    thread, usual, task = need["thread"], need["command"], need["task"]
    if task and task.startswith("#") and need["kind"] != "reverted":
        task = None  # Only its tracker closes an issue.
    read = {f"mosaic diff {thread}": "read it"}
    look = {f"mosaic log {thread}": "see what happened"} if thread else {}
    mend = {f"mosaic send {thread} TEXT": "say what to mend"}
    close = {f"mosaic task close {shlex.quote(task)} --project {need['project']}": "give the task up"} if task else {}
    drop = close or {f"mosaic land --withdraw {thread}": "drop it"}
    match need["kind"]:
        case "approval":
            return read | {usual: "land it", f"mosaic reject {thread} TEXT": "send it back"}
        case "alarm":
            return read | {usual: "land it as it is"} | mend | drop
        case "failed-landing":
            return look | mend | {usual: "try it again"} | drop
        case "task":
            return look | {usual: "begin it afresh"} | close
        case "gave-up":
            return {usual: "say how to go on"} | (close or {f"mosaic stop {thread}": "leave it"})
        case "reverted":
            return {usual: "let agents take it up"} | close
        case "host":
            return {usual: "allow it", f"mosaic deny {thread} {shlex.quote(need['host'] or '')}": "refuse it"}
    return {}
