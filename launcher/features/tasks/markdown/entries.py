"""Decides which nodes of an outline are tasks, and reads the references that they carry."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from launcher.features.tasks.markdown.marks import Mark, item_mark, section_mark
from launcher.features.tasks.markdown.outline import Line, Node

_NUMBER = r"[0-9]{1,4}(?:\.[0-9]{1,4}){0,5}[a-z]?"
_STEP = re.compile(
    rf"[*`\[]{{0,2}}(?:(?P<code>T[0-9]{{3,6}}[a-z]?(?:[.-][0-9A-Z]{{1,3}})?)|(?i:task)\s#?(?P<task>{_NUMBER})"
    rf"|(?P<number>{_NUMBER})(?=[.):]|(?<=\.[0-9])|(?<=\.[0-9][0-9a-z])|(?<=\.[0-9]{{2}}[a-z])))"
    r"[*`\]]{0,2}(?P<stop>[.):]?)[*`]{0,2}(?:\s+|$)(?:[-\u2013—]\s+)?"
)
_TAGS = re.compile(r"(?:\[\w{1,9}\]\s*){1,9}")
_NAMED = re.compile(r"[*`]{0,2}(?!#)([^\s*`:]{1,64})[*`]{0,2}:[*`]{0,2}(?:\s+|$)")
_CODED = re.compile(r"[*`\[]{0,2}((?:[A-Za-z]{1,40}-|T)[0-9]{1,20}[a-z]?)[*`\]]{0,2}\.?\s+(?:[-\u2013—]\s+)?")
_TASK_HEADING = re.compile(
    rf"[^\w~]{{0,6}}((?i:task)\s#?{_NUMBER}\b|T(?:-[0-9]+|[0-9]{{3,6}})[a-z]?\s|T-?[0-9]+[a-z]?[:.]\s)"
)


@dataclass(eq=False)
class Entry:
    """An item or a heading that may be a task."""

    node: Node
    title: str
    group: "Entry | None" = None
    mark: Mark = Mark.OPEN
    lines: list[Line] = field(default_factory=list)
    ref: str = ""
    number: str | None = None
    """The 2 of `2.`, `Task 2:` or an ordered list."""
    is_step: bool = False
    """Whether its reference has the form that a planning tool gives it."""
    is_parallel: bool = False


def find_entries(nodes: list[Node], lines: list[Line], boxes: Mapping[str, Mark]) -> tuple[list[Entry], bool]:
    """Also says whether they make a plan, whose tasks are meant to be done in order."""
    holders = _holders(nodes)
    entries = list(dict.fromkeys(holders.values()))
    for line in lines:
        if line.node and (entry := holders.get(line.node)) and line.number != entry.node.line:
            entry.lines.append(line)
    has_boxes = any(node.box is not None for node in nodes if node not in holders or not holders[node].node.level)
    listed = {node.parent for node in nodes if node.box is not None}
    has_headings = any(entry.node.level for entry in entries)
    plain = {entry for entry in entries if not entry.node.level and entry.node.box is None}
    plain -= {entry for entry in plain if has_boxes and _is_coded_among_boxes(entry, listed)}
    candidates = [entry for entry in entries if entry not in plain or not has_boxes]
    is_plan = _take_steps([entry for entry in candidates if entry not in plain or not has_headings])
    _take_references([entry for entry in candidates if not entry.ref])
    sections = _sections(nodes)
    planned = {entry.node.parent for entry in entries if entry.is_step and not entry.node.level}
    for entry in entries:
        entry.mark = _mark(entry, sections[entry.node.parent], boxes)
        if not entry.mark.is_task:
            continue
        if has_boxes and entry in plain:
            entry.mark = Mark.NO_BOX
        elif (is_plan or has_headings) and not (_is_numbered(entry) or entry.node.parent in planned):
            entry.mark = Mark.UNNUMBERED
    _mark_groups(entries)
    return entries, is_plan


def _is_numbered(entry: Entry) -> bool:
    return bool(entry.node.level or re.search(r"\d", entry.ref))


def _holders(nodes: list[Node]) -> dict[Node, Entry]:
    """The entry that each node starts, or in whose body it stands."""
    headings = _task_headings(nodes)
    holders: dict[Node, Entry] = {}
    for node in nodes:
        outer = holders.get(node.parent) if node.parent else None
        if outer and not _stands_alone(node, outer):
            holders[node] = outer
        elif not node.level:
            holders[node] = Entry(node, node.text, outer, number=node.number)
        elif node in headings:
            holders[node] = Entry(node, node.text[headings[node] :])
    return holders


def _task_headings(nodes: list[Node]) -> dict[Node, int]:
    """Where the reference starts in each heading like `Task 1: Title`. One with tasks under it only groups them."""
    groups: set[Node | None] = set()
    headings: dict[Node, int] = {}
    for node in reversed(nodes):
        found = _TASK_HEADING.match(node.text)
        if found and node.level and not node.is_label and node not in groups:
            headings[node] = found.start(1)
        is_task = not node.level and (_is_subtask(node) or re.match(r"\W{0,2}T-[0-9]+\W{0,2}:", node.text))
        if is_task or node in groups or node in headings:
            groups.add(node.parent)
    return headings


def _stands_alone(node: Node, outer: Entry) -> bool:
    if node.box is None or outer.node.level:
        return False
    if outer.node.box is None:
        return True
    step = _STEP.match(node.text)
    return _is_subtask(node) and bool(step and (not step["number"] or _STEP.match(outer.node.text[:80])))


def _is_subtask(node: Node) -> bool:
    step = _STEP.match(node.text)
    return bool(node.box is not None and step and (not step["number"] or "." in step["number"]))


def _take_steps(entries: list[Entry]) -> bool:
    """A number is a reference only if most items have one, unlike that of "2.0 release notes"."""
    steps = {entry: found for entry in entries if (found := _STEP.match(entry.title))}
    steps = {entry: found for entry, found in steps.items() if not found["number"] or entry.node.box is not None}
    is_plan = 2 * len(steps) > len(entries)
    counts = Counter(found["task"] or found["number"] for found in steps.values())
    starts_again = any(count > 1 and number.isdigit() for number, count in counts.items() if number)
    numbered: dict[str, Entry] = {}
    for entry, found in steps.items():
        number = found["task"] or found["number"]
        if found["number"] and not is_plan:
            continue
        entry.number = number or entry.number
        if not (number and starts_again):
            _take(entry, found, found["code"] or found["number"] or f"Task-{number}")
            entry.title = entry.title or found[0]
        entry.is_step = bool(number or found["stop"] != ":" or _TAGS.match(entry.title))
        if (tags := _TAGS.match(entry.title)) and "[P]" in tags[0]:
            entry.is_parallel, entry.title = True, entry.title.replace("[P]", "", 1).strip()
        if number:  # Kiro does not always indent 2.1 under 2.
            number = number.removesuffix(".0")
            entry.group = entry.group or numbered.get(number.rpartition(".")[0])
            numbered[number] = entry
    return is_plan and any(entry.is_step for entry in steps)


def _take_references(entries: list[Entry]) -> None:
    """A word that labels several items, as in "Bug: ...", is no reference. Nor is the "UTF-8" of "UTF-8 in names"."""
    labels = Counter(found[1] for entry in entries if (found := _NAMED.match(entry.title)))
    all_coded = len(entries) > 1 and all(_CODED.match(entry.title) or _NAMED.match(entry.title) for entry in entries)
    for entry in entries:
        if found := _NAMED.match(entry.title):
            is_reference = (labels[found[1]] == 1 and found[0] != entry.title) or bool(re.search(r"\d", found[1]))
        else:
            found = _CODED.match(entry.title)
            is_reference = all_coded or bool(entry.node.level or (found and found[0].strip() != found[1]))
        if found and is_reference and not entry.is_step and found[1].isprintable():
            _take(entry, found, found[1])


def _is_coded_among_boxes(entry: Entry, listed: Collection[Node | None]) -> bool:
    """`- T-2: Title` beside `- [x] T-1: Title` is a task, since people add a box only to tick it."""
    found = _NAMED.match(entry.title)
    return bool(found and entry.node.parent in listed and _CODED.match(f"{found[1]} "))


def _take(entry: Entry, found: re.Match[str], ref: str) -> None:
    is_bold_throughout = entry.title.startswith("**") and found[0].count("**") == 1
    entry.ref, entry.title = ref, entry.title[found.end() :].replace("**", "", is_bold_throughout)


def _sections(nodes: list[Node]) -> dict[Node | None, Mark]:
    """The mark that each node gives to what stands under it."""
    sections: dict[Node | None, Mark] = {None: Mark.OPEN}
    for node in nodes:
        outer = sections[node.parent]
        sections[node] = section_mark(node, outer) if node.has_children and node.box is None else outer
    return sections


def _mark(entry: Entry, section: Mark, boxes: Mapping[str, Mark]) -> Mark:
    node = entry.node
    if not node.text and not any(line.words for line in entry.lines):
        return Mark.EMPTY
    if node.level or (node.box is None and node.has_children):
        section = section_mark(node, section)
    mark = item_mark(node, entry.title, section, boxes)
    if mark is Mark.OPEN and entry.group and entry.group.node.box is not None and not entry.group.mark.is_task:
        return entry.group.mark
    if mark is Mark.OPEN and node.level and _is_finished(entry.lines, boxes):
        return Mark.DONE
    return mark


def _is_finished(lines: list[Line], boxes: Mapping[str, Mark]) -> bool:
    """A heading has no checkbox, so its status line or the checkboxes under it tell."""
    marks = {boxes.get(line.node.box) for line in lines if line.node and line.node.box is not None}
    status = re.compile(r"\W{0,6}status\W{1,9}(?:done|completed?|x\])", re.IGNORECASE)
    return marks == {Mark.DONE} or any(status.match(line.words) for line in lines if not line.is_code)


def _mark_groups(entries: list[Entry]) -> None:
    """A group with text of its own stays a task, since that text may ask for more than its members do."""
    for group in {entry.group for entry in entries if entry.group and entry.mark.is_task}:
        if group.mark is Mark.NO_BOX or (group.mark.is_task and not any(line.words for line in group.lines)):
            group.mark = Mark.GROUP
