"""Where the marks of the report's charts go."""

import pytest

from launcher.system.clock import time_text as at
from launcher.web.charts import MOST_TICKS, chart_of

START = 1_800_000_000


@pytest.mark.parametrize("length", [4, 200, 8 * 3600, 3 * 86400, 400 * 86400])
def test_both_charts_share_an_axis_that_covers_what_happened(length):
    quarters = [at(START + length * index // 4) for index in range(5)]
    spans = [
        {"thread": "a", "task": "T-1", "kind": "work", "began": quarters[0], "ended": quarters[2]},
        {"thread": "a", "task": "T-1", "kind": "answer", "began": quarters[1], "ended": None},
    ]
    landed = [{"thread": "b", "task": None, "at": quarters[3], "branch": "main", "commit": "c"}]
    spend = [{"at": quarters[1], "usd": 2}, {"at": quarters[4], "usd": 7}]
    chart = chart_of({"until": quarters[4], "timeline": {"spans": spans, "landed": landed, "spend": spend}})
    task, thread = chart.lanes
    assert [(bar.look, bar.x, bar.width) for bar in task.bars] == [("you", 25, 75), ("work", 0, 50)]
    assert (thread.name, thread.landings) == ("b", [(75, landed[0])])
    assert chart.plot.levels[-1] == (0, "$8.00") and chart.plot.line == "M0 100H25.0V75.00H100.0V12.50H100"
    later = chart_of({"until": at(START + 50 * length), "timeline": {"spans": spans, "landed": [], "spend": []}})
    assert [(bar.x, bar.width) for bar in later.lanes[0].bars] == [(40, 60), (0, 80)]
    assert 2 <= len({label for _, label in chart.ticks}) == len(chart.ticks) <= MOST_TICKS
