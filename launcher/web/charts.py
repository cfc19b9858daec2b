"""Works out where the marks of a report's timeline and spend plot go. No I/O.

Positions are percentages, so that a chart takes the width of any screen while its text keeps its size.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from launcher.client.display.figures import age_text
from launcher.client.display.report_words import WAITS
from launcher.contract.phrases import dollars
from launcher.contract.report import Landed, Report, SpanKind, SpendPoint

LOOKS = {
    "work": "worked",
    "landing": "in the queue or in review",
    "held": "waited for a provider, a free sandbox or its PM",
    "you": "waited for you",
}
"""The kinds of bar, with their legends."""
LAYERS = ("landing", "you", "work", "held")
"""Each is drawn over those before it. A PM works while its question is open, and a provider holds up a turn."""
MOST_TICKS = 7
OPEN_END = 0.25
"""The axis is longer by at most this share, to show the waits that go on."""

_WAITS: dict[SpanKind, str] = {
    **WAITS,
    "owner": "its PM's answer",
    "queue": "its turn in the queue",
    "check": "the check",
    "review": "a reviewer",
}
_LOOK_OF: dict[SpanKind, str] = {
    "work": "work",
    "queue": "landing",
    "check": "landing",
    "review": "landing",
    "provider": "held",
    "slot": "held",
    "owner": "held",
    "answer": "you",
    "approval": "you",
    "blocked": "you",
}
_DAY = 86400
_TICK_SECONDS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200)


@dataclass(frozen=True)
class Bar:
    look: str
    x: float
    width: float
    text: str


@dataclass
class Lane:
    """One task with all its threads, or one thread that has no task."""

    name: str
    bars: list[Bar] = field(default_factory=list)
    landings: list[tuple[float, Landed]] = field(default_factory=list)
    seconds: dict[tuple[str, SpanKind], float] = field(default_factory=lambda: defaultdict(float))
    began: str | None = None

    @property
    def summary(self) -> str:
        return "; ".join(_did(thread, kind, length) for (thread, kind), length in self.seconds.items())


@dataclass(frozen=True)
class Plot:
    line: str
    """An SVG path in a square of 100, whose top is the highest level."""
    levels: list[tuple[float, str]]
    samples: list[SpendPoint]
    """A few of the points, for the text alternative."""


@dataclass(frozen=True)
class Chart:
    ticks: list[tuple[float, str]]
    lanes: list[Lane]
    plot: Plot | None


@dataclass(frozen=True)
class _Axis:
    first: float
    length: float

    def x(self, seconds: float) -> float:
        return round(100 * (seconds - self.first) / self.length, 2)

    def ticks(self) -> list[tuple[float, str]]:
        """At round times of this machine's zone, and not so near an end that the label would be cut."""
        least = self.length / MOST_TICKS
        step = next((step for step in _TICK_SECONDS if step >= least), math.ceil(least / _DAY) * _DAY)
        form = "%b %-d" if step >= _DAY else "%a %H:%M" if self.length > _DAY else "%H:%M" if step >= 60 else "%H:%M:%S"
        offset = datetime.fromtimestamp(self.first).astimezone().utcoffset()
        start = self.first + -(self.first + (offset.total_seconds() if offset else 0)) % step
        times = (round(start) + step * index for index in range(MOST_TICKS + 1))
        return [(self.x(at), f"{datetime.fromtimestamp(at):{form}}") for at in times if 4 <= self.x(at) <= 96]


def chart_of(report: Report) -> Chart | None:
    """Both charts have one time axis, which covers only the time in which something happened.

    A wait that goes on runs off its end. A question that has been open for hours would otherwise squeeze all the work.
    """
    timeline, until = report["timeline"], report["until"]
    times = [
        *(_seconds(at) for span in timeline["spans"] for at in (span["began"], span["ended"]) if at),
        *(_seconds(until) for span in timeline["spans"] if span["kind"] == "work" and not span["ended"]),
        *(_seconds(landing["at"]) for landing in timeline["landed"]),
        *(_seconds(point["at"]) for point in timeline["spend"]),
    ]
    if not times:
        return None
    first, length = min(times), max(times) - min(times)
    if any(not span["ended"] for span in timeline["spans"]):
        length = min(length * (1 + OPEN_END), _seconds(until) - first)
    axis = _Axis(first, max(length, 2))
    return Chart(axis.ticks(), _lanes(report, axis), _plot(timeline["spend"], axis))


def _lanes(report: Report, axis: _Axis) -> list[Lane]:
    lanes: dict[tuple[str | None, str], Lane] = {}

    def lane_of(task: str | None, thread: str) -> Lane:
        return lanes.setdefault((task, task or thread), Lane(task or thread))

    for span in report["timeline"]["spans"]:
        lane, thread, kind = lane_of(span["task"], span["thread"]), span["thread"], span["kind"]
        began = _seconds(span["began"])
        length = max(0, _seconds(span["ended"] or report["until"]) - began)
        lane.began = lane.began or span["began"]
        lane.seconds[thread, kind] += length
        width = max(0.3, min(axis.x(axis.first + length), 100 - axis.x(began)))  # Even the shortest is to be seen.
        lane.bars.append(Bar(_LOOK_OF[kind], axis.x(began), width, _did(thread, kind, length)))
    for landing in report["timeline"]["landed"]:
        lane_of(landing["task"], landing["thread"]).landings.append((axis.x(_seconds(landing["at"])), landing))
    for lane in lanes.values():
        lane.bars.sort(key=lambda bar: LAYERS.index(bar.look))
    return list(lanes.values())


def _plot(points: list[SpendPoint], axis: _Axis) -> Plot | None:
    if not points or (total := points[-1]["usd"]) <= 0:
        return None
    unit = 10 ** math.floor(math.log10(max(total / 4, 0.01)))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= total / 4)
    count = math.ceil(total / step)
    stairs = (f"H{axis.x(_seconds(point['at']))}V{100 - 100 * point['usd'] / (count * step):.2f}" for point in points)
    levels = [(round(100 - 100 * index / count, 2), dollars(index * step)) for index in range(count + 1)]
    return Plot(f"M0 100{''.join(stairs)}H100", levels, points[:: -math.ceil(len(points) / 10)][::-1])


def _did(thread: str, kind: SpanKind, seconds: float) -> str:
    length = age_text(seconds) if seconds >= 1 else "under 1s"
    return f"{thread} worked {length}" if kind == "work" else f"{thread} waited {length} for {_WAITS[kind]}"


def _seconds(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()
