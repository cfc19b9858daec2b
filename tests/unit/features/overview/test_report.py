import time
from datetime import datetime

import pytest

from launcher.cli.report_text import as_text
from launcher.client.display.times import moment
from launcher.contract.sums import total_cost
from launcher.features.overview.timeline import MOST_POINTS, MOST_SPANS, clipped, time_waited, timeline
from launcher.records.history import Member, Span
from launcher.system.clock import time_text as at


@pytest.fixture
def two_hours_east():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EAST-2")
        time.tzset()
        yield
    time.tzset()


def test_a_time_is_local_and_a_time_of_day_has_passed(two_hours_east):
    now = datetime.fromisoformat("2026-03-02T08:30+02:00").timestamp()
    expected = {
        "8h": "03-01T22:30",
        "2d": "02-28T06:30",
        "22:00": "03-01T20:00",
        "7:15": "03-02T05:15",
        "2026-03-01": "02-28T22:00",
        "2026-03-01T10:00Z": "03-01T10:00",
    }
    assert {text: moment(text, now)[5:16] for text in expected} == expected
    for text in ("", "8", "25:00", "yesterday", "0001-01-01"):
        with pytest.raises(ValueError, match="is no time"):
            moment(text, now)


def test_threads_that_wait_together_lose_that_time_once():
    spans = [Span(1, "provider", at(0), at(30)), Span(2, "provider", at(20), at(40)), Span(1, "provider", at(90), None)]
    assert time_waited(clipped(spans, at(10)), at(100))["provider"] == {"seconds": 40, "threadSeconds": 50}


def test_the_timeline_of_a_long_run_is_bounded_and_keeps_its_total():
    members = {n: Member(n, f"t{n}", "coder", None, None, False, None, {}, {}) for n in range(50)}
    spans = [Span(n % 50, "work", at(n), at(n + 0.5)) for n in range(10_000)]
    drawn = timeline(spans, members, [], [(at(n), 0.5) for n in range(10_000)], at(10_000))
    assert (len(drawn["spans"]), drawn["cut"], drawn["spans"][-1]["began"]) == (MOST_SPANS, True, at(9999))
    assert len(drawn["spend"]) <= MOST_POINTS and drawn["spend"][-1]["usd"] == 5000


def test_twenty_tasks_and_many_needs_fit_one_screen():
    cost = total_cost([{"usd": 12.5, "known": True}, {"usd": None, "known": False}])
    row = {"title": "A long title " * 9, "status": "to-approve", "after": [], "threads": ["t"], "check": "passed"}
    row |= {"commits": [{"id": "a" * 40, "branch": "main"}] * 12, "attempts": 3, "cost": cost}
    row |= {"compactions": {"count": None, "known": False}}
    row |= {"reading": None, "reason": None, "verdict": None, "size": None, "flags": [], "coders": []}
    row |= {"pullRequest": None}
    report = {
        "flakes": [],
        "work": None,
        "project": "app",
        "since": at(0),
        "until": at(9e4),
        "spent": cost,
        "other": [row | {"task": None}],
    }
    report |= {"teams": [{"thread": "pm", "branch": "main"}]}
    report |= {"tasks": [row | {"task": f"T-{n}"} for n in range(20)]}
    need = {"kind": "question", "thread": "t", "task": None, "command": "mosaic answer t TEXT"}
    report |= {"needs": [need | {"text": "asks: " + "why\n" * 99}] * 9}
    report |= {"budgets": [{"thread": "pm", "budget": 20, "spent": 12.5, "cost": {"usd": 12.5, "known": True}}]}
    report |= {"waited": time_waited([Span(1, kind, at(0), None) for kind in ("provider", "answer")], at(9e3))}
    lines = [line for line, _ in as_text(report, 80, 40)]
    assert len(lines) < 40 and max(map(len, lines)) <= 80
    assert [line.split()[-2:] for line in lines if line.startswith("T-")] == [["≥$12.50", "?"]] * 20
    assert "And 5 more. `mosaic needs` has them all." in lines

    size, flag = {"files": 2, "added": 1000, "removed": 20}, {"by": "t", "text": "Look " * 99, "givesUp": False}
    landed = [{"reading": "backed", "verdict": "tested"}] * 12 + [{"reading": "first", "verdict": "untested"}] * 7
    landed.append({"reading": "first", "verdict": "tested", "flags": [flag]})
    report["tasks"] = [
        row | how | {"size": size, "reason": "Why. " * 30} for row, how in zip(report["tasks"], landed, strict=True)
    ]
    lines = [line for line, _ in as_text(report, 80, 40)]
    assert len(lines) < 40 and max(map(len, lines)) <= 80
    first = lines.index("Read first (8)")
    assert lines[first + 1].startswith("T-19") and lines[first + 2].startswith("  t flags: Look")
    assert sum(line.startswith("  untested: Why.") for line in lines) == 7
