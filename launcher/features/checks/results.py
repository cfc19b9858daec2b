"""What one run of a project's tests has shown, test by test. No I/O."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from launcher.contract import views
from launcher.contract.checks import NamedTest


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    """This includes a failure that the test is marked to expect."""


@dataclass(frozen=True)
class Result:
    """Of one test function. The names of its cases may differ from run to run, as when they hold the time of day."""

    cases: Mapping[str, Status]
    message: str | None = None
    """How the first of its cases failed."""
    by_assertion: bool = False

    @property
    def failed(self) -> bool:
        return Status.FAILED in self.cases.values()

    @property
    def passed(self) -> bool:
        return bool(self.ran) and not self.failed

    @property
    def ran(self) -> int:
        return sum(status is not Status.SKIPPED for status in self.cases.values())


ABSENT = Result({})


@dataclass(frozen=True)
class Results:
    tests: Mapping[NamedTest, Result] = field(default_factory=dict)
    unloadable: Mapping[str, str] = field(default_factory=dict)
    """Why, by the place of each file or package that does not load."""
    is_missing: bool = False
    """The runner ended before it had written a report, so no test is known to load."""

    def __getitem__(self, test: NamedTest) -> Result:
        return self.tests.get(test, ABSENT)

    def cannot_load(self, test: NamedTest) -> bool:
        return test not in self.tests and (self.is_missing or test.place in self.unloadable)

    def why_unloadable(self, place: str) -> str:
        return self.unloadable.get(place, "the tests do not load, or do not end")

    def failing(self) -> list[NamedTest]:
        return [test for test, result in self.tests.items() if result.failed]

    def counts(self) -> views.Counts:
        found = Counter(status for result in self.tests.values() for status in result.cases.values())
        failed = found[Status.FAILED] + len(self.unloadable)
        return {"passed": found[Status.PASSED], "failed": failed, "skipped": found[Status.SKIPPED]}

    def with_tests(self, tests: Mapping[NamedTest, Result]) -> "Results":
        return replace(self, tests={**self.tests, **tests})

    def with_places(self, places: Collection[str], other: "Results") -> "Results":
        """All that is in these places is taken from the other."""
        tests = {test: result for test, result in self.tests.items() if test.place not in places}
        unloadable = {place: why for place, why in self.unloadable.items() if place not in places}
        return Results(tests | dict(other.tests), unloadable | dict(other.unloadable), other.is_missing)


def reconciled(first: Results, second: Results) -> tuple[Results, list[NamedTest]]:
    """Of two runs of one tree. Returns the tests that failed in only one, which count as passed."""
    if first.is_missing or second.is_missing:
        return second if first.is_missing else first, []
    mended = {test: second[test] for test in first.failing() if second[test].passed}
    broken = [test for test in second.failing() if first[test].passed]
    return second.with_tests(first.tests).with_tests(mended), [*mended, *broken]
