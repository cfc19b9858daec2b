"""Finds the text of each test in the files that a change touches, by its name and its indentation. No I/O."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from launcher.contract.checks import NamedTest
from launcher.features.checks.file_kinds import place_of

_DECLARED = re.compile(
    r"""\b(?:def|func|fn|void|function|class) +(\w+)"""
    r"""|\b(?:it|test|describe|suite|context)\b[\w.]*[ (]\s*(['"`])(.*?)\2"""
)
_MARKS = ("@", "#[")
"""What stands above a function and belongs to it."""
_CLOSERS = (")", "]", "}")


@dataclass(frozen=True)
class Block:
    path: str
    start: int
    stop: int
    text: str


class Files:
    """One side of a change's test files."""

    def __init__(self, contents: Mapping[str, bytes]) -> None:
        self._lines = {path: text.decode(errors="replace").splitlines(keepends=True) for path, text in contents.items()}
        self._declared: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
        self._paths: defaultdict[str, list[str]] = defaultdict(list)
        for path, lines in self._lines.items():
            for place in {place_of(path), path, ""}:
                self._paths[place].append(path)
            for number, line in enumerate(lines):
                if found := _DECLARED.search(line[:500]):
                    self._declared[path, found[1] or found[3]].append(number)

    def block(self, test: NamedTest) -> Block | None:
        """None if its name is made up when it runs, or it is inherited from another file."""
        for path in self._paths.get(test.place, ()):
            start = 0
            for outer in test.name.split("::")[:-1]:
                start = next((each for each in self._declared.get((path, outer), ()) if each >= start), start)
            numbers = self._declared.get((path, test.function), [])
            if (number := next((each for each in numbers if each >= start), None)) is not None:
                lines = self._lines[path]
                first, stop = _beginning(lines, number), _end(lines, number)
                return Block(path, first, stop, "".join(lines[first:stop]))
        return None

    def with_blocks_of(self, other: "Files", tests: Iterable[NamedTest]) -> dict[str, bytes]:
        """The files that hold these tests, each with the other side's text in the place of its own."""
        pairs = {(ours, theirs) for test in tests if (ours := self.block(test)) and (theirs := other.block(test))}
        changed: dict[str, list[str]] = {}
        for ours, theirs in sorted(pairs, key=lambda pair: -pair[0].start):
            lines = changed.setdefault(ours.path, list(self._lines[ours.path]))
            lines[ours.start : ours.stop] = [f"{theirs.text.rstrip()}\n"]
        return {path: "".join(lines).encode() for path, lines in changed.items()}


class Sources:
    def __init__(self, versions: Mapping[str, tuple[bytes, bytes]]) -> None:
        self.old = Files({path: old for path, (old, _) in versions.items()})
        self.new = Files({path: new for path, (_, new) in versions.items()})

    def is_edited(self, test: NamedTest) -> bool:
        """Whether the change has added or edited the test's own text."""
        old, new = self.old.block(test), self.new.block(test)
        return bool(new and (not old or old.text.split() != new.text.split()))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _beginning(lines: list[str], number: int) -> int:
    depth, first = _depth(lines[number]), number
    for above in range(number - 1, max(-1, number - 2000), -1):
        text, is_level = lines[above].strip(), _depth(lines[above]) == depth
        if text.startswith(_MARKS) and is_level:
            first = above
        elif text and (_depth(lines[above]) < depth or (is_level and not text.startswith((")", "]", "#")))):
            break
    return first


def _end(lines: list[str], number: int) -> int:
    depth, stop = _depth(lines[number]), number + 1
    for below in range(number + 1, len(lines)):
        text = lines[below].strip()
        if text and _depth(lines[below]) <= depth and not (_depth(lines[below]) == depth and text.startswith(_CLOSERS)):
            break
        stop = below + 1 if text else stop
    return stop
