"""All that `mosaic work` says to its coders, and what it names them. No I/O."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from string import ascii_lowercase

from launcher.contract.tasks import Task
from launcher.contract.text import quoted
from launcher.features.work.decisions import Begin
from launcher.records.attempts import Attempt

NOTHING_COMMITTED = "it committed nothing."
_MOST_COMMITS = 20
_FAILURE_CHARACTERS = 5000
_CHECK_FIRST = "Check what is already done, so that you repeat nothing, and go on."


def names_for(step: Begin) -> Iterator[str]:
    """The names that a coder may have, in the order in which they are tried."""
    name = re.sub("[^a-z0-9]+", "-", step.task.lower().replace("#", "issue-"))[:48].strip("-") or "task"
    name += f"-{ascii_lowercase[step.place]}" if step.places > 1 else ""
    yield name
    yield from (f"{name}.{number}" for number in count(2))


def brief(task: Task, earlier: Sequence[tuple[Task, Mapping[str, str]]], failed: Sequence[Attempt]) -> str:
    """`earlier` has the tasks that it follows, each with the subjects of the commits that have landed for it."""
    parts = [
        f"Do the task {task.ref}, and commit your work. Mosaic queues your commits to land when your turn ends.",
        _in_full(task),
    ]
    if earlier:
        parts.append(f"It follows these tasks. Your clone has what has landed for them:\n{_landed(earlier)}")
    for attempt in failed:
        why = quoted((attempt.why or "")[:_FAILURE_CHARACTERS])
        parts.append(f"An earlier attempt has failed, and your clone has none of its work. What went wrong:\n{why}")
    return "\n\n".join(parts)


def request_to_go_on(task: Task) -> str:
    """A harness that was cut off early may not remember the task."""
    problem = "Your work was held up. Your files are as you left them, and your processes may be gone."
    return f"{problem} {_CHECK_FIRST} Commit your work, and end your turn.\n\n{_in_full(task)}"


def reminder(task: Task, why: str) -> str:
    last = "You are told this only once. If you cannot do the task, give up with `flag` and say why."
    if why == NOTHING_COMMITTED:
        return f"You have committed nothing for {task.ref}, and only commits land. Finish it and commit. {last}"
    return f"Something went wrong:\n{quoted(why[:_FAILURE_CHARACTERS])}\n\n{_CHECK_FIRST} {last}\n\n{_in_full(task)}"


def _in_full(task: Task) -> str:
    parts = [f"# {task.ref}: {task.title}", task.body]
    if task.accept:
        lines = "\n".join(f"- `{line}`" for line in task.accept)
        parts.append(f"Your work lands only if these also pass on its merge with the branch:\n{lines}")
    if task.accept_files:
        hidden = ", ".join(task.accept_files)
        parts.append(f"They run with files of the person's that you do not get, and need not write: {hidden}")
    return "\n\n".join(filter(None, parts))


def _landed(earlier: Sequence[tuple[Task, Mapping[str, str]]]) -> str:
    lines = []
    for task, commits in earlier:
        lines.append(f"{task.ref}: {task.title}" + ("" if commits else " (closed, with nothing landed)"))
        lines += [f"  {name[:10]} {subject}" for name, subject in [*commits.items()][-_MOST_COMMITS:]]
    return quoted("\n".join(lines))
