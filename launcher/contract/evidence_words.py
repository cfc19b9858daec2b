"""Evidence in words, for a person, an author and a reviewer alike."""

from launcher.contract import views
from launcher.contract.phrases import counted, some_of

WEAKENING: dict[views.Finding, str] = {
    "gone": "no longer runs, and no new test takes its place",
    "skipped": "is now skipped",
    "fewer-cases": "now runs fewer cases",
    "loosened": "fails on the new code as it was written, and its new form passes on the old code too",
    "broken": "passed on the old code, and fails on the new",
}
FINDINGS: dict[views.Finding, str] = {
    **WEAKENING,
    "rewritten": "expected the old behaviour, and now expects the new",
    "misses-the-change": "fails without the change",
}


def is_shown_by_a_test(gathered: views.Gathered) -> bool:
    """A test that only imports a new name fails on the old code too, and that shows nothing."""
    return bool(gathered["killed"]) or any(test["byAssertion"] for test in gathered["tests"])


def of_test(test: views.FoundTest, *, with_message: bool = True) -> str:
    message = f": {test['message']}" if test["message"] and with_message else ""
    return f"{test['name']} {FINDINGS[test['finding']]}{message}"


def of_mutant(mutant: views.Mutant) -> str:
    return f"{mutant['file']}:{mutant['line']}: `{mutant['text']}` -> `{mutant['replacement']}`"


def of_flag(flag: views.Flag) -> str:
    return f"{flag['by']} {'gave up' if flag['givesUp'] else 'flags'}: {flag['text']}"


def of_size(size: views.Size) -> str:
    return f"{counted(size['files'], 'file')}, +{size['added']} -{size['removed']}"


def of_counts(evidence: views.Evidence) -> str | None:
    def text(counts: views.Counts) -> str:
        return ", ".join(f"{number} {what}" for what, number in counts.items() if number or what == "passed")

    before, after = evidence["before"], evidence["after"]
    return f"Before: {text(before)}. After: {text(after)}." if before and after else None


def remarks(evidence: views.Evidence) -> list[str]:
    """All that is said besides the verdict, the tests, the survivors and the flags."""
    killed, survivors = len(evidence["killed"]), len(evidence["survivors"])
    found = [
        of_counts(evidence),
        f"Its tests kill {killed} of {counted(killed + survivors, 'mutant')}." if killed + survivors else None,
        f"These are flaky, and decided nothing: {some_of(evidence['flaky'])}." if evidence["flaky"] else None,
        *evidence["notes"],
        f"This is uncommitted, and does not land: {some_of(evidence['uncommitted'])}."
        if evidence["uncommitted"]
        else None,
    ]
    return [text for text in found if text]


def as_lines(evidence: views.Evidence, most: int = 10, *, with_messages: bool = True) -> list[str]:
    """A failure's message may show what the project's `copy` brings in."""
    tests = evidence["tests"]
    return [
        f"{evidence['verdict']}: {evidence['why']} ({of_size(evidence['size'])})",
        *(f"- {of_test(test, with_message=with_messages)}" for test in tests[:most]),
        *([f"- and {len(tests) - most} more"] if len(tests) > most else []),
        *remarks(evidence),
        *(f"- No test notices {of_mutant(mutant)}" for mutant in evidence["survivors"]),
        *map(of_flag, evidence["flags"]),
    ]
