"""Adds up figures of which some may be unknown. A sum that is not exact is never 0."""

from collections.abc import Sequence

from launcher.contract.report import Cost, Count


def total_cost(costs: Sequence[Cost]) -> Cost:
    usd, known = round(sum(cost["usd"] or 0.0 for cost in costs), 8), all(cost["known"] for cost in costs)
    return {"usd": usd if usd or known else None, "known": known}


def total_count(counts: Sequence[Count]) -> Count:
    count, known = sum(each["count"] or 0 for each in counts), all(each["known"] for each in counts)
    return {"count": count if count or known else None, "known": known}
