"""Compares four runs of the tests, and finds what the change has done to each test. No I/O."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from launcher.contract import views
from launcher.contract.checks import NamedTest
from launcher.contract.evidence_words import WEAKENING
from launcher.features.checks.results import Result, Results, Status
from launcher.features.evidence.heirs import heirs_of
from launcher.features.evidence.sources import Sources


@dataclass(frozen=True)
class Comparison:
    before: Results
    """The old tests on the old code."""
    old_on_new: Results
    new_on_old: Results
    after: Results
    """The new tests on the new code."""
    sources: Sources
    flaky: Sequence[NamedTest]
    is_in_the_code: Callable[[NamedTest], bool]
    """Whether it is a doctest, which comes and goes with the code around it."""

    @cached_property
    def findings(self) -> list[views.FoundTest]:
        """The weakened tests, then the rewritten ones, then those that miss the change."""
        of_old = [found for test, old in self.before.tests.items() if old.ran and (found := self._of_old(test))]
        named = {found["name"] for found in of_old}
        missing = [found for test in self.after.tests if str(test) not in named and (found := self._of_new(test))]
        ordered = sorted(of_old, key=lambda found: found["finding"] not in WEAKENING)
        return [*ordered, *self._rewritten_files(), *sorted(missing, key=lambda found: not found["byAssertion"])]

    @property
    def is_weakened(self) -> bool:
        return any(found["finding"] in WEAKENING for found in self.findings)

    @property
    def may_be_weakened(self) -> bool:
        """This does not depend on `new_on_old`."""
        suspects = (test for test, old in self.before.tests.items() if old.ran)
        return any(
            self.old_on_new.cannot_load(test)
            or self._is_broken(test)
            or (test in self._lost and test not in self._heirs)
            for test in suspects
        )

    @property
    def unexplained_files(self) -> list[str]:
        """Their old tests do not load on the new code, while their new ones pass on the old."""
        return [place for place in self._unloadable_places if place not in self._places_that_fail_on_old_code]

    def is_written_by_the_change(self, test: NamedTest) -> bool:
        return self.sources.is_edited(test) or self.after[test].ran > self.before[test].ran

    def is_always_red(self, test: NamedTest) -> bool:
        """It fails with and without the change, as one does that needs something that the sandbox lacks."""
        return self.before[test].failed and self.after[test].failed

    def _of_old(self, test: NamedTest) -> views.FoundTest | None:
        on_new, now = self.old_on_new[test], self.after[test]
        if test in self._lost and test not in self._heirs:
            is_skipped = _skips(now) > _skips(self.before[test])
            return _found(test, "skipped" if is_skipped else "fewer-cases" if now.ran else "gone", on_new)
        if not self._is_broken(test):
            return None
        forms = [*([test] if now.ran else []), *self._heirs.get(test, [])]
        if any(self.after[form].failed for form in forms):
            return _found(test, "broken", on_new)
        is_rewritten = any(map(self._fails_on_old_code, forms)) and not self._has_a_loosened_case(test)
        return _found(test, "rewritten" if is_rewritten else "loosened", on_new)

    def _of_new(self, test: NamedTest) -> views.FoundTest | None:
        if not self.after[test].passed or self._is_excused(test):
            return None
        if self.new_on_old[test].failed:
            return _found(test, "misses-the-change", self.new_on_old[test])
        if self.new_on_old.cannot_load(test) and self.is_written_by_the_change(test):
            return _found(test, "misses-the-change", Result({}, self.new_on_old.why_unloadable(test.place)))
        if self.before[test].failed and self.old_on_new[test].passed:
            return _found(test, "misses-the-change", self.before[test])
        return None

    def _rewritten_files(self) -> Iterator[views.FoundTest]:
        """One renamed import fails hundreds of tests. Those that were not edited count as one, by their file."""
        for place in self._unloadable_places:
            if place in self._places_that_fail_on_old_code:
                yield _found(NamedTest(place, ""), "rewritten", Result({}, self.old_on_new.why_unloadable(place)))

    def _is_broken(self, test: NamedTest) -> bool:
        if self.old_on_new.cannot_load(test):
            return self.sources.is_edited(test)
        return self.old_on_new[test].failed and not (self.is_always_red(test) or self._is_excused(test))

    def _is_excused(self, test: NamedTest) -> bool:
        has_failed = any(results[test].failed for results in (self.before, self.old_on_new, self.new_on_old))
        return has_failed and test.is_among(self.flaky) and not self.is_written_by_the_change(test)

    def _fails_on_old_code(self, test: NamedTest) -> bool:
        return self.new_on_old[test].failed or self.new_on_old.cannot_load(test)

    def _has_a_loosened_case(self, test: NamedTest) -> bool:
        """A case can be found again by its name only while the function has the same cases as before."""
        old, new = self.old_on_new[test].cases, self.new_on_old[test].cases
        broken = (name for name, status in old.items() if status is Status.FAILED)
        return old.keys() == new.keys() and any(new[name] is not Status.FAILED for name in broken)

    @cached_property
    def _places_that_fail_on_old_code(self) -> set[str]:
        own = {test.place for test in self.after.tests if self._fails_on_old_code(test)}
        return own | {old.place for old, heirs in self._heirs.items() if any(map(self._fails_on_old_code, heirs))}

    @cached_property
    def _unloadable_places(self) -> list[str]:
        return list(dict.fromkeys(test.place for test in self.before.tests if self.old_on_new.cannot_load(test)))

    @cached_property
    def _lost(self) -> dict[NamedTest, int]:
        """How many cases each old test no longer runs. Cases that are made from the code may go with it."""
        lost = {}
        for test, old in self.before.tests.items():
            expected = min(old.ran, len(self.old_on_new[test].cases) or old.ran)
            if expected > self.after[test].ran and not self.is_in_the_code(test):
                lost[test] = expected - self.after[test].ran
        return lost

    @cached_property
    def _heirs(self) -> dict[NamedTest, list[NamedTest]]:
        """Nothing makes up for a skip."""
        lost = {
            test: cases for test, cases in self._lost.items() if _skips(self.after[test]) <= _skips(self.before[test])
        }
        gained = {test: now.ran - len(self.before[test].cases) for test, now in self.after.tests.items()}
        return heirs_of(lost, {test: cases for test, cases in gained.items() if cases > 0}, self.sources)


def _skips(result: Result) -> int:
    return len(result.cases) - result.ran


def _found(test: NamedTest, finding: views.Finding, failure: Result) -> views.FoundTest:
    return {"name": str(test), "finding": finding, "message": failure.message, "byAssertion": failure.by_assertion}
