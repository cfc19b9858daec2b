"""What would otherwise grow for ever, and what has to stay right when it is cut back."""

from launcher.contract.checks import CheckOutcome, CheckPurpose
from launcher.records import checks
from launcher.records.checks import CheckRun


def add_run(records, thread_id, outcome, purpose=CheckPurpose.ASKED):
    log = records.checks.write_log(f"{purpose} {outcome}")
    records.checks.add(CheckRun(thread_id, purpose, "commit", "tree", outcome, True, None, 1, log))


def test_old_check_runs_go_with_their_logs_apart_from_each_threads_last(records, thread, monkeypatch):
    monkeypatch.setattr(checks, "KEPT", 2)
    add_run(records, thread.id, CheckOutcome.FAILED)
    add_run(records, thread.id, CheckOutcome.PASSED)
    add_run(records, None, CheckOutcome.TIMED_OUT)
    add_run(records, thread.id, CheckOutcome.FAILED, CheckPurpose.BATCH)
    add_run(records, thread.id, CheckOutcome.MACHINE_FAULT)
    records.checks.write_log("Its run was never added.")
    records.checks.prune()
    logs = sorted(path.read_text() for path in records.root.check_logs.iterdir())
    assert logs == ["asked machine-fault", "asked passed", "batch failed"]
    assert records.checks.last_of(thread.id).end_of_log() == "asked passed"


def test_old_charges_become_one_for_each_day_and_add_up_as_before(records, thread):
    for day, cost, estimated in ((1, 1, 0), (1, 2, 1), (1, None, 0), (1, None, 0), (2, 4, 0), (3, 8, 0), (3, 16, 0)):
        at = f"2026-01-0{day}T10:00:00.000Z"
        records.database.insert("charges", thread_id=thread.id, at=at, cost=cost, estimated=estimated)
    records.history.fold_charges(thread.id, before="2026-01-03")
    left = records.database.rows("SELECT substr(at, 10, 1), cost, estimated FROM charges ORDER BY at, cost")
    assert [*map(tuple, left)] == [("1", None, 0), ("1", 3, 1), ("2", 4, 0), ("3", 8, 0), ("3", 16, 0)]
