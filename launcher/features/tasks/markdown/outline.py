"""Finds the headings and list items of a Markdown text, and which of them each line stands under.

It is more lenient than CommonMark, since few people look at how their list renders.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from launcher.contract.refusal import InvalidRequest, Refusal
from launcher.contract.tools import MAX_BODY

_BOX = r"\[(?P<box>[ \xa0xX✓✔✅~/?!>-]?)\](?!\()(?P<star>\\?\*(?=\s))?"
ITEM = re.compile(rf"(?:[-*+•\u2013]|(?P<number>[0-9]{{1,9}})[.)])(?:\s+|$|(?=\[[ xX]?\]))(?:{_BOX}\s*)?")
FENCE = re.compile(r"`{3,}+(?=[^`]*$)|~{3,}")
_RULE = re.compile(r"([-*_=])(\s*\1){2,}$")
_NO_SPACE = re.compile(r"[-*](?![-*\s])[^*]+$|[0-9]{1,3}[.)][^\W\d]")
_LABEL = re.compile(r"(?:\*\*[^*]{1,80}\*\*:?|[^:]{1,80}:|(?:<details>\s*)?<summary>.{1,200}</summary>)$")
_LABEL_LEVEL = 7


@dataclass(eq=False)
class Node:
    """A heading or a list item. A line such as `**Done**` counts as the lowest kind of heading."""

    line: int
    text: str
    parent: "Node | None" = None
    level: int = 0
    """That of a heading. An item has 0."""
    indent: int = 0
    number: str | None = None
    box: str | None = None
    is_optional: bool = False
    has_children: bool = False

    @property
    def is_label(self) -> bool:
        return self.level == _LABEL_LEVEL


@dataclass
class Line:
    number: int
    indent: int
    words: str
    is_code: bool
    node: Node | None = None
    """The node that the line starts, or else the innermost one that it stands under."""


def read_outline(text: str) -> tuple[list[Node], list[Line]]:
    lines = list(_lines(text))
    nodes: list[Node] = []
    inner: Node | None = None
    for place, line in enumerate(lines):
        follows_text = place > 0 and bool(lines[place - 1].words)
        node = _node(line, lines[min(place + 1, len(lines) - 1)], inner, follows_text)
        while inner and _ends(inner, line, node, follows_text):
            inner = inner.parent
        if node:
            if inner:
                node.parent, inner.has_children = inner, True
            nodes.append(node)
            inner = node
        line.node = inner
    return nodes, lines


def refusal(line: int, problem: str) -> Refusal:
    return InvalidRequest(f"Line {line}: {problem} No task was added.")


def _node(line: Line, following: Line, inner: Node | None, follows_text: bool) -> Node | None:
    """The heading or item that the line starts."""
    words = line.words
    if not words or line.is_code or _RULE.match(words):
        return None
    if marker := ITEM.match(words):
        box = None if marker["box"] is None else marker["box"].strip().lower()
        text, is_optional = words[marker.end() :], bool(marker["star"])
        return Node(line.number, text, indent=line.indent, number=marker["number"], box=box, is_optional=is_optional)
    is_in_item = bool(inner and not inner.level)
    if is_in_item and line.indent > 1:
        return None
    if marker := re.match(r"(#+)\s+", words):
        return Node(line.number, words[marker.end() :].rstrip("# "), level=min(len(marker[1]), 6))
    if _NO_SPACE.match(words):
        raise refusal(line.number, "This looks like a task. Put a space after its list marker.")
    goes_on = is_in_item and follows_text
    if not goes_on and re.fullmatch(r"={3,}|-{3,}", following.words):
        return Node(line.number, words, level=1 if "=" in following.words else 2)
    if _LABEL.match(words) and (not goes_on or (following.indent < 2 and ITEM.match(following.words))):
        return Node(line.number, re.sub(r"</?\w+>", "", words), level=_LABEL_LEVEL)
    return None


def _ends(inner: Node, line: Line, node: Node | None, follows_text: bool) -> bool:
    """Whether the line, which may start a node, no longer stands under `inner`."""
    if not line.words:
        return False
    if node and node.level:
        return not inner.level or inner.level >= node.level
    if inner.level:
        is_paragraph = not node and not line.is_code and inner.has_children
        return inner.is_label and (is_paragraph or line.words == "</details>")
    if node or (not line.is_code and _RULE.match(line.words)):
        return line.indent <= inner.indent + 1
    # In Markdown, a line that follows without a gap belongs to the item.
    return line.indent <= inner.indent and (line.is_code or not follows_text or line.words == "</details>")


def _lines(text: str) -> Iterator[Line]:
    """Comments and front matter are left out."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    front = re.match(r"---\n+\w+:.*?\n---\n", text, re.DOTALL)
    skipped = front[0].count("\n") if front else 0
    closer, opened, margin = None, 0, 0
    for number, raw in enumerate(text.split("\n")[skipped:], skipped + 1):
        words = raw.strip()
        indent = len(raw[: raw.find(words)].expandtabs(4))
        if indent + len(words) > MAX_BODY:
            raise refusal(number, f"A line may have {MAX_BODY:,} characters. Shorten it.")
        if not closer and (control := re.search(r"[\x00-\x08\x0e-\x1f]", words)):
            raise refusal(number, f"Remove the control character {control[0]!r}, and save the list as plain UTF-8.")
        if closer == "-->" or (not closer and words.startswith("<!--")):
            closer, opened = None if "-->" in words else "-->", opened if closer else number
        elif closer:
            yield Line(number, max(indent, margin), words, True)
            closer = None if words.startswith(closer) and not words.strip(closer[0]) else closer
        else:
            closer, opened = fence[0] if (fence := FENCE.match(words)) else None, number
            margin = min(indent, 8)  # Code that is pasted without its indent stays in the item that has the fence.
            yield Line(number, indent, words, bool(closer))
    if closer:
        raise refusal(opened, f"This hides all that follows it. End it with {closer}.")
