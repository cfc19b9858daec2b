"""Reads which tasks a listed task says that it comes after."""

import bisect
import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from launcher.features.tasks.markdown.entries import Entry
from launcher.features.tasks.markdown.marks import Mark
from launcher.features.tasks.markdown.outline import FENCE, ITEM, refusal

_BRACKETS = re.compile(r"\((?:after|depends on|depends|blocked by):?\s([^()]{1,2000})\)\.?", re.IGNORECASE)
_FIELD = re.compile(
    r"(?:^|\|\s)[*_]{0,2}(?:depends(?:[ -]on)?|dependenc(?:y|ies)|blocked[ -]by)[*_]{0,2}:[*_]{0,2}", re.IGNORECASE
)
_NOTHING = re.compile(r"\W*(?:(?:none|nothing|no|n/a)\b|$)", re.IGNORECASE)
_ASIDE = re.compile(r"\||\.\s|\b(?:blocks|parallel|not|before)\b", re.IGNORECASE)
_RANGE = re.compile(r"(?<=\d)(?: ?(?:\u2013|\.{2,3}) ?| (?:-|to|through) )(?=(?:[A-Za-z]+-?)?\d)")
_SEPARATOR = re.compile(r"[,;&]|\s\+\s|\band\b")
_REFERENCE = re.compile(r"(?:[A-Z]+-|Task-|T|#)[0-9]+[a-z]?")
_MAX_NAMED = 2000

Order = Mapping[Entry, list[Entry | str] | None]
"""What each task comes after, or None if it does not say. A string is a task outside the list."""


class Names:
    """Finds the tasks that a name stands for, in the list or in the project."""

    def __init__(self, entries: list[Entry], taken: Collection[str]) -> None:
        self._taken = taken
        self._tasks = [entry for entry in entries if entry.mark.is_task]
        self._lines = [task.node.line for task in self._tasks]
        self._refs = {entry.ref: entry for entry in [*entries, *self._tasks] if entry.ref}
        self._titles = {task.title.strip("*. ").casefold(): task for task in self._tasks}
        self._numbers = defaultdict[str, list[Entry]](list)
        self._members = defaultdict[Entry | str, list[Entry]](list)
        for entry in entries:
            if entry.number and (entry.mark.is_task or entry.is_step):
                self._numbers[entry.number].append(entry)
        for task in self._tasks:
            if task.number and "." in task.number:
                self._members[task.number.partition(".")[0]].append(task)
            group = task.group
            while group:
                self._members[group].append(task)
                group = group.group

    def members(self, group: Entry) -> list[Entry]:
        return self._members.get(group, [])

    def titled(self, text: str) -> Entry | None:
        return self._titles.get(text.strip("\"'. ").casefold())

    def knows(self, name: str) -> bool:
        number = name.removeprefix("Task-")
        is_numbered = number in self._numbers or number in self._members
        return name in self._refs or name in self._taken or is_numbered or bool(self._range(name))

    def find(self, name: str, asker: Entry) -> list[Entry | str]:
        """A name that is not of this list is returned as it is."""
        number = name.removeprefix("Task-")
        if name not in self._refs and len(self._numbers.get(number, ())) > 1:
            problem = f"Several items have the number {number}. Give the one you mean a reference."
            raise refusal(asker.node.line, problem)
        entry = self._entry(name)
        if entry and entry is asker.group:
            return []  # A group is done after its members, so none of them can wait for it.
        if entry and entry.mark.is_task:
            return [entry]
        if members := self._members.get(entry or number):
            return [member for member in members if member is not asker]
        if entry and name not in self._taken and asker.mark is Mark.OPEN:
            raise refusal(asker.node.line, f"This comes after {name}, which is no task. {entry.mark.value}")
        if span := self._range(name):
            return [task for task in self._tasks[span.start : span.stop] if task is not asker]
        return [] if entry and name not in self._taken else [name]

    def _entry(self, name: str) -> Entry | None:
        return self._refs.get(name) or next(iter(self._numbers.get(name.removeprefix("Task-"), ())), None)

    def _range(self, name: str) -> range | None:
        """The places of the tasks from one end of `T003-T005` or `T003-005` to the other."""
        for dash in re.finditer(r"(?<=[0-9a-z])[-\u2013]", name[:130]):
            start, stop = name[: dash.start()], name[dash.end() :]
            first, last = self._entry(start), self._entry(stop) or self._entry(start.rstrip("0123456789") + stop)
            if first and last:
                end = (self.members(last) or [last])[-1].node.line
                return range(bisect.bisect_left(self._lines, first.node.line), bisect.bisect_right(self._lines, end))
        return None


def stated_order(entries: list[Entry], names: Names, is_plan: bool) -> Order:
    """Outside a plan, where the order of the text sees to it, a task also waits for what its group waits for."""
    order: dict[Entry, list[Entry | str] | None] = {}
    for entry in entries:
        if entry.mark.is_task or names.members(entry):
            order[entry] = _take_dependencies(entry, names, is_plan)
            if not is_plan and entry.group and (shared := order.get(entry.group)):
                order[entry] = list(dict.fromkeys([*shared, *(order[entry] or ())]))
    return {entry: earlier for entry, earlier in order.items() if entry.mark.is_task}


def _take_dependencies(task: Entry, names: Names, is_plan: bool) -> list[Entry | str] | None:
    """None if the task says nothing about its order. Brackets that only name tasks leave its text."""
    stated = [_take_brackets(task, names, is_plan), *(_in_prose(text, names) for text in _fields(task))]
    if all(part is None for part in stated):
        return None
    named = dict.fromkeys(name for part in stated for name in part or ())
    found = (each for name in named for each in (names.find(name, task) if isinstance(name, str) else [name]))
    earlier = list(itertools.islice(found, _MAX_NAMED + 1))
    if len(earlier) > _MAX_NAMED:
        raise refusal(task.node.line, "This names too many tasks to come after. Name only the last ones.")
    return list(dict.fromkeys(earlier))


def _take_brackets(task: Entry, names: Names, is_plan: bool) -> list[Entry | str] | None:
    """`(after T-1, T-2)` stands in the title, or ends a line of the paragraph that goes on from it."""
    named: list[Entry | str] = []

    def take(found: re.Match[str]) -> str:
        parts = [part.split() for part in _SEPARATOR.split(_plain(found[1]))]
        words = list(itertools.chain(*parts))
        is_prose = any(part[1:] and not all(re.search(r"\d", word) for word in part) for part in parts)
        if is_plan and (is_prose or not all(names.knows(word) or _REFERENCE.fullmatch(word) for word in words)):
            return found[0]
        if is_prose and re.search(r"[A-Za-z]-\d|#\d", found[1]):
            raise refusal(task.node.line, "Name only references in the brackets, as in `(after T-1, T-2)`.")
        if is_prose:
            return found[0]  # As in "(after the release)".
        named.extend(words)
        return ""

    task.title = _BRACKETS.sub(take, task.title).strip()
    paragraph = [task.title]
    for line in task.lines:
        if not line.words or ITEM.match(line.words) or FENCE.match(line.words):
            break
        line.words = re.sub(_BRACKETS.pattern + "$", take, line.words, flags=re.IGNORECASE).rstrip()
        paragraph.append(line.words)
    if is_plan:  # Planning tools explain in their brackets, and wrap them over lines.
        for found in _BRACKETS.finditer(" ".join(paragraph)):
            named += _in_prose(found[1], names) or []
    return named or None


def _fields(task: Entry) -> Iterator[str]:
    """The text after each `Depends on:` in the body, or in the bullets under a bare one."""
    indent = None
    for line in task.lines:
        if line.is_code or not line.words:
            continue
        marker = ITEM.match(line.words)
        words = line.words[marker.end() :] if marker else line.words
        if found := _FIELD.search(words):
            text = words[found.end() :].strip()
            indent = None if text else line.indent + bool(marker)
            if text:
                yield text
        elif marker and indent is not None and line.indent >= indent:
            yield words
        else:
            indent = None


def _in_prose(text: str, names: Names) -> list[Entry | str] | None:
    """None if the text is about something else, as in "Dependencies: Python 3, redis"."""
    if _NOTHING.match(text):
        return []
    if task := names.titled(text):
        return [task]
    named: list[Entry | str] = []
    text = _ASIDE.split(re.sub(r"\([^()]*\)", "", _plain(text)))[0]
    for part in _SEPARATOR.split(text):
        words = [word.strip("[]_.:") for word in part.split()]
        for word in words:
            is_clear = len(words) == 1 or re.match(r"[A-Za-z].*\d", word)
            if _REFERENCE.fullmatch(word) or (is_clear and names.knows(word)):
                named.append(word)
        if task := names.titled(part):
            named.append(task)
    return named or None


def _plain(text: str) -> str:
    """Makes one word of `Task 2`, and of a range."""
    text = " ".join(re.sub(r"[*`]", "", text).split())
    return _RANGE.sub("\u2013", re.sub(r"\btasks? #?(?=\d)", "Task-", text, flags=re.IGNORECASE))
