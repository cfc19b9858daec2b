"""Reads tasks from a Markdown list. Each outer item is a task, and what is indented under it is its body."""

import itertools
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from launcher.contract.refusal import InvalidRequest, Refusal
from launcher.contract.tools import MAX_BODY
from launcher.features.tasks.add import Draft

MAX_ITEMS = 1000

_ITEM = re.compile(
    r"(?:[-*+•\u2013]|(?P<number>[0-9]{1,9})[.)])(?:\s+|$|(?=\[[ xX]?\]))(?:\[(?P<box>[ xX]?)\](?!\()\s*)?"
)
_RULE = re.compile(r"([-*_=])(\s*\1){2,}$")
_FENCE = re.compile(r"`{3,}(?=[^`]*$)|~{3,}")
_NO_SPACE = re.compile(r"[-*](?![-*\s])[^*]+$|[0-9]{1,3}[.)][^\W\d]")
_AFTER = re.compile(r"\((?:after|depends on):?\s([^()]{1,2000})\)\.?", re.IGNORECASE)
_NAMED = re.compile(r"[*`]{0,2}([^\s*`:]{1,64})[*`]{0,2}:[*`]{0,2}(?:\s+|$)")
_NUMBERED = re.compile(r"[*`\[]{0,2}([A-Za-z]+-[0-9]+[a-z]?)[*`\]]{0,2}\.?\s+(?:[-\u2013—]\s+)?")


@dataclass
class _Item:
    line: int
    indent: int
    number: str | None
    done: bool
    title: str
    body: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    ref: str | None = None


@dataclass(frozen=True)
class Ignored:
    """A list item that is no task."""

    line: int
    text: str
    why: str


def read_list(text: str, taken: Collection[str], titles: Mapping[str, str]) -> tuple[list[Draft], list[Ignored]]:
    """An item without a reference gets the one that `titles` has for its title, or else a `T-N` that is not taken."""
    items = [item for item in _items(text) if item.title or "".join(item.body)]
    if not items:
        raise InvalidRequest("The text has no list. Write each task on a line, as in `- T-1: Title`.")
    if len(items) > MAX_ITEMS:
        raise _refusal(items[MAX_ITEMS].line, f"A list may hold {MAX_ITEMS} tasks. Split it.")
    for item in items:
        _take_order(item)
    _take_references(items)
    _give_references(items, taken, titles)
    refs, by_number = {item.ref for item in items}, defaultdict[str | None, list[str]](list)
    for item in items:
        by_number[item.number].append(str(item.ref))
    return [
        Draft(
            str(item.ref),
            " ".join(item.title.split()),
            textwrap.dedent("\n".join(item.body)).strip("\n"),
            [name if name in refs else _numbered(name, item, by_number[name]) for name in item.after],
            item.done,
            item.line,
        )
        for item in items
    ], []


def _items(text: str) -> list[_Item]:
    items: list[_Item] = []
    item: _Item | None = None
    for number, line, is_code in _lines(text):
        words = line.lstrip()
        indent = len(line) - len(words)
        is_break = bool(_RULE.match(words) or re.match(r"#+\s", words))
        if item and (not words or indent > item.indent + 1 or (is_code and indent > item.indent)):
            item.body.append(line)
        elif is_code or is_break:
            item = None
        elif marker := _ITEM.match(words):
            item = _Item(number, indent, marker["number"], marker["box"] in ("x", "X"), words[marker.end() :])
            items.append(item)
        elif _NO_SPACE.match(words):
            raise _refusal(number, "This looks like a task. Put a space after its list marker.")
        elif item and (indent > item.indent or not item.body or item.body[-1]):
            item.body.append(line)  # In Markdown, a line that follows without a gap belongs to the item.
        else:
            item = None
    return items


def _lines(text: str) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number, and whether it is in a code block. Comments and front matter are left out."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    front = re.match(r"---\n\w+:.*?\n---\n", text, re.DOTALL)
    skipped = front[0].count("\n") if front else 0
    closer, opened = None, 0
    for number, raw in enumerate(text.split("\n")[skipped:], skipped + 1):
        line = raw.rstrip().expandtabs(4)
        if len(line) > MAX_BODY:
            raise _refusal(number, f"A line may have {MAX_BODY:,} characters. Shorten it.")
        words = line.lstrip()
        if not closer and (control := re.search(r"[\x00-\x08\x0e-\x1f]", line)):
            raise _refusal(number, f"Remove the control character {control[0]!r}, and save the list as plain UTF-8.")
        if closer == "-->" or (not closer and words.startswith("<!--")):
            closer, opened = None if "-->" in words else "-->", opened if closer else number
        elif closer:
            yield number, line, True
            closer = None if words.startswith(closer) and not words.strip(closer[0]) else closer
        else:
            closer, opened = fence[0] if (fence := _FENCE.match(words)) else None, number
            yield number, line, bool(closer)
    if closer:
        raise _refusal(opened, f"This hides all that follows it. End it with {closer}.")


def _take_order(item: _Item) -> None:
    """`(after T-1, T-2)` stands in the title, or ends a line of the paragraph that goes on from it."""

    def take(found: re.Match[str]) -> str:
        parts = [part.split() for part in re.split(r"[,;&]|\band\b", re.sub(r"[*`]", "", found[1]))]
        if any(part[1:] and not all(re.search(r"\d", word) for word in part) for part in parts):
            if re.search(r"[A-Za-z]-\d|#\d", found[1]):
                raise _refusal(item.line, "Name only references in the brackets, as in `(after T-1, T-2)`.")
            return found[0]  # It is prose, as in "(after the release)".
        item.after += itertools.chain(*parts)
        return ""

    item.title = _AFTER.sub(take, item.title).strip()
    for place, line in enumerate(itertools.takewhile(bool, item.body)):
        if _ITEM.match(line.lstrip()) or _FENCE.match(line.lstrip()):
            break
        item.body[place] = re.sub(_AFTER.pattern + "$", take, line, flags=re.IGNORECASE).rstrip()


def _take_references(items: list[_Item]) -> None:
    """A word that labels several items, as in "Bug: ...", is no reference. Nor is the "UTF-8" of "UTF-8 in names"."""
    labels = Counter(found[1] for item in items if (found := _NAMED.match(item.title)))
    all_numbered = len(items) > 1 and all(_NUMBERED.match(item.title) or _NAMED.match(item.title) for item in items)
    for item in items:
        if found := _NAMED.match(item.title):
            is_reference = labels[found[1]] == 1 or bool(re.search(r"\d", found[1]))
        else:
            found = _NUMBERED.match(item.title)
            is_reference = all_numbered or bool(found and found[0].strip() != found[1])
        if found and is_reference:
            is_bold_throughout = item.title.startswith("**") and found[0].count("**") == 1
            item.ref, item.title = found[1], item.title[found.end() :].replace("**", "", is_bold_throughout)


def _give_references(items: list[_Item], taken: Collection[str], titles: Mapping[str, str]) -> None:
    """No new reference is one that an `after` names, since that would match it by chance."""
    named = {name for item in items for name in (item.ref, *item.after) if name}
    highest = max((int(ref[2:]) for ref in taken if re.fullmatch(r"T-[0-9]{1,9}", ref)), default=0)
    free = (ref for number in itertools.count(highest + 1) if (ref := f"T-{number}") not in named)
    for item in (item for item in items if not item.ref):
        item.ref = titles.get(" ".join(item.title.split())) or next(free)


def _numbered(name: str, item: _Item, numbered: list[str]) -> str:
    """In a numbered list, `(after 2)` means the item with that number."""
    if numbered[1:]:
        raise _refusal(item.line, f"Several items have the number {name}. Give the one you mean a reference.")
    return numbered[0] if numbered else name


def _refusal(line: int, problem: str) -> Refusal:
    return InvalidRequest(f"Line {line}: {problem} No task was added.")
