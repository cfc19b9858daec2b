"""Adds up figures of which some may be unknown. A sum that is not exact is never 0."""

from collections.abc import Sequence

from launcher.contract.report import Count
from launcher.contract.views import Cost


def cost_figure(usd: float | None, *, known: bool, estimated: bool = False) -> Cost:
    figure: Cost = {"usd": round(usd or 0.0, 8) if usd or known else None, "known": known}
    if estimated:
        figure["estimated"] = True
    return figure


def total_cost(costs: Sequence[Cost]) -> Cost:
    usd, known = sum(cost["usd"] or 0.0 for cost in costs), all(cost["known"] for cost in costs)
    return cost_figure(usd, known=known, estimated=any(cost.get("estimated") for cost in costs))


def total_count(counts: Sequence[Count]) -> Count:
    count, known = sum(each["count"] or 0 for each in counts), all(each["known"] for each in counts)
    return {"count": count if count or known else None, "known": known}
