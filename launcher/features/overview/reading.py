"""Decides whether a piece of work is to be read first or is backed by tests, and says why. No I/O."""

from collections.abc import Sequence

from launcher.contract import evidence_words, views
from launcher.contract.phrases import some_of
from launcher.contract.report import Reading


def reading_of(landed: Sequence[views.Evidence | None], flags: Sequence[views.Flag]) -> Reading:
    """`landed` has the evidence of each of its landings, or None for one that has none."""
    known = [evidence for evidence in landed if evidence]
    is_backed = bool(landed) and not flags and all(each and each["backed"] for each in landed)
    size: views.Size = {
        "files": sum(each["size"]["files"] for each in known),
        "added": sum(each["size"]["added"] for each in known),
        "removed": sum(each["size"]["removed"] for each in known),
    }
    # Backed evidence says nothing of a landing beside it that has none.
    telling = [each for each in known if all(landed) or not each["backed"]]
    shown = min(telling, key=lambda each: (each["backed"], views.BY_URGENCY.index(each["verdict"])), default=None)
    return {
        "reading": "backed" if is_backed else "first" if landed or flags else None,
        "reason": _reason(shown) if shown else "It landed without evidence." if landed else None,
        "verdict": shown["verdict"] if shown else None,
        "size": size if known else None,
        "flags": list(flags),
    }


def _reason(evidence: views.Evidence) -> str:
    verdict, tests = evidence["verdict"], evidence["tests"]
    if verdict in ("weakened", "changes-behaviour"):
        names = [
            test["name"].partition("::")[2] or test["name"] for test in tests if test["finding"] != "misses-the-change"
        ]
        return f"{evidence['why']} See {some_of(names, 3)}." if names else evidence["why"]
    if verdict == "tested" and not evidence_words.is_shown_by_a_test(evidence):
        if evidence["before"] is None:
            return "The check fails without it. Only a `tests` line can show more."
        return "Its tests fail without the change, but at no assertion, and they kill no mutant."
    survivors = len(evidence["survivors"])
    return f"{evidence['why']} Mutants that survive: {survivors}." if survivors else evidence["why"]
