"""The words of a pull request. They go out in the person's name, so nobody else's words in them may have any effect."""

import re

from launcher.contract.tasks import Task
from launcher.contract.text import inert_on_a_forge, without_escapes
from launcher.forges.pull_requests import OWN_MARK

_BEGIN, _END = "<!-- mosaic: begin -->", "<!-- mosaic: end -->"
_QUOTED_CHARACTERS = 10_000
_TITLE_CHARACTERS = 200


def title_of(task: Task | None, subject: str) -> str:
    return inert_on_a_forge(" ".join((task.title if task else subject).split())[:_TITLE_CHARACTERS])


def check_result(commit: str, checked: bool | None, base: str | None = None) -> str:
    """The check's log is left out, since it may show what the project's `copy` brings in."""
    if checked is None:
        return f"Nothing was run on {commit}, because the project has no check."
    merged = f", merged onto {base}" if base else ""
    return f"The project's check **{'passed' if checked else 'failed'}** on a fresh checkout of {commit}{merged}."


def body_of(
    thread: str, task: Task | None, closing_line: str | None, summary: str | None, result: str, evidence: str | None
) -> str:
    parts = []
    if task:
        # A task that it closes is a click away, and any other is nowhere else to be read.
        text = task.title if closing_line else f"{task.ref}: {task.title}\n\n{task.body}"
        parts += ["### Task", _quoted(text), *filter(None, [closing_line])]
    if summary:
        parts += ["### Summary", f"The answer of the agent `{thread}`, which is only its claim:", _quoted(summary)]
    parts += ["### Check", result]
    if evidence:
        parts += [
            "### Evidence",
            "Found by running the old tests on the new code, and the new on the old:",
            _quoted(evidence),
        ]
    return "\n\n".join([_BEGIN, *parts, _END])


def answer_of(thread: str, commit: str, text: str, key: str) -> str:
    heading = f"**The agent `{thread}` answers**, at {commit}. Mosaic has posted this for it."
    return f"{OWN_MARK} answer {key} -->\n{heading}\n\n{_quoted(text)}"


def updated(old: str, ours: str) -> str:
    """What people have written around Mosaic's part stays."""
    before, begins, rest = old.partition(_BEGIN)
    _, ends, after = rest.partition(_END)
    return before + ours + after if begins and ends else f"{old}\n\n{ours}".lstrip()


def _quoted(text: str) -> str:
    """In a code block that it cannot end, so that no link or image in it is shown.

    That is not enough, because a squash can turn the text into a commit message, which is not Markdown.
    """
    text = without_escapes(text).strip()
    shown = f"{text[:_QUOTED_CHARACTERS]}\n[cut short]" if len(text) > _QUOTED_CHARACTERS else text
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    return f"{fence}text\n{inert_on_a_forge(shown)}\n{fence}"
