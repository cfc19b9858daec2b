"""Reads tasks from a Markdown list, and says which of its items are none."""

import itertools
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from launcher.contract.refusal import InvalidRequest
from launcher.contract.tools import MAX_TITLE
from launcher.features.tasks.add import Draft
from launcher.features.tasks.markdown.accept_lines import accept_text, take_accept
from launcher.features.tasks.markdown.dependencies import Names, Order, stated_order
from launcher.features.tasks.markdown.entries import Entry, find_entries
from launcher.features.tasks.markdown.marks import Mark, read_boxes
from launcher.features.tasks.markdown.outline import Line, read_outline, refusal
from launcher.features.tasks.markdown.plan_order import MAX_AFTER, plan_order

MAX_ITEMS = 1000


@dataclass(frozen=True)
class Ignored:
    """A list item that is no task."""

    line: int
    text: str
    why: str


def read_list(text: str, taken: Collection[str], titles: Mapping[str, str]) -> tuple[list[Draft], list[Ignored]]:
    """An item without a reference gets the one that `titles` has for its title, or else a `T-N` that is not taken."""
    nodes, lines = read_outline(text)
    boxes = read_boxes(text)
    entries, is_plan = find_entries(nodes, lines, boxes)
    if all(entry.mark is Mark.EMPTY for entry in entries):
        raise InvalidRequest("The text has no list. Write each task on a line, as in `- T-1: Title`.")
    tasks = [entry for entry in entries if entry.mark.is_task]
    if len(tasks) > MAX_ITEMS:
        raise refusal(tasks[MAX_ITEMS].node.line, f"A list may hold {MAX_ITEMS} tasks. Split it.")
    _check_for_stray_accept(entries, lines)
    accept = {}
    for task in tasks:
        accept[task], task.lines = take_accept(task.lines)
    names = Names(entries, set(taken))
    order = stated_order(entries, names, is_plan)
    if is_plan:
        order = plan_order(order, {task: names.members(task) for task in tasks})
    _give_references(order, taken, titles)
    drafts = [_draft(task, order[task] or [], accept[task]) for task in tasks]
    return drafts, sorted(_ignored(entries, boxes), key=lambda item: item.line)


def _check_for_stray_accept(entries: list[Entry], lines: list[Line]) -> None:
    """Work would land without a check that its writer counts on."""
    held = {line.number for entry in entries if entry.mark is not Mark.GROUP for line in entry.lines}
    for line in lines:
        if line.number not in held and accept_text(line) is not None:
            raise refusal(line.number, "This `Accept:` belongs to no task. Indent it under one.")


def _give_references(order: Order, taken: Collection[str], titles: Mapping[str, str]) -> None:
    """No new reference is one that an `after` names, since that would match it by chance."""
    used = {task.ref for task in order}
    named = used | {name for earlier in order.values() for name in earlier or () if isinstance(name, str)}
    highest = max((int(ref[2:]) for ref in taken if re.fullmatch(r"T-[0-9]{1,9}", ref)), default=0)
    free = (ref for number in itertools.count(highest + 1) if (ref := f"T-{number}") not in named)
    for task in order:
        if not task.ref:
            known = titles.get(_title(task))
            task.ref = known if known and known not in used else next(free)
            used.add(task.ref)


def _draft(task: Entry, earlier: list[Entry | str], accept: list[str]) -> Draft:
    if len(earlier) > MAX_AFTER:
        raise refusal(task.node.line, f"A task may come after {MAX_AFTER} others. Name only the last ones.")
    after = [each if isinstance(each, str) else each.ref for each in earlier]
    return Draft(task.ref, _title(task), _body(task), after, task.mark is Mark.DONE, task.node.line, accept)


def _title(entry: Entry) -> str:
    title = " ".join(entry.title[: 2 * MAX_TITLE].split())
    return title if len(title) <= MAX_TITLE else title[:MAX_TITLE].rsplit(" ", 1)[0][: MAX_TITLE - 1] + "…"


def _body(task: Entry) -> str:
    """It starts with the whole title if that was cut, and ends with the group, which a title may need to be clear."""
    text = textwrap.dedent("\n".join(" " * line.indent + line.words for line in task.lines)).strip("\n")
    whole_title = " ".join(task.title.split())
    parts = [
        whole_title if whole_title != _title(task) else "",
        text,
        f"Part of: {_title(task.group)}" if task.group else "",
    ]
    return "\n\n".join(filter(None, parts))


def _ignored(entries: list[Entry], boxes: Mapping[str, Mark]) -> Iterator[Ignored]:
    """An item in the body of a task is part of it, unless the task is closed and the item is not."""
    for entry in entries:
        inner = [line.node for line in entry.lines if line.node and line.node.line == line.number]
        if not entry.mark.is_task:
            yield Ignored(entry.node.line, entry.node.text, entry.mark.value)
            why = f"It belongs to line {entry.node.line}, which is no task."
            yield from (Ignored(node.line, node.text, why) for node in inner if not node.level)
        elif entry.mark is Mark.DONE:
            unticked = (node for node in inner if node.box is not None and boxes.get(node.box) is Mark.OPEN)
            yield from (Ignored(node.line, node.text, Mark.UNTICKED.value) for node in unticked)
