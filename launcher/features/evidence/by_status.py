"""Gathers the evidence for a change in a project without `tests`. Whole checks stand in, and their statuses decide."""

from collections.abc import Awaitable, Callable
from functools import partial

from launcher.contract import views
from launcher.contract.checks import CheckOutcome
from launcher.contract.phrases import some_of
from launcher.contract.text import one_line
from launcher.features.checks.file_kinds import Kind
from launcher.features.evidence import verdicts
from launcher.features.evidence.change import Change
from launcher.git.changes import ABSENT
from launcher.records.checks import CheckRun
from launcher.system.waiting import both


async def by_status(
    change: Change,
    old_on_new: str,
    new_on_old: str,
    check: Callable[[str], Awaitable[CheckRun]],
    on_cleared: Callable[[], None],
) -> views.Found:
    """`check` gives a red result only for a commit that has failed steadily."""
    deleted = [one_line(path) for path in change.paths(Kind.MODULE) if change.files[path].new_mode == ABSENT]
    if deleted and not change.modules:
        return verdicts.found("weakened", f"It deletes {some_of(deleted, 3)}, and adds no test.")

    async def check_old_tests() -> CheckRun:
        if (run := await check(old_on_new)).ok:
            on_cleared()
        return run

    old, new = await both(check_old_tests, partial(check, new_on_old))
    for run in (old, new):
        if run.outcome is CheckOutcome.SETUP_FAILED:
            return verdicts.found("unknown", "The set-up fails on a mix of old and new files.", run.end_of_log())
    if not (old.ok and new.ok) and not (own := await check(change.merged)).ok:
        return verdicts.found("unknown", "The check fails on the change itself.", own.end_of_log())
    found = verdicts.of_statuses(old_tests_pass=old.ok, new_tests_pass=new.ok, has_code=change.has_code)
    finding: views.Finding = "misses-the-change" if old.ok else "loosened" if new.ok else "rewritten"
    for test in (new if old.ok else old).failing:
        found["tests"].append({"name": str(test), "finding": finding, "message": None, "byAssertion": False})
    return found
