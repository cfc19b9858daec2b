"""Why the report puts a piece of work first, or calls it backed."""

import pytest

from launcher.features.overview.reading import reading_of

FLAG = {"reason": "The spec contradicts a test."}
WITHOUT_EVIDENCE = "It landed without evidence."


def evidence(verdict, *, backed):
    return {
        "verdict": verdict,
        "backed": backed,
        "why": f"It is {verdict}.",
        "tests": [],
        "killed": [{}],
        "survivors": [],
        "size": {"files": 1, "added": 1, "removed": 0},
    }


TESTED = evidence("tested", backed=True)
UNTESTED, UNKNOWN = evidence("untested", backed=False), evidence("unknown", backed=False)


@pytest.mark.parametrize(
    ("landed", "flags", "expected"),
    [
        ([], [], (None, None, None)),
        ([], [FLAG], ("first", None, None)),
        ([TESTED], [], ("backed", "tested", "It is tested.")),
        ([TESTED], [FLAG], ("first", "tested", "It is tested.")),
        ([TESTED, UNTESTED, UNKNOWN], [], ("first", "unknown", "It is unknown.")),
        ([None, UNTESTED], [], ("first", "untested", "It is untested.")),
        ([None, TESTED], [], ("first", None, WITHOUT_EVIDENCE)),
        ([None], [], ("first", None, WITHOUT_EVIDENCE)),
    ],
)
def test_the_reason_is_that_of_the_least_shown_landing(landed, flags, expected):
    reading = reading_of(landed, flags)

    assert (reading["reading"], reading["verdict"], reading["reason"]) == expected
