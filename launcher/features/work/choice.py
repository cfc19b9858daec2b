"""Chooses among several attempts at one task, and says why. No I/O."""

from launcher.contract.views import Score, Verdict

_BEST_FIRST: tuple[Verdict | None, ...] = (
    *("tested", "changes-behaviour", "untested", "no-code"),
    *("unknown", None, "weakened"),
)
"""Beside an attempt that changes code, one that changes none has most likely left the task undone."""


def passes(score: Score) -> bool:
    return score["checked"] and score["accepted"] is not False


def rank(score: Score) -> tuple[bool, bool, int, int]:
    """The lowest is the best."""
    return not score["checked"], score["accepted"] is False, _BEST_FIRST.index(score["verdict"]), score["lines"]


def why_not_chosen(score: Score | None, chosen: Score | None) -> str:
    if not score:
        return "it had not finished."
    if not score["checked"]:
        return "it failed the check."
    if score["accepted"] is False:
        return "it failed an acceptance line."
    if not chosen or rank(score) < rank(chosen):
        return "another was queued in its place."
    if score["verdict"] != chosen["verdict"]:
        return f"its evidence says {score['verdict']}, and not {chosen['verdict']}."
    if score["lines"] != chosen["lines"]:
        return f"it changes {score['lines']} lines, and not {chosen['lines']}."
    return "it is as good, and came later."
