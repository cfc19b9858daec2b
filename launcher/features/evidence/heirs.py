"""Finds the new tests that old ones were moved into, renamed to or replaced by. No I/O.

Each case that no longer runs needs a new case in its place, so one new test cannot stand in for fifty.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

from launcher.contract.checks import NamedTest
from launcher.features.evidence.sources import Files, Sources

MOST_PAIRS = 100_000
"""Of more pairs of old and new tests, only those with one name are compared."""

_CALL = re.compile(r"(\w+)\(")
_OF_EVERY_TEST = re.compile(
    r"(?i:assert\w*|\w*equal\w*|errorf?|fatalf?)|to[A-Z]\w*|expect|raises|throws|ok|parametrize|approx|test|it|Run"
)
_TOKEN = re.compile(r"\w+|\S")


@dataclass(frozen=True)
class _Text:
    tokens: list[str]
    calls: set[str]


def heirs_of(
    lost: Mapping[NamedTest, int], gained: Mapping[NamedTest, int], sources: Sources
) -> dict[NamedTest, list[NamedTest]]:
    """Both give a number of cases for each test. One whose lost cases are not all made up for is left out."""
    owed, spare = Counter(lost), Counter(gained)
    heirs: defaultdict[NamedTest, list[NamedTest]] = defaultdict(list)

    def hand_down(pairs: Iterable[tuple[NamedTest, NamedTest]]) -> None:
        for old, new in pairs:
            if cases := min(owed[old], spare[new]):
                owed[old] -= cases
                spare[new] -= cases
                heirs[old].append(new)

    by_function = defaultdict(list)
    for new in gained:
        by_function[new.function].append(new)
    hand_down((old, new) for old in lost for new in by_function[old.function])
    if len(+owed) * len(+spare) <= MOST_PAIRS:
        hand_down(_alike(+owed, +spare, sources))
    return {old: found for old, found in heirs.items() if not owed[old]}


def _alike(olds: Iterable[NamedTest], news: Iterable[NamedTest], sources: Sources) -> list[tuple[NamedTest, NamedTest]]:
    """The most alike come first."""
    new_texts = {new: _text(new, sources.new) for new in news}
    scored = []
    for old in olds:
        text = _text(old, sources.old)
        scored += [(score, old, new) for new, other in new_texts.items() if (score := _likeness(old, text, new, other))]
    return [(old, new) for _, old, new in sorted(scored, reverse=True)]


def _text(test: NamedTest, files: Files) -> _Text | None:
    if not (block := files.block(test)):
        return None
    body = block.text.replace(test.function, "", 1)
    calls = {name for name in _CALL.findall(body) if not _OF_EVERY_TEST.fullmatch(name)}
    return _Text(_TOKEN.findall(body)[:2000], calls)


def _likeness(old: NamedTest, text: _Text | None, new: NamedTest, other: _Text | None) -> float:
    """Zero unless the new test calls most of what the old one did, or reads almost the same."""
    if not (text and other):
        ratio = SequenceMatcher(None, old.name, new.name).quick_ratio()
        return ratio if ratio > 0.6 and old.place == new.place else 0
    ratio = SequenceMatcher(None, text.tokens, other.tokens).quick_ratio()
    return ratio if ratio > 0.9 or 2 * len(text.calls & other.calls) > len(text.calls) else 0
