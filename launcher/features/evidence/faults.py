"""Finds small faults to put into the changed lines of a file.

It is a program of its own, because the parser is native code and the files are an agent's. It reads a list of
`Source` as JSON, and prints a list of `Fault`.
"""

import re
import sys
from collections.abc import Iterator
from itertools import zip_longest

import msgspec

MOST = 8
_ENDINGS = {
    "python": "py",
    "javascript": "js mjs cjs jsx",
    "typescript": "ts mts cts",
    "cpp": "cc cpp",
    "csharp": "cs",
    "kotlin": "kt",
    "ruby": "rb",
    "rust": "rs",
} | {name: name for name in ("c", "go", "java", "php", "swift", "tsx")}
LANGUAGES = {ending: language for language, endings in _ENDINGS.items() for ending in endings.split()}
"""By the end of a file's name."""

_COMPARISONS = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_JUNCTIONS = {"and": "or", "or": "and", "&&": "||", "||": "&&"}
_TRUTHS = {"True": "False", "False": "True", "true": "false", "false": "true"}
_NOTHING = {"python": "None", "javascript": "undefined", "typescript": "undefined", "tsx": "undefined", "php": "null"}
"""What a function can return instead. In the other languages that would not build."""
_OPERATION = re.compile("comparison|binary|boolean_operator|equality|junction")
_ONLY_TELLS = re.compile(r"\b(log|logger|logging|console|warnings)\.\w+\(|\bTYPE_CHECKING\b|\b__name__ ==")
"""No test is expected to notice a fault in such a line."""


class Source(msgspec.Struct):
    path: str
    text: str
    lines: set[int]
    """Those that have changed, from 1."""


class Fault(msgspec.Struct, frozen=True):
    path: str
    line: int
    start: int
    """In characters."""
    text: str
    replacement: str


def choose(sources: list[Source]) -> list[Fault]:
    """The kinds take turns, and every line that can has one before any has a second."""
    by_kind: dict[str, list[Fault]] = {kind: [] for kind in ("comparison", "condition", "constant", "return")}
    for source in sources:
        for kind, fault in _faults_in(source):
            by_kind[kind].append(fault)
    in_turns = [fault for faults in zip_longest(*by_kind.values()) for fault in faults if fault]
    firsts: dict[tuple[str, int], Fault] = {}
    for fault in in_turns:
        firsts.setdefault((fault.path, fault.line), fault)
    return list(dict.fromkeys([*firsts.values(), *in_turns]))[:MOST]


def _faults_in(source: Source) -> Iterator[tuple[str, Fault]]:
    from ast_grep_py import SgRoot  # The supervisor imports this module for its records, and has no use for a parser.

    language, lines = LANGUAGES[source.path.rpartition(".")[2]], source.text.split("\n")
    wanted = {number for number in source.lines if not _ONLY_TELLS.search(lines[number - 1][:500])}
    nodes = [SgRoot(source.text, language).root()]
    while nodes:
        node = nodes.pop()
        children = node.children()
        nodes += reversed(children)
        condition = node.field("condition") if re.match("(if|elif|conditional|ternary)", node.kind()) else None
        for child in children:
            start, end = child.range().start, child.range().end
            if start.line == end.line and start.line + 1 in wanted:
                is_condition = condition is not None and condition.range().start.index == start.index
                for kind, replacement in _edits(language, node.kind(), child.kind(), child.text(), is_condition):
                    yield kind, Fault(source.path, start.line + 1, start.index, child.text(), replacement)


def _edits(language: str, parent: str, kind: str, text: str, is_condition: bool) -> Iterator[tuple[str, str]]:
    if text in _COMPARISONS and _OPERATION.search(parent):
        yield "comparison", _COMPARISONS[text]
    elif text in _JUNCTIONS and _OPERATION.search(parent):
        yield "condition", _JUNCTIONS[text]
    elif text in _TRUTHS and kind.lower() == text.lower():
        yield "constant", _TRUTHS[text]
    elif re.fullmatch("[0-9]{1,15}", text) and re.search("int|number", kind):
        yield "constant", str(int(text) + 1)
    elif is_condition:
        yield "condition", f"not ({text})" if language == "python" else f"(!({text}))"
    elif (
        parent == "return_statement" and text not in ("return", ";", _NOTHING.get(language, text)) and kind != "comment"
    ):
        yield "return", _NOTHING[language]


if __name__ == "__main__":
    sys.stdout.buffer.write(
        msgspec.json.encode(choose(msgspec.json.decode(sys.stdin.buffer.read(), type=list[Source])))
    )
