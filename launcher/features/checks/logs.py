"""Finds the names of the failed tests in a check's log, which is all that a check leaves. No I/O."""

import re

from launcher.contract.checks import NamedTest
from launcher.contract.text import one_line

MOST = 100

_FAILURES = [
    re.compile(pattern)
    for pattern in (
        r"(?:FAILED|ERROR) (?P<place>[^\s:]+)::(?P<name>[^\s\[]+).*",  # pytest
        r"ERROR (?P<place>\S+\.py)(?: - .*)?",  # pytest, for a file that does not load
        r"(?:FAIL|ERROR): (?P<name>\w+) \([\w.]+\).*",  # unittest
        r"FAIL +(?P<place>\S+) > (?P<name>.+)",  # Vitest
        r"● (?!Console$|Test suite failed to run$)(?P<name>.+)",  # Jest
        r"✖ (?P<name>.+) \([\d.]+ms\)",  # node:test
        r"not ok \d+ - (?P<name>[^#]+)",  # TAP
        r"--- FAIL: (?P<name>[^\s/]+).*",  # Go
        r"test (?P<name>\S+) \.\.\. FAILED",  # Cargo
    )
]
_BETWEEN_SUITES = re.compile(" [>›] ")  # noqa: RUF001 - Jest prints this character
_SUMMARY = "✖ failing tests:"
"""Above this line, node:test also marks the suites around a failed test."""


def failing_in(log: str) -> list[NamedTest]:
    found: dict[NamedTest, None] = {}
    for line in log.rpartition(_SUMMARY)[2].splitlines():
        text = line[:500].strip()
        if match := next(filter(None, (pattern.fullmatch(text) for pattern in _FAILURES)), None):
            parts = match.groupdict()
            found[named(parts.get("place", ""), parts.get("name", ""))] = None
    return list(found)[:MOST]


def named(place: str, name: str) -> NamedTest:
    return NamedTest(one_line(place, 300), one_line(_BETWEEN_SUITES.sub("::", name), 300))
