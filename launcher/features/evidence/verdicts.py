"""Gives a change its verdict, and says why. The first that applies is taken. No I/O."""

from collections import Counter
from collections.abc import Sequence

from launcher.contract import views
from launcher.contract.evidence_words import WEAKENING
from launcher.contract.phrases import counted, some_of
from launcher.features.evidence.comparison import Comparison

MOST_TESTS = 100
LOG_CHARACTERS = 2000

_WEAKENED = {
    "gone": "gone",
    "skipped": "skipped",
    "fewer-cases": "cut down",
    "loosened": "loosened",
    "broken": "broken",
}


def found(verdict: views.Verdict, why: str, log: str | None = None) -> views.Found:
    end_of_log = log[-LOG_CHARACTERS:] if log else None
    return {"verdict": verdict, "why": why, "tests": [], "before": None, "after": None, "flaky": [], "log": end_of_log}


def without_a_test(*, has_code: bool) -> views.Found:
    if has_code:
        return found("untested", "Code changed, and no test fails without the change.")
    return found("no-code", "Only tests or documents changed.")


def of_comparison(comparison: Comparison, flaky: Sequence[str], *, has_code: bool) -> views.Found:
    return {
        **_verdict(comparison, has_code),
        "tests": comparison.findings[:MOST_TESTS],
        "before": comparison.before.counts(),
        "after": comparison.after.counts(),
        "flaky": list(flaky[:MOST_TESTS]),
    }


def _verdict(comparison: Comparison, has_code: bool) -> views.Found:
    tally = Counter(test["finding"] for test in comparison.findings)
    if weakened := [f"{tally[finding]} {_WEAKENED[finding]}" for finding in WEAKENING if tally[finding]]:
        return found("weakened", f"Of the old tests: {', '.join(weakened)}.")
    if tally["rewritten"]:
        return found("changes-behaviour", f"It changes what {counted(tally['rewritten'], 'old test')} expected.")
    if files := comparison.unexplained_files:
        return found("unknown", f"The old tests of {some_of(files, 3)} do not load or do not end on the new code.")
    if has_code and (missing := tally["misses-the-change"]):
        return found("tested", f"Without the change, {counted(missing, 'test')} would fail.")
    return without_a_test(has_code=has_code)


def of_statuses(*, old_tests_pass: bool, new_tests_pass: bool, has_code: bool) -> views.Found:
    """For a project without `tests`. The old tests were run on the new code, and the new tests on the old code."""
    match old_tests_pass, new_tests_pass:
        case False, True:
            return found("weakened", "The old tests fail on the new code, and the new tests pass on the old code too.")
        case False, False:
            return found("changes-behaviour", "The old tests fail on the new code, and the new ones on the old.")
        case True, False if has_code:
            return found("tested", "With the new tests, the check fails on the old code.")
    return without_a_test(has_code=has_code)
