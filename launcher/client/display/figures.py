"""Formats counts, tokens, costs and durations for people to read."""

from __future__ import annotations

from launcher.contract.phrases import dollars

TYPE_CHECKING = False
if TYPE_CHECKING:
    from launcher.client import views


def count_text(compactions: views.Compactions) -> str:
    if compactions["known"]:
        return str(compactions["count"])
    bound = f"≥{compactions['count']}" if compactions["count"] else "unknown"
    return f"{bound} ({compactions['reason']})"


def tokens_text(usage: views.Usage | None) -> str:
    if usage is None:
        return "?"
    tokens = usage["input"] + usage["output"] + usage["cacheRead"] + usage["cacheWrite"]
    return f"{tokens / 1e6:.1f}M" if tokens >= 999_500 else f"{tokens / 1e3:.0f}k" if tokens >= 1000 else str(tokens)


def cost_of(usage: views.Usage | None) -> views.Cost:
    if usage is None or usage["cost"] is None:
        return {"usd": None, "known": False}
    return {"usd": usage["cost"], "known": not usage.get("partial"), "estimated": usage.get("estimated", False)}


def dollars_text(cost: views.Cost, unknown: str = "?") -> str:
    """A lower bound begins with ≥, and an estimate with ~."""
    usd = cost["usd"]
    if usd is None or (usd < 0.005 and not cost["known"]):
        return unknown
    bound, about = "" if cost["known"] else "≥", "~" if cost.get("estimated") else ""
    return f"{bound}{about}{dollars(usd)}"


def cost_text(usage: views.Usage | None) -> str:
    return dollars_text(cost_of(usage))


def budget_text(thread: views.Thread) -> str:
    return f"{dollars_text(thread['teamCost'], 'an unknown part')} of {dollars(thread['budget'] or 0)}"


def context_bar(context: views.Context | None) -> str:
    if not (context and context["window"]):
        return "?"
    share = min(1.0, context["tokens"] / context["window"])
    return f"{'█' * round(5 * share):░<5} {share:.0%}"


def age_text(seconds: float) -> str:
    minutes, rest = divmod(max(0, int(seconds)), 60)
    return f"{minutes // 60}h{minutes % 60:02}" if minutes >= 60 else f"{minutes}m{rest:02}" if minutes else f"{rest}s"


def size_text(size: int) -> str:
    if size < 1 << 20:
        return f"{size >> 10} KiB"
    return f"{size / 2**20:.1f} MiB" if size < 1 << 30 else f"{size / 2**30:.1f} GiB"


def whose(need: views.Need) -> str:
    """The subject of the need's sentence."""
    return need["thread"] or f"The project {need['project']}"
