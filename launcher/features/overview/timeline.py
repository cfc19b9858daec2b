"""Turns spans and charges into the report's times and its timeline, whose size has a limit. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import get_args

from launcher.contract.report import Landed, SpanKind, SpendPoint, Stretch, Timeline, Waited
from launcher.records.history import Member, Span

MOST_SPANS = 2000
MOST_LANDED = 500
MOST_POINTS = 200
FINEST_SHARE = 1 / 1000
"""Two spans of one thread and kind are drawn as one if less than this share of the timeline lies between them."""


def clipped(spans: Iterable[Span], since: str) -> list[Span]:
    """A span never ends before it begins, though the clock may have been set back."""
    begins = ((span, max(span.began, since)) for span in spans)
    return [Span(span.thread_id, span.kind, began, span.ended and max(span.ended, began)) for span, began in begins]


def time_waited(spans: Sequence[Span], until: str) -> dict[SpanKind, Waited]:
    """The spans are in the order of their beginnings."""
    waited: dict[SpanKind, Waited] = {}
    for kind in (kind for kind in get_args(SpanKind) if kind != "work"):
        of_kind = [span for span in spans if span.kind == kind]
        each = (_joined(lane, 0, until) for lane in _lanes(of_kind))
        waited[kind] = {
            "seconds": _length(_joined(of_kind, 0, until), until),
            "threadSeconds": _length([span for lane in each for span in lane], until),
        }
    return waited


def timeline(
    spans: Sequence[Span],
    members: Mapping[int, Member],
    landed: list[Landed],
    charges: Sequence[tuple[str, float | None]],
    until: str,
) -> Timeline:
    last = max((span.ended or span.began for span in spans), default=until)
    gap = _between(spans[0].began, last) * FINEST_SHARE if spans else 0
    drawn = [span for lane in _lanes(spans) for span in _joined(lane, gap, until)]
    drawn.sort(key=lambda span: span.ended or until)
    kept = sorted(drawn[-MOST_SPANS:], key=lambda span: span.began)
    return {
        "spans": [_stretch(span, members[span.thread_id]) for span in kept],
        "landed": landed[-MOST_LANDED:],
        "spend": _running_total(charges),
        "cut": len(drawn) > MOST_SPANS or len(landed) > MOST_LANDED,
    }


def _stretch(span: Span, member: Member) -> Stretch:
    return {"thread": member.name, "task": member.task, "kind": span.kind, "began": span.began, "ended": span.ended}


def _running_total(charges: Sequence[tuple[str, float | None]]) -> list[SpendPoint]:
    """The time from the first charge to the last is cut into equal parts, and each keeps its last point."""
    points: dict[int, SpendPoint] = {}
    total, whole = 0.0, _between(charges[0][0], charges[-1][0]) if charges else 0
    for at, cost in charges:
        if cost is not None:
            total += cost
            part = int(_between(charges[0][0], at) / (whole or 1) * (MOST_POINTS - 1))
            points[part] = {"at": at, "usd": round(total, 8)}
    return list(points.values())


def _lanes(spans: Iterable[Span]) -> Iterable[list[Span]]:
    lanes = defaultdict(list)
    for span in spans:
        lanes[span.thread_id, span.kind].append(span)
    return lanes.values()


def _joined(spans: Iterable[Span], gap: float, until: str) -> list[Span]:
    """Makes one span of those that overlap, or lie no more than `gap` seconds apart."""
    joined: list[Span] = []
    for span in spans:
        if joined and _between(joined[-1].ended or until, span.began) <= gap:
            last = joined.pop()
            joined.append(
                Span(last.thread_id, last.kind, last.began, last.ended and span.ended and max(last.ended, span.ended))
            )
        else:
            joined.append(span)
    return joined


def _length(spans: Iterable[Span], until: str) -> float:
    return round(sum(max(0.0, _between(span.began, span.ended or until)) for span in spans), 3)


def _between(earlier: str, later: str) -> float:
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()
